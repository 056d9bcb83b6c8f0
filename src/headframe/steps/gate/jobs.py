"""The gate's one pass over the rows. It scores a bounded sample of them, and hashes all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.dataset import Fit
from headframe.core.hashing import hash_rows
from headframe.core.model import Model, Tally, add_tallies
from headframe.core.splits import BATCH_CELLS, DRAW, Split
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.schemas.metrics import Part
from headframe.steps.gate.row_sample import NEW, RowSample, hashes_of, is_sampled

BUCKETS, SEGMENT_BUCKETS = 20, 10
FEW_BUCKETS, MANY_CLASSES = 5, 30
"""Tallies grow with the classes, while the error of a mean over them shrinks."""
WHOLE = -1
"""In place of a segment's number."""
CHALLENGER, CHAMPION, PREVIOUS = range(3)
SAMPLE, CONTENT = (-1,), (-2,)
"""The keys of the run's own `RowSample`, and of the sum of all its rows' hashes."""


class Cell(NamedTuple):
    """Rows that are tallied together."""

    model: int
    segment: int
    evaluated: int
    """Whether they are among the challenger's evaluation rows."""
    status: int
    """What they are to the champion, or for `PREVIOUS` to that version."""
    bucket: int


@dataclass(frozen=True)
class Rival:
    model: Model
    sample: RowSample | None
    """None if its rows cannot be recognised. Then all count as `NEW`."""


@dataclass(frozen=True)
class Contest:
    features: list[str]
    target: list[str]
    share: float
    buckets: int
    published: Fit
    tested: list[tuple[Model, Fit]]
    """The challenger. Under folds, each fold's model answers for its own rows."""
    part: Part
    champion: Rival | None
    previous: Rival | None
    """The last version that was not promoted."""
    segments: list[tuple[str, str]]
    """Each a staged column and one of its values."""


class Compare(ArrayJob[Contest]):
    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        contest = self.config
        columns = [*contest.features, *contest.target, DRAW, *(column for column, _ in contest.segments)]
        totals: dict[Cell, Tally] = defaultdict(dict)
        # A tally costs much the same for few rows as for many, so the sampled rows of several batches go together.
        waiting: list[pa.RecordBatch] = []
        for batch in split.batches(columns):
            hashes = hashes_of(batch, contest.features)
            kept = is_sampled(hashes, contest.share)
            trained = contest.published.mask(batch)[kept]
            yield SAMPLE, RowSample.of(contest.features, contest.share, hashes[kept], np.ones(len(trained)), trained)
            targets = [batch.column(name) for name in contest.target]
            yield CONTENT, int(hash_rows([pa.array(hashes), *targets]).sum())
            waiting.append(
                batch.filter(self._sampled(batch, contest.champion) | self._sampled(batch, contest.previous))
            )
            if sum(map(len, waiting)) * len(columns) >= BATCH_CELLS:
                self._tally(pa.concat_batches(waiting), totals)
                waiting = []
        if waiting:
            self._tally(pa.concat_batches(waiting), totals)
        yield from ((tuple(cell), tally) for cell, tally in totals.items())

    def reducer(self, key: tuple[int, ...], values: Iterable[Any]) -> Iterator[Pair]:
        if key == SAMPLE:
            arrays = zip(*(sample.arrays().values() for sample in values), strict=True)
            yield key, RowSample.of(self.config.features, self.config.share, *map(np.concatenate, arrays))
        else:
            yield key, sum(values) % 2**64 if key == CONTENT else add_tallies(values)

    def _sampled(self, rows: pa.RecordBatch, rival: Rival | None) -> np.ndarray:
        if self.config.share == 1 and not (rival and rival.sample and rival.sample.share < 1):
            return np.ones(len(rows), bool)
        if rival and rival.sample:
            return is_sampled(hashes_of(rows, rival.sample.columns), min(rival.sample.share, self.config.share))
        return is_sampled(hashes_of(rows, [DRAW]), self.config.share)

    def _tally(self, rows: pa.RecordBatch, totals: dict[Cell, Tally]) -> None:
        contest = self.config
        # Copies of a row, and the rows of one entity, share a draw and so a bucket: they are not independent.
        buckets = hashes_of(rows, [DRAW]) % contest.buckets
        members = [
            pc.equal(rows.column(name), value).fill_null(False).to_numpy(False) for name, value in contest.segments
        ]

        def add(who: int, model: Model, chosen: np.ndarray, evaluated: np.ndarray, status: np.ndarray) -> None:
            scopes = [(WHOLE, chosen, buckets)]
            if who != PREVIOUS:
                scopes += [(n, chosen & member, buckets % SEGMENT_BUCKETS) for n, member in enumerate(members)]
            for segment, within, bucket in scopes:
                codes = np.where(within, (evaluated * 3 + status) * BUCKETS + bucket, -1)
                for code in np.unique(codes[within]).tolist():
                    kind, place = divmod(code, BUCKETS)
                    cell = Cell(who, segment, kind // 3, kind % 3, place)
                    totals[cell] = add_tallies([totals[cell], model.tally(rows.filter(codes == code))])

        masks = [fit.mask(rows, contest.part) for _, fit in contest.tested]
        evaluated = np.logical_or.reduce(masks)
        sampled, status = self._sampled(rows, contest.champion), _status(rows, contest.champion)
        for (model, _), mask in zip(contest.tested, masks, strict=True):
            add(CHALLENGER, model, sampled & mask, evaluated, status)
        if contest.champion:
            add(CHAMPION, contest.champion.model, sampled & (evaluated | (status == NEW)), evaluated, status)
        if contest.previous:
            status = _status(rows, contest.previous)
            new = self._sampled(rows, contest.previous) & (status == NEW)
            add(PREVIOUS, contest.previous.model, new, np.zeros(len(rows), bool), status)


def _status(rows: pa.RecordBatch, rival: Rival | None) -> np.ndarray:
    if rival and rival.sample:
        return rival.sample.status(hashes_of(rows, rival.sample.columns))
    return np.full(len(rows), NEW)
