"""The folder of scores, which appears whole.

A new folder appears by one rename. One that exists may have ACLs, a quota or a storage policy, so it is kept:
the scores are drafted inside it, and then swapped in. A journal commits to the swap, and whoever finds it finishes it.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from headframe.infra.location import Location
from headframe.infra.mapreduce import JobSubmitted
from headframe.schemas.errors import HeadframeError

log = logging.getLogger(__name__)

MARKER = "_HEADFRAME_SCORES"
"""Marks a folder as ours to overwrite. Parquet readers pass over names that start with an underscore or a dot."""
JOURNAL = "_HEADFRAME_SWAP"
"""Names the draft that is being swapped in."""
_DRAFT_SUFFIX = ".draft"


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
            _remove(folder)


@contextmanager
def drafting(destination: Location, overwrite: bool, work_name: str) -> Iterator[Location]:
    """A scratch folder. What the block leaves in its `scores` becomes the destination."""
    _finish_swap(destination)
    _check(destination, overwrite)
    inside = destination / f".{destination.name}.{work_name}{_DRAFT_SUFFIX}"
    is_new = destination.renames_atomically and not destination.exists()
    draft = destination.parent / inside.name if is_new else inside
    try:
        (draft / JOURNAL).write_bytes(inside.name.encode())
        yield draft
        (draft / "scores" / MARKER).write_bytes(b"")
        (draft / "files").write_bytes(json.dumps(_files(draft / "scores")).encode())
        _check(destination, overwrite)
        if is_new and not destination.exists():
            (draft / "scores").rename(destination)
            _remove(draft)
            return
        if is_new:
            draft.rename(inside)
    except JobSubmitted:
        raise
    except BaseException:
        _remove(draft)
        raise
    _swap(inside, destination)


def _swap(draft: Location, destination: Location) -> None:
    try:
        # Another run's swap would have removed this draft, and the journal with it.
        (draft / JOURNAL).rename(destination / JOURNAL)
    except (FileNotFoundError, FileExistsError):
        _remove(draft)
        raise HeadframeError(f"Another run wrote {destination} meanwhile, and its scores stay. Run again.") from None
    try:
        with suppress(HeadframeError, OSError):  # A second try goes on from wherever the first stopped.
            return _finish_swap(destination)
        _finish_swap(destination)
    except (HeadframeError, OSError) as error:
        raise HeadframeError(
            f"The new scores are whole, but not all in {destination} yet: {error} "
            "The next `headframe score` into that folder puts them there first."
        ) from error


def _finish_swap(destination: Location) -> None:
    """Safe to repeat. While several files change, the folder has another name, so that no reader gets a mixture."""
    hidden = destination.parent / f".{destination.name}.swap"
    folder = hidden if destination.renames_atomically and hidden.exists() else destination
    if (folder / JOURNAL).exists():
        name = (folder / JOURNAL).read_bytes().decode().rpartition("/")[2]
        new = json.loads((folder / name / "files").read_bytes())
        kept = {JOURNAL, name, *(file.partition("/")[0] for file in new)}
        stale = [entry.location.name for entry in folder.children() if entry.location.name not in kept]
        if folder.renames_atomically and folder == destination and sum(each[0] not in "._" for each in new + stale) > 1:
            # A mount point cannot be renamed, nor a folder in one that we may not write.
            with suppress(HeadframeError, OSError):
                destination.rename(hidden)
            folder = hidden if hidden.exists() else destination
        for file in _files(folder / name / "scores"):
            (folder / name / "scores" / file).replace(folder / file)
        for old in stale:
            (folder / old).delete()
        (folder / JOURNAL).delete()
        _remove(folder / name)
    if folder == hidden:
        # Hive, for one, makes a table's folder again if it is missing.
        if _is_unused(destination):
            destination.delete()
        hidden.rename(destination)


def _check(folder: Location, overwrite: bool) -> None:
    if _is_unused(folder):
        return
    if not (folder / MARKER).exists():
        raise HeadframeError(f"{folder} exists and is not the output of `headframe score`. Choose a new folder.")
    if not overwrite:
        raise HeadframeError(f"{folder} holds earlier scores. Choose a new folder, or pass --overwrite.")


def _is_unused(folder: Location) -> bool:
    if (entry := folder.stat()) is None:
        return True
    return entry.is_dir and all(_is_draft(child.location, folder) for child in folder.children())


def _is_draft(child: Location, folder: Location) -> bool:
    return child.name.startswith(f".{folder.name}.") and child.name.endswith(_DRAFT_SUFFIX)


def _files(folder: Location) -> list[str]:
    """Their paths within it. A writer that was killed leaves a dot file."""
    paths = (entry.location.uri.removeprefix(f"{folder.uri}/") for entry in folder.files())
    return [path for path in paths if not path.startswith(".")]


def _remove(folder: Location) -> None:
    """Failing to must not hide how the scoring ended."""
    try:
        folder.delete()
    except (HeadframeError, OSError) as error:
        log.warning("Could not remove %s: %s", folder, error)
