"""Checks that a store and its cluster can do what a run will ask of them."""

import uuid
from collections.abc import Callable, Iterator
from typing import NamedTuple

from headframe.infra.engines import open_engine
from headframe.infra.hadoop.probe import Probe, describe_environment
from headframe.infra.hadoop.settings import settings_for
from headframe.infra.hadoop.yarn import Yarn
from headframe.infra.hdfs_storage import HdfsLocation
from headframe.infra.location import Location
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import Resources


class Finding(NamedTuple):
    check: str
    passed: bool
    detail: str
    """What was found, or the cause and the remedy."""


def examine(store: Location, resources: Resources) -> Iterator[Finding]:
    """A store on HDFS has its cluster checked too, by a real job if all else is well."""
    checks: dict[str, Callable[[Location], str]] = {"store": _check_store}
    if isinstance(store, HdfsLocation):
        checks |= {"yarn": _check_yarn, "client": _check_client, "tasks": lambda store: _check_tasks(store, resources)}
    healthy = True
    for name, check in checks.items():
        try:
            if healthy or name != "tasks":
                yield Finding(name, True, check(store))
        except (HeadframeError, OSError) as error:
            healthy = False
            yield Finding(name, False, str(error))


def _check_store(store: Location) -> str:
    scratch = _scratch(store)
    (scratch / "draft" / "file").write_bytes(b"headframe")
    try:
        (scratch / "draft").rename(scratch / "published")
        if (scratch / "published" / "file").read_bytes() != b"headframe":
            raise HeadframeError(f"{store} gave back other bytes than were written. Use another store.")
    finally:
        scratch.delete()
    return f"{store} can be written, renamed in and read"


def _check_yarn(store: Location) -> str:
    yarn = Yarn(settings_for(store.uri, store.connection.settings).resource_managers())
    nodes, cores, memory_mb = yarn.capacity()
    return f"{yarn.url} has {nodes} NodeManager{'s' * (nodes > 1)}, {cores} cores and {memory_mb:,} MB"


def _check_client(store: Location) -> str:
    launcher, jar = settings_for(store.uri, store.connection.settings).streaming_command()
    return f"{launcher}, with {jar.resolve().name}"


def _check_tasks(store: Location, resources: Resources) -> str:
    scratch = _scratch(store)
    try:
        theirs = dict(open_engine("hadoop", store, resources).run(Probe, None, [None], scratch, 0).pairs)
    finally:
        scratch.delete()
    ours = describe_environment()
    if differences := [f"{name} {theirs[name]}, not {ours[name]}" for name in ours if theirs[name] != ours[name]]:
        raise HeadframeError(
            f"Tasks run with {'; '.join(differences)}, so their results may differ from this machine's. "
            "Install the same versions on the nodes, or unset HEADFRAME_PREINSTALLED to ship these."
        )
    return "a job ran with " + ", ".join(f"{name} {version}" for name, version in theirs.items())


def _scratch(store: Location) -> Location:
    return store / f"_doctor-{uuid.uuid4().hex[:8]}"
