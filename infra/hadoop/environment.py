"""The Python environment of tasks, as archives on HDFS named by their content.

YARN unpacks an archive once on each node and keeps it, along with the bytecode and kernels that tasks cache in it.
Libraries and Headframe's own code are separate archives, since the first is large and the second changes more often.
Tasks run what the archives hold, so each user has their own, in a folder that is closed to everyone else.
"""

import hashlib
import importlib
import logging
import platform
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from urllib.parse import quote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from headframe.infra.hadoop.settings import ClusterSettings
from headframe.infra.hdfs_storage import PRIVATE_FILE_MODE, PRIVATE_FOLDER_MODE, HdfsLocation
from headframe.schemas.errors import HeadframeError

log = logging.getLogger(__name__)

PACKED_FOLDER = "environment"
PACK_ONE = (
    "Pack an environment that has Headframe's libraries, with conda-pack, and set HEADFRAME_PACKED_ENVIRONMENT to it. "
    "Or install Headframe on the nodes, and set HEADFRAME_TASK_PYTHON and HEADFRAME_PREINSTALLED."
)
_PACKED_SUFFIXES = (".tar.gz", ".tgz", ".tar")
DRIVER_ONLY = {"apache-airflow", "sqlglot"}
TASK_PACKAGES = ("headframe", "headframe.core", "headframe.infra", "headframe.mr_tasks", "headframe.schemas")
_NOT_FOR_TASKS = {"__pycache__", "dags", "docker", "operators"}

Files = dict[str, Path]
"""Local files, keyed by their names in the archive."""


def ship(store: HdfsLocation, user: str, module: str, settings: ClusterSettings) -> dict[str, HdfsLocation]:
    """The archives that a job in `module` needs, by the names that its tasks know them by."""
    packed, code = settings.packed_environment, module_files(module)
    if packed or not settings.preinstalled:
        code |= headframe_files()
    if not code:
        return {}
    folder, archives = _own_folder(store, user), {}
    if packed:
        archives[PACKED_FOLDER] = _ship(folder, user, _packed_name(packed), lambda _: packed)
    elif not settings.preinstalled:
        libraries = _libraries()
        # RECORD lists the hash of each installed file, which saves reading them all.
        records = [library.read_text("RECORD") or f"{library.name} {library.version}" for library in libraries]
        name = _zip_name("libraries", "\n".join([sys.implementation.cache_tag, platform.machine(), *records]).encode())
        archives["libraries"] = _ship(folder, user, name, lambda path: _zip(_library_files(libraries), path))
    return archives | {"code": _ship(folder, user, _zip_name("code", fingerprint(code)), partial(_zip, code))}


def fingerprint(files: Files) -> bytes:
    return b"".join(name.encode() + hashlib.sha256(files[name].read_bytes()).digest() for name in sorted(files))


def headframe_files() -> Files:
    """What tasks may import. An editable install keeps the packages in separate folders, so each is asked."""
    files = {}
    for package in TASK_PACKAGES:
        root = Path(importlib.import_module(package).__path__[0])
        for path in root.rglob("*"):
            inside = path.relative_to(root)
            if path.is_file() and not _NOT_FOR_TASKS.intersection(inside.parts):
                files[f"{package.replace('.', '/')}/{inside}"] = path
    return files


def module_files(module: str) -> Files:
    """A job defined outside Headframe travels as its own module's file, as mrjob's scripts do."""
    if module.startswith("headframe."):
        return {}
    return {f"{module.replace('.', '/')}.py": Path(str(sys.modules[module].__file__))}


def _own_folder(store: HdfsLocation, user: str) -> HdfsLocation:
    for name in ("_environments", f"_environments-{quote(user, safe='')}"):
        folder = store / name
        folder.make_folder(private=True)
        status = folder.status()
        if status["owner"] == user:
            if int(status["permission"], 8) != PRIVATE_FOLDER_MODE:
                folder.client.call(folder.uri, partial(folder.client.set_mode, folder.path, PRIVATE_FOLDER_MODE))
            return folder
    raise HeadframeError(f"{folder} belongs to {status['owner']}, who could change what {user}'s tasks run. Remove it.")


def _ship(folder: HdfsLocation, user: str, name: str, make: Callable[[Path], Path]) -> HdfsLocation:
    """`make` is given a path that it may write, and returns the archive's."""
    target = folder / name
    with suppress(FileNotFoundError):
        status = target.status()
        if status["owner"] == user and not int(status["permission"], 8) & 0o022:
            return target
        target.delete()
    log.info("  shipping the tasks' %s to the cluster, once", name.partition("-")[0])
    # Never replaced: YARN fails a running job whose archive's time has changed.
    with tempfile.TemporaryDirectory(prefix="headframe-") as scratch, suppress(FileExistsError):
        target.upload(make(Path(scratch) / name), PRIVATE_FILE_MODE, replace=False)
    return target


def _zip_name(kind: str, identity: bytes) -> str:
    return f"{kind}-{hashlib.sha256(identity).hexdigest()[:20]}.zip"


def _zip(files: Files, path: Path) -> Path:
    # Stored as it is: deflating takes longer than sending, and every node would have to inflate it.
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        for name, file in files.items():
            archive.write(file, name)
    return path


def _packed_name(archive: Path) -> str:
    """YARN unpacks by the suffix, and keeps links only from a tar file."""
    suffix = next((suffix for suffix in _PACKED_SUFFIXES if archive.name.endswith(suffix)), None)
    if not (suffix and archive.is_file()):
        raise HeadframeError(
            f"{archive} is no .tar.gz or .tar file on this machine. Correct HEADFRAME_PACKED_ENVIRONMENT."
        )
    return f"{PACKED_FOLDER}-{_digest(archive, archive.stat().st_ctime_ns)[:20]}{suffix}"


@cache
def _digest(path: Path, changed_ns: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _libraries() -> list[metadata.Distribution]:
    """Headframe's dependencies and theirs."""
    found: dict[str, metadata.Distribution] = {}
    seen, waiting = set(), [("headframe", "")]
    while waiting:
        name, extra = wanted = waiting.pop()
        if wanted in seen or name in DRIVER_ONLY:
            continue
        seen.add(wanted)
        found[name] = _portable(name)
        for need in map(Requirement, found[name].requires or []):
            if not need.marker or need.marker.evaluate({"extra": extra}):
                waiting += [(canonicalize_name(need.name), extra) for extra in ("", *need.extras)]
    return [found[name] for name in sorted(found) if name != "headframe"]


def _portable(name: str) -> metadata.Distribution:
    """A wheel holds the shared libraries that it needs. Conda's packages and the system's link to others outside."""
    try:
        library = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        raise HeadframeError(f"{name} was not installed from a wheel, so it cannot be shipped. {PACK_ONE}") from None
    record, installer = library.read_text("RECORD"), (library.read_text("INSTALLER") or "").strip()
    if name != "headframe" and (not record or (installer in ("conda", "debian", "rpm") and ".so," in record)):
        raise HeadframeError(
            f"{name} was installed by {installer or 'the system'}, so a copy would not load on the nodes. {PACK_ONE}"
        )
    return library


def _library_files(libraries: list[metadata.Distribution]) -> Files:
    return {
        str(file): Path(str(file.locate()))
        for library in libraries
        for file in library.files or []
        if not ({"..", "__pycache__", "tests"} & set(file.parts) or file.suffix in (".h", ".pyi"))
    }
