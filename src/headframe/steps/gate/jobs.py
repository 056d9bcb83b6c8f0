"""The gate's one pass over the rows. It scores a bounded sample of them, and hashes all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import concatenated
from headframe.core.dataset import Fit
from headframe.core.hashing import hash_rows
from headframe.core.model import Model, Tally, add_tallies
from headframe.core.splits import BATCH_CELLS, DRAW, ROW, Split
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.schemas.metrics import Part
from headframe.steps.gate.row_sample import NEW, TRAINED, RowSample, hashes_of, is_sampled

BUCKETS, SEGMENT_BUCKETS = 20, 10
WHOLE = -1
"""In place of a segment's number."""
CHALLENGER, CHAMPION, PREVIOUS, CHAMPION_TESTED = range(4)
"""The models. Under `refit`, the last is the one that the champion's run tested."""
_CELLS = 2, 3, 2, BUCKETS
"""How many values each of the last four fields of a cell may have."""
SAMPLE, CHECKSUMS = (-1,), (-2,)
"""The keys of the run's `RowSample`, and of the sums of hashes: of all rows, and of the first `Rival.rows` rows."""


class Cell(NamedTuple):
    """Rows that are tallied together."""

    model: int
    segment: int
    evaluated: int
    """Whether they are among the challenger's evaluation rows."""
    status: int
    """What they are to the champion."""
    is_newest: int
    """Whether they are new to the previous version."""
    bucket: int


@runtime_checkable
class LeavesOut(Protocol):
    """A model that can score its own training rows as if it had not learnt from them."""

    def tally_left_out(self, rows: pa.RecordBatch) -> Tally: ...


@dataclass(frozen=True)
class Rival:
    model: Model
    tested_model: Model | None
    sample: RowSample | None
    """None if hashes cannot tell which rows it has met."""
    rows: int
    """Without a sample, it is taken to have trained on this many first rows. `CHECKSUMS` then shows if it did."""

    def status(self, rows: pa.RecordBatch) -> np.ndarray:
        if self.sample:
            return self.sample.status(hashes_of(rows, self.sample.columns))
        return np.where(rows.column(ROW).to_numpy() < self.rows, TRAINED, NEW)


@dataclass(frozen=True)
class Contest:
    features: list[str]
    target: list[str]
    sample_share: float
    buckets: int
    tested: list[tuple[Model, Fit]]
    """The challenger. Under folds, each fold's model is measured on that fold."""
    part: Part
    recorded_fit: Fit
    """The fit whose training rows the sample marks: that of the model that later runs will compare with."""
    rivals: dict[int, Rival]
    """`CHAMPION` and `PREVIOUS`, where they can be measured."""
    segments: list[tuple[str, str]]
    """Each a staged column and one of its values."""


class Compare(ArrayJob[Contest]):
    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        contest = self.config
        columns = [*contest.features, *contest.target, DRAW, ROW, *(column for column, _ in contest.segments)]
        totals: dict[Cell, Tally] = defaultdict(dict)
        # A tally costs much the same for few rows as for many, so the sampled rows of several batches go together.
        waiting: list[pa.RecordBatch] = []
        for batch in split.batches(columns):
            hashes = hashes_of(batch, contest.features)
            kept = is_sampled(hashes, contest.sample_share)
            trained = contest.recorded_fit.mask(batch)[kept]
            sampled = hashes[kept], np.ones(len(trained)), trained
            yield SAMPLE, RowSample.of(contest.features, contest.sample_share, *sampled)
            hashes = hash_rows([pa.array(hashes), *map(batch.column, contest.target)])
            firsts = [hashes[batch.column(ROW).to_numpy() < rival.rows] for rival in contest.rivals.values()]
            yield CHECKSUMS, np.array([some.sum() for some in (hashes, *firsts)])
            waiting.append(batch.filter(self._sampled(batch)))
            if sum(map(len, waiting)) * len(columns) >= BATCH_CELLS:
                self._tally(concatenated(waiting), totals)
                waiting = []
        if waiting:
            self._tally(concatenated(waiting), totals)
        yield from ((tuple(cell), tally) for cell, tally in totals.items())

    def reducer(self, key: tuple[int, ...], values: Iterable[Any]) -> Iterator[Pair]:
        if key == SAMPLE:
            arrays = zip(*(sample.arrays().values() for sample in values), strict=True)
            yield key, RowSample.of(self.config.features, self.config.sample_share, *map(np.concatenate, arrays))
        else:
            yield key, np.sum(list(values), axis=0) if key == CHECKSUMS else add_tallies(values)

    def _sampled(self, rows: pa.RecordBatch) -> np.ndarray:
        """The rows to score: those that the champion's sample can speak for, or else any."""
        share, champion = self.config.sample_share, self.config.rivals.get(CHAMPION)
        if champion and champion.sample:
            return is_sampled(hashes_of(rows, champion.sample.columns), min(champion.sample.share, share))
        return is_sampled(hashes_of(rows, [DRAW]), share)

    def _has_learnt(self, cell: Cell) -> bool:
        """Whether the cell's model is known to have trained on its rows."""
        if cell.model == CHALLENGER:
            return self.config.part == "train"
        return cell.model == CHAMPION and cell.status == TRAINED and self.config.rivals[CHAMPION].sample is not None

    def _tally(self, rows: pa.RecordBatch, totals: dict[Cell, Tally]) -> None:
        contest = self.config
        # Copies of a row, and the rows of one group, are not independent. They share a draw, and so a bucket.
        buckets = hashes_of(rows, [DRAW]) % contest.buckets
        scopes = [(WHOLE, np.ones(len(rows), bool), buckets)]
        for number, (name, value) in enumerate(contest.segments):
            members = pc.equal(rows.column(name), value).fill_null(False).to_numpy(False)
            scopes.append((number, members, buckets % SEGMENT_BUCKETS))

        champion, previous = map(contest.rivals.get, (CHAMPION, PREVIOUS))
        status, lately = (rival.status(rows) if rival else np.full(len(rows), NEW) for rival in (champion, previous))
        masks = [fit.mask(rows, contest.part) for _, fit in contest.tested]
        evaluated = np.logical_or.reduce(masks)

        def add(who: int, model: Model, chosen: np.ndarray) -> None:
            for segment, members, bucket in scopes[: 1 if who == PREVIOUS else None]:
                codes = np.ravel_multi_index((evaluated, status, lately == NEW, bucket), _CELLS)
                codes[~(chosen & members)] = -1
                for code in np.unique(codes[codes >= 0]):
                    cell = Cell(who, segment, *map(int, np.unravel_index(code, _CELLS)))
                    tally = (
                        model.tally_left_out if isinstance(model, LeavesOut) and self._has_learnt(cell) else model.tally
                    )
                    totals[cell] = add_tallies([totals[cell], tally(rows.filter(codes == code))])

        for (model, _), mask in zip(contest.tested, masks, strict=True):
            add(CHALLENGER, model, mask)
        # A status that does not come from a sample may yet prove wrong, so those rows are scored too.
        maybe_new = (status == NEW) | (not (champion and champion.sample))
        if champion:
            add(CHAMPION, champion.model, maybe_new | evaluated)
        if champion and champion.tested_model:
            add(CHAMPION_TESTED, champion.tested_model, evaluated)
        if previous:
            add(PREVIOUS, previous.model, maybe_new & ((lately == NEW) | (not previous.sample)))
