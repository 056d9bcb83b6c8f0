"""The Python environment of tasks, as archives on HDFS named by their content.

YARN unpacks an archive once on each node and keeps it, along with the bytecode and kernels that tasks cache in it.
Libraries and Headframe's own code are separate archives, since the first is large and the second changes more often.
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
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from headframe.infra.hdfs_storage import HdfsLocation

log = logging.getLogger(__name__)

DRIVER_ONLY = {"apache-airflow", "sqlglot"}
TASK_PACKAGES = ("headframe", "headframe.core", "headframe.infra", "headframe.mr_tasks", "headframe.schemas")
_NOT_FOR_TASKS = {"__pycache__", "dags", "docker", "operators"}

Files = dict[str, Path]
"""By their names in the archive."""


def ship_libraries(folder: HdfsLocation) -> HdfsLocation:
    libraries = _libraries()
    # RECORD lists the hash of each installed file, which saves reading them all.
    records = [library.read_text("RECORD") or f"{library.name} {library.version}" for library in libraries]
    identity = "\n".join([sys.implementation.cache_tag, platform.machine(), *records])
    return _ship(folder, "libraries", identity.encode(), lambda: _library_files(libraries))


def ship_code(folder: HdfsLocation, files: Files) -> HdfsLocation:
    return _ship(folder, "code", fingerprint(files), lambda: files)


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


def _ship(folder: HdfsLocation, kind: str, identity: bytes, files: Callable[[], Files]) -> HdfsLocation:
    target = folder / f"{kind}-{hashlib.sha256(identity).hexdigest()[:20]}.zip"
    if target.exists():
        return target
    log.info("  shipping the tasks' %s to the cluster, once", kind)
    with tempfile.TemporaryDirectory(prefix="headframe-") as scratch:
        path = Path(scratch) / "archive.zip"
        # Stored as it is: deflating takes longer than sending, and every node would have to inflate it.
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
            for name, file in files().items():
                archive.write(file, name)
        # Never replaced: YARN fails a running job whose archive's time has changed.
        with suppress(FileExistsError):
            target.upload(path, replace=False)
    return target


def _libraries() -> list[metadata.Distribution]:
    """Headframe's dependencies and theirs."""
    found: dict[str, metadata.Distribution] = {}
    seen, waiting = set(), [("headframe", "")]
    while waiting:
        name, extra = wanted = waiting.pop()
        if wanted in seen or name in DRIVER_ONLY:
            continue
        seen.add(wanted)
        found[name] = metadata.distribution(name)
        for need in map(Requirement, found[name].requires or []):
            if not need.marker or need.marker.evaluate({"extra": extra}):
                waiting += [(canonicalize_name(need.name), extra) for extra in ("", *need.extras)]
    return [found[name] for name in sorted(found) if name != "headframe"]


def _library_files(libraries: list[metadata.Distribution]) -> Files:
    return {
        str(file): Path(str(file.locate()))
        for library in libraries
        for file in library.files or []
        if not ({"..", "__pycache__", "tests"} & set(file.parts) or file.suffix in (".h", ".pyi"))
    }
