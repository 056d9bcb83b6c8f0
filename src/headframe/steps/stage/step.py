"""The `stage` step."""

import logging
from collections import Counter
from dataclasses import replace
from itertools import accumulate
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from headframe.core.dataset import Dataset
from headframe.core.profiles import merge_by_fold
from headframe.core.run import DATASET, SAMPLE, Run
from headframe.core.splits import Piece
from headframe.infra.local_storage import LocalLocation
from headframe.infra.storage import locate
from headframe.ingest.convert import DIGITS, TIME
from headframe.ingest.files import SourceFile, find_files, has_changed
from headframe.mr_tasks import find_algorithm
from headframe.schemas.errors import HeadframeError, TransientError
from headframe.schemas.metrics import Part
from headframe.steps.stage.cache import Cache, staging_key
from headframe.steps.stage.chunks import joined_sample
from headframe.steps.stage.convert import convert
from headframe.steps.stage.records import ORIGINS, SEGMENT, STAGED, Converted, InputFile, Staged
from headframe.steps.stage.rejections import judge_rejected
from headframe.steps.stage.split_count import default_splits

log = logging.getLogger(__name__)


def stage(run: Run[Any]) -> None:
    """Save `DATASET`, the splits that algorithms read, with a `SAMPLE`; `STAGED` and `ORIGINS` say how they arose."""
    job, learns = run.job, find_algorithm(run.job.algorithm).learns
    found = {part: find_files(path, run.home.connection) for part, path in job.input_paths.items()}
    files = [InputFile(each.location.uri, each.size, each.fingerprint, part) for part in found for each in found[part]]
    if shared := [path for path, count in Counter(file.path for file in files).items() if count > 1]:
        raise HeadframeError(f"{shared[0]} is in both source.path and evaluate.test. Narrow one of them.")
    cache = Cache(run, staging_key(run, files, learns))
    reused = cache.claim()
    inputs = reused or cache.keep(_convert(run, found, cache))
    cache.prune()

    source = inputs[0]
    rejected = pa.concat_tables(each.rejected for each in inputs)
    rows = sum(chunk.rows for each in inputs for chunk in each.chunks)
    if not source.chunks and not len(rejected):
        raise HeadframeError(f"No row of {job.source.path} has a target yet. Check source.target, and the export.")
    judge_rejected(run, rejected, rows if source.chunks else 0)
    for note in source.notes:
        run.note(note)

    origins = [each.origins for each in inputs if each.origins]
    file_rows = {path: count for each in origins for path, count in each.file_rows.items()}
    dataset = _dataset(run, inputs)
    run.save(DATASET, dataset)
    run.save(ORIGINS, origins)
    run.save(SAMPLE, sample := joined_sample(source.chunks))
    run.save(
        STAGED,
        Staged(
            files=[replace(file, rows=file_rows.get(file.path)) for file in files],
            rows_staged=rows,
            rows_rejected=len(rejected),
            rows_pending=source.pending,
            spec=source.spec,
            profiles=source.profiles,
            test_profiles=inputs[1].profiles if job.evaluate.test else {},
            sample=sample,
            digits={column.name: name for name, column in source.spec.extras.items() if name.startswith(DIGITS)},
            key=cache.key,
            reused=bool(reused),
            rows_filtered=sum(each.filtered for each in inputs),
        ),
    )
    kinds = Counter(column.kind if column.role == "feature" else column.role for column in source.spec.columns)
    log.info(
        "  %s rows in %d split(s)%s; columns: %s",
        f"{rows:,}",
        dataset.split_count,
        ", unchanged since they were last staged" if reused else "",
        ", ".join(f"{count} {kind}" for kind, count in kinds.items()),
    )


def _convert(run: Run[Any], found: dict[Part, list[SourceFile]], cache: Cache) -> list[Converted]:
    if not run.engine.replaying:
        cache.draft.delete()
    inputs, scans = list[Converted](), run.work / "scan"
    try:
        for part, files in found.items():
            # A cluster cannot see this machine's files, so they are converted here and stream up.
            is_local = isinstance(files[0].location, LocalLocation)
            runner = run.for_reading(0 if is_local else sum(file.size for file in files))
            with TemporaryDirectory(prefix="headframe-") as here:
                is_here = (is_local or runner is not run) and not isinstance(run.work, LocalLocation)
                scratch = locate(here) if is_here else scans / part
                inputs.append(convert(runner, files, inputs[0].spec if inputs else None, scratch, cache.draft))
        scans.delete()
    finally:
        # A file that changes under its reader looks damaged, and the change is the cause to report.
        for file in (file for files in found.values() for file in files):
            if has_changed(file):
                raise TransientError(
                    f"{file.location} changed while it was being read, so nothing was staged. Run again when it is "
                    "complete. A delivery is safe if it is written under a name starting with _ and then renamed."
                )
    return inputs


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
    specs = {column.name: column for column in source.spec.columns}
    used = {name: specs[name].staged for name in source.profiles}
    target = next((used.pop(name) for name, column in specs.items() if column.role == "target"), None)
    if target and target.kind == "numeric":
        # Order does not change a least-squares fit, so its terms can keep the source's.
        used = {name: used[name] for name in specs if name in used}
    by_fold = {name: merge_by_fold(each.by_fold.get(name, {}) for each in inputs) for name in source.by_fold}
    segments = {column.name: name for name, column in source.spec.extras.items() if name.startswith(SEGMENT)}
    time = TIME if TIME in source.spec.extras else None
    features = list(used.values())
    return Dataset(files, min(count, rows), run.job.shuffle, features, target, by_fold, segments, time, source.labels)
