"""The `stage` step."""

import logging
from collections import Counter
from dataclasses import replace
from itertools import accumulate
from typing import Any, Literal, cast

import pyarrow as pa

from headframe.core.dataset import Column, Dataset
from headframe.core.profiles import merge_by_fold
from headframe.core.run import DATASET, SAMPLE, Run
from headframe.core.splits import Piece
from headframe.infra.local_engine import LocalEngine
from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Entry
from headframe.ingest.files import find_files, fingerprint, no_rows
from headframe.mr_tasks import find_algorithm
from headframe.schemas.errors import HeadframeError
from headframe.schemas.metrics import Part
from headframe.steps.stage.cache import Cache, staging_key
from headframe.steps.stage.chunks import ChunkWriter, draw_sample
from headframe.steps.stage.lookalikes import lookalikes
from headframe.steps.stage.records import REJECTED, STAGED, Converted, InputFile, Staged
from headframe.steps.stage.rejections import judge_rejected
from headframe.steps.stage.split_count import default_splits
from headframe.steps.stage.tables import convert_source, convert_test

log = logging.getLogger(__name__)

SAMPLED_BYTES = 8 << 20
"""Tasks set aside about this much of the source, from which the sample is drawn."""


def stage(run: Run[Any]) -> None:
    """Save "dataset", the splits that algorithms read, and "staged", the account of where they came from."""
    job, learns = run.job, find_algorithm(run.job.algorithm).learns
    paths: dict[Part, str] = {"train": job.source.path, **({"test": job.evaluate.test} if job.evaluate.test else {})}
    found = {part: find_files(path) for part, path in paths.items()}
    files = _describe(found)
    if shared := [path for path, count in Counter(file.path for file in files).items() if count > 1]:
        raise HeadframeError(f"{shared[0]} is in both source.path and evaluate.test. Narrow one of them.")
    cache = Cache(run, staging_key(run, files, learns))
    reused = cache.claim()
    inputs = reused or cache.keep(_convert_unchanging(run, found, files, cache, learns))
    cache.prune()

    for path, each in zip(paths.values(), inputs, strict=True):
        if not each.chunks and not each.rejected:
            raise no_rows(path)
    source = inputs[0]
    rejected = pa.concat_tables(each.rejected or REJECTED.empty_table() for each in inputs)
    rows = sum(chunk.rows for each in inputs for chunk in each.chunks)
    judge_rejected(run, rejected, rows if source.chunks else 0)
    for note in source.notes:
        run.note(note)

    file_rows = {path: count for each in inputs for path, count in each.file_rows.items()}
    for name, profile in source.profiles.items():
        if alike := lookalikes(name, profile.categories):
            run.note(alike)
    dataset = _dataset(run, inputs)
    run.save(DATASET, dataset)
    run.save(SAMPLE, sample := draw_sample(source.chunks))
    run.save(
        STAGED,
        Staged(
            files=[replace(file, rows=file_rows.get(file.path)) for file in files],
            rows_staged=rows,
            rows_rejected=len(rejected),
            columns=source.columns,
            profiles=source.profiles,
            test_profiles=inputs[1].profiles if job.evaluate.test else {},
            sample=sample,
            key=cache.key,
            reused=bool(reused),
        ),
    )
    kinds = Counter(column.kind if column.role == "feature" else column.role for column in source.columns)
    log.info(
        "  %s rows in %d split(s)%s; columns: %s",
        f"{rows:,}",
        dataset.split_count,
        ", unchanged since they were last staged" if reused else "",
        ", ".join(f"{count} {kind}" for kind, count in kinds.items()),
    )


def _describe(found: dict[Part, list[Entry]]) -> list[InputFile]:
    return [InputFile(file.location.uri, file.size, fingerprint(file), part) for part in found for file in found[part]]


def _convert_unchanging(
    run: Run[Any], found: dict[Part, list[Entry]], files: list[InputFile], cache: Cache, learns: str
) -> list[Converted]:
    cache.draft.delete()
    inputs: list[Converted] = []
    try:
        for part, entries in found.items():
            share = min(SAMPLED_BYTES / sum(entry.size for entry in entries), 1.0) if part == "train" else 0.0
            writer = ChunkWriter(cache.draft, run.job.seed, run.job.shuffle, run.job.evaluate, part == "test", share)
            # A cluster cannot see this machine's files, so they are converted here and stream up.
            is_local = isinstance(entries[0].location, LocalLocation)
            runner = replace(run, engine=LocalEngine()) if is_local and run.engine.name != "local" else run
            if learns == "baskets":
                # Imported here, so that a table does not pay for the basket kernels.
                from headframe.steps.stage.baskets import convert

                inputs.append(convert(runner, entries, writer))
            elif part == "train":
                inputs.append(convert_source(runner, entries, writer, learns))
            else:
                inputs.append(convert_test(runner, entries, writer, inputs[0].columns))
    except Exception:
        # A file that changes under its reader looks damaged, and the change is the cause to report.
        _refuse_changes(found, files)
        raise
    _refuse_changes(found, files)
    return inputs


def _refuse_changes(found: dict[Part, list[Entry]], files: list[InputFile]) -> None:
    entries = [entry for part in found.values() for entry in part]
    for entry, file in zip(entries, files, strict=True):
        now = entry.location.stat()
        if now is None or fingerprint(now) != file.fingerprint:
            raise HeadframeError(
                f"{file.path} changed while it was being read, so nothing was staged. Run again when it is complete. "
                "A delivery is safe if it is written under a name starting with _ and then renamed."
            )


def _dataset(run: Run[Any], inputs: list[Converted]) -> Dataset:
    source, first_row, files = inputs[0], 0, []
    rows, count = sum(chunk.rows for chunk in source.chunks), run.job.splits or default_splits(source.profiles)
    if count > rows:
        run.note(f"{rows:,} rows cannot fill {count:,} splits, so there is a split for each row.")
    for each in inputs:
        *firsts, first_row = accumulate((chunk.rows for chunk in each.chunks), initial=first_row)
        files.append(
            [Piece(chunk.file, first, 0, chunk.rows) for chunk, first in zip(each.chunks, firsts, strict=True)]
        )
    by_role: dict[str, list[Column]] = {"feature": [], "target": [], "ignored": []}
    for column in source.columns:
        kind = cast(Literal["numeric", "categorical", "items"], column.kind)
        by_role[column.role].append(Column(column.name, kind, column.source_type))
    by_fold = {name: merge_by_fold(each.by_fold.get(name, {}) for each in inputs) for name in source.by_fold}
    target = next(iter(by_role["target"]), None)
    return Dataset(files, min(count, rows), run.job.shuffle, by_role["feature"], target, by_fold)
