"""Checks that a store and its cluster can do what a run will ask of them."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from headframe.dates import data_time_of, fill_dates
from headframe.infra.engines import open_engine
from headframe.infra.hadoop.probe import Probe, Trial, describe_environment
from headframe.infra.hadoop.settings import settings_for
from headframe.infra.hadoop.yarn import Yarn
from headframe.infra.hdfs_storage import HdfsLocation
from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Location
from headframe.infra.storage import locate
from headframe.ingest.files import SourceFile, find_files
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Job
from headframe.schemas.resources import Resources

_AWKWARD_NAME = "a+b %20@c=d"
"""As partitions and our own work may be named, and as some servers and gateways misread."""


class Finding(NamedTuple):
    check: str
    passed: bool
    detail: str
    """What was found, or the cause and the remedy."""


def examine(store: Location, resources: Resources, job: Job[Any] | None = None) -> Iterator[Finding]:
    """A store on HDFS has its cluster checked too, by real jobs if all else is well."""
    files: list[SourceFile] = []
    checks: dict[str, Callable[[], str]] = {"store": lambda: _check_store(store)}
    if job:
        dated = fill_dates(job, data_time_of(job, None))
        checks["source"] = lambda: _check_input(store, dated.source.path, files)
        if test := dated.evaluate.test:
            checks["test"] = lambda: _check_input(store, test, files)
        if output := dated.score and dated.score.output:
            checks["output"] = lambda: _check_output(locate(output, store.connection))
    if isinstance(store, HdfsLocation):
        checks["yarn"] = lambda: _check_yarn(store)
        checks["client"] = lambda: _check_client(store)
        checks["tasks"] = lambda: _check_tasks(store, resources, files)
    healthy = True
    for name, check in checks.items():
        try:
            if healthy or name != "tasks":
                yield Finding(name, True, check())
        except (HeadframeError, OSError) as error:
            healthy = False
            yield Finding(name, False, str(error))


def _check_store(store: Location) -> str:
    """What publishing and promoting rely on."""

    def expect(holds: bool, otherwise: str) -> None:
        if not holds:
            raise HeadframeError(f"{store} {otherwise}. Use another store, or reach it without a gateway.")

    with _scratch(store) as scratch:
        folder = scratch / "published"
        file, rival = folder / _AWKWARD_NAME / _AWKWARD_NAME, scratch / "rival"
        (scratch / "draft" / _AWKWARD_NAME / _AWKWARD_NAME).write_bytes(b"first")
        (scratch / "draft").rename(folder)
        expect([entry.location for entry in folder.files()] == [file], "does not list what was written")
        file.write_bytes(b"second")
        expect(file.read_bytes() == b"second", "does not replace a file, so the champion could not change")
        rival.write_bytes(b"third")
        with suppress(FileExistsError):
            rival.rename(file)
        expect(file.read_bytes(1, 3) == b"eco", "lets a rename take a name that is in use, so runs could not overlap")
        traits = _traits(file) if isinstance(file, HdfsLocation) else []
    return "; ".join([f"{store} can be written, renamed in and read", *traits])


def _traits(file: HdfsLocation) -> list[str]:
    status = file.status()
    traits = [f"files get owner {status['owner']}, mode {status['permission']}{' and an ACL' * ('aclBit' in status)}"]
    if status.get("ecBit"):
        traits.append("they are erasure-coded, so tasks are not placed beside them")
    if not file.client.call(file.uri, file.client.namenode_name):
        traits.append("behind this gateway a file is absent for a moment while it is replaced")
    return traits


def _check_input(store: Location, path: str, files: list[SourceFile]) -> str:
    """Its files are added to `files`."""
    files += (found := find_files(path, store.connection))
    found[0].location.read_bytes(0, 1)
    return f"{path} has {len(found):,} file{'s' * (len(found) > 1)}, of {sum(file.size for file in found):,} bytes"


def _check_output(folder: Location) -> str:
    while not folder.exists() and folder.parent != folder and folder.renames_atomically:
        folder = folder.parent
    with _scratch(folder) as scratch:
        (scratch / "draft").write_bytes(b"scores")
        (scratch / "draft").replace(scratch / "scores")
    return f"{folder} can be written"


def _check_yarn(store: Location) -> str:
    yarn = Yarn(settings_for(store.uri, store.connection.settings).resource_managers())
    nodes, cores, memory_mb = yarn.capacity()
    return f"{yarn.url} has {nodes} NodeManager{'s' * (nodes > 1)}, {cores} cores and {memory_mb:,} MB"


def _check_client(store: Location) -> str:
    launcher, jar = settings_for(store.uri, store.connection.settings).streaming_command()
    return f"{launcher}, with {jar.resolve().name}"


def _check_tasks(store: Location, resources: Resources, files: list[SourceFile]) -> str:
    """A run has jobs of two shapes. That within the application master goes first, since its log holds Python's."""
    source = next((file.location for file in files if not isinstance(file.location, LocalLocation)), None)
    ours = describe_environment()
    for uber, tasks in [(True, [0]), (False, [0, 1])][not resources.uber :]:
        engine = open_engine("hadoop", store, resources.model_copy(update={"uber": uber}))
        with _scratch(store) as scratch:
            theirs = dict(engine.run(Probe, Trial(scratch, source), tasks, scratch / "job", 1).pairs)
        if differences := [f"{name} {theirs[name]}, not {ours[name]}" for name in ours if theirs[name] != ours[name]]:
            raise HeadframeError(
                f"Tasks run with {'; '.join(differences)}, so their results may differ from this machine's. "
                "Install or pack the same versions for the nodes, or unset HEADFRAME_PREINSTALLED to ship these."
            )
    return "jobs with reducers ran with " + ", ".join(f"{name} {version}" for name, version in ours.items())


@contextmanager
def _scratch(folder: Location) -> Iterator[Location]:
    scratch = folder / f"_doctor-{uuid.uuid4().hex[:8]}"
    try:
        yield scratch
    finally:
        with suppress(HeadframeError, OSError):  # It would hide the fault that is to be reported.
            scratch.delete()
