"""The folder of scores, which appears whole."""

from collections.abc import Iterator
from contextlib import contextmanager

from headframe.infra.location import Location
from headframe.infra.mapreduce import JobSubmitted
from headframe.schemas.errors import HeadframeError

MARKER = "_HEADFRAME_SCORES"
"""Marks a folder as ours to overwrite. Parquet readers pass over names that start with an underscore."""


@contextmanager
def scratch(folder: Location) -> Iterator[Location]:
    """A folder that goes with the block, unless a cluster job is still working in it."""
    is_needed = False
    try:
        yield folder
    except JobSubmitted:
        is_needed = True
        raise
    finally:
        if not is_needed:
            folder.delete()


@contextmanager
def drafting(destination: Location, overwrite: bool, work_name: str) -> Iterator[Location]:
    """A scratch folder. What the block leaves in its `scores` becomes the destination."""
    _check(destination, overwrite)
    # Beside the destination, so that one rename finishes the job.
    with scratch(destination.parent / f".{destination.name}.{work_name}.tmp") as draft:
        yield draft
        (draft / "scores" / MARKER).write_bytes(b"")
        _check(destination, overwrite)
        if destination.exists():
            destination.rename(draft / "replaced")
        (draft / "scores").rename(destination)


def _check(folder: Location, overwrite: bool) -> None:
    entry = folder.stat()
    if entry is None or (entry.is_dir and not folder.children()):
        return
    if not (entry.is_dir and (folder / MARKER).exists()):
        raise HeadframeError(f"{folder} exists and is not the output of `headframe score`. Choose a new folder.")
    if not overwrite:
        raise HeadframeError(f"{folder} holds earlier scores. Choose a new folder, or pass --overwrite.")
