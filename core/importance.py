"""Permutation importance of any classifier: the rise in log loss when a column's values come from other rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from headframe.core.arrays import codes, concatenated, decoded
from headframe.core.classifier import Classifier
from headframe.core.dataset import Fit
from headframe.core.hashing import hash_rows
from headframe.core.model import Model
from headframe.core.run import Run
from headframe.core.splits import CELL_BYTES, ROW, Split
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.schemas.metrics import Metric, Part

MAX_COLUMNS = 100
"""The most that are measured one by one. Of more, groups are measured first, and the weakest groups are dropped."""
KEPT_GROUPS = 20
CELLS = 1 << 23
"""Trials x rows x (columns + classes), which sets the number of rows."""
FEWEST_ROWS, MOST_ROWS = 256, 4_000
REPEATED_ROWS = 1_000
"""Fewer rows than this are repeated, each time with other values, so that one shuffle's luck counts for less."""
CALL_CELLS = 1 << 22
"""Rows x (columns + classes) that a model is given at once."""


class Plan(NamedTuple):
    models: list[tuple[Classifier, Fit]]
    part: Part
    columns: list[str]
    shares: dict[str, float]
    """Each class's chance that a row of it is sampled."""
    seed: int


def importance(run: Run[Any], models: Sequence[Model]) -> list[Metric]:
    """Of the columns that a run's classifiers use, the most important first: on test rows, if there are any."""
    dataset = run.dataset
    classifiers = [(model, fit) for model, fit in zip(models, run.fits, strict=True) if isinstance(model, Classifier)]
    used = {column.name for model, _ in classifiers for column in model.inputs}
    if not (columns := [column.name for column in dataset.features if column.name in used]):
        return []
    by_fold = dataset.by_fold[classifiers[0][0].target.name]
    tested = [(model, fit) for model, fit in classifiers if fit.held_out in by_fold]
    folds = [profile for fold, profile in by_fold.items() if not tested or any(fold == f.held_out for _, f in tested)]
    class_rows = sum((Counter(profile.categories) for profile in folds), Counter[str]())
    shares = sampling_shares(class_rows, rows_wanted(len(columns), len(class_rows)))
    splits = dataset.enough_splits(max(shares.values())).splits
    shares = {name: min(share * dataset.split_count / len(splits), 1.0) for name, share in shares.items()}
    plan = Plan(tested or classifiers[-1:], "test" if tested else "train", columns, shares, run.job.seed)
    size = sum(split.rows for split in splits) * len(columns) * CELL_BYTES
    pairs = run.for_reading(size).map_reduce(Importance, plan, splits)
    return [Metric("importance", rise, name) for name, rise in sorted(pairs, key=lambda pair: (-pair[1], pair[0]))]


def rows_wanted(columns: int, classes: int) -> int:
    return min(max(CELLS // (min(columns, MAX_COLUMNS) * (columns + classes)), FEWEST_ROWS), MOST_ROWS)


def sampling_shares(class_rows: dict[str, int], wanted: int) -> dict[str, float]:
    """Half the sample is divided equally among the classes, so that a rare one has rows in it."""
    total = sum(class_rows.values())
    if total <= wanted:
        return dict.fromkeys(class_rows, 1.0)
    return {name: min(wanted / 2 * (1 / total + 1 / (len(class_rows) * n)), 1.0) for name, n in class_rows.items()}


class Importance(ArrayJob[Plan]):
    """Mappers sample rows, and one reducer shuffles their columns."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        plan, target = self.config, self.config.models[0][0].target.name
        for batch in split.batches([*plan.columns, target, ROW]):
            measured = np.any([fit.mask(batch, plan.part) for _, fit in plan.models], axis=0)
            draws = hash_rows([batch[ROW]], plan.seed) * 2.0**-64
            if rows := batch.filter(measured & (draws < _shares_of(batch[target], plan.shares))):
                yield 0, pa.table([*map(decoded, rows.columns)], rows.schema.names)

    def reducer(self, _: int, samples: Iterable[pa.Table]) -> Iterator[Pair]:
        plan, table = self.config, pa.concat_tables(samples).sort_by(ROW)
        arrays = (column.combine_chunks() for column in table.columns)
        rows = pa.record_batch(
            [a.dictionary_encode() if a.type == pa.string() else a for a in arrays], table.column_names
        )
        wanted = min(rows_wanted(len(plan.columns), len(plan.shares)), REPEATED_ROWS)
        rows = rows.take(np.tile(np.arange(len(rows)), max(wanted // len(rows), 1)))
        rng = np.random.default_rng([plan.seed, 3])
        trials = [
            Trials(model, own, 1 / _shares_of(own[model.target.name], plan.shares), rng)
            for model, fit in plan.models
            if (own := fit.rows(rows, plan.part))
        ]
        weight = sum(each.weights.sum() for each in trials)
        found = strongest(plan.columns, lambda groups: np.sum([each.rises(groups) for each in trials], axis=0) / weight)
        yield from found.items()


def _shares_of(classes: pa.Array, shares: dict[str, float]) -> np.ndarray:
    positions = codes(classes, pa.array(shares))
    return np.where(positions < 0, 0, np.array([*shares.values()])[positions.clip(min=0)])


class Trials:
    """One model, and rows to try it on. A row's weight is the number of rows that it stands for."""

    def __init__(self, model: Classifier, rows: pa.RecordBatch, weights: np.ndarray, rng: np.random.Generator) -> None:
        self.weights, self._model, self._truth = weights, model, model.truth(rows)
        self._rows = rows.select([column.name for column in model.inputs])
        # Drawn by weight, so that the values are as common as in all rows. With equal weights it is a permutation.
        marks = (np.arange(len(rows)) + rng.random()) * weights.mean()
        self._donors = self._rows.take(rng.permutation(weights.cumsum()[:-1].searchsorted(marks, "right")))
        self._positions = {name: position for position, name in enumerate(self._rows.schema.names)}

    def rises(self, groups: list[list[str]]) -> np.ndarray:
        """For each group of columns, the weighted sum of the rise in loss when they are shuffled together."""
        used = [[self._positions[name] for name in group if name in self._positions] for group in groups]
        rises, tried = np.zeros(len(groups)), [index for index, group in enumerate(used) if group]
        if tried:
            # Many trials a call, since a call's own cost grows with the columns.
            at_once = max(CALL_CELLS // (len(self._rows) * (len(self._positions) + len(self._model.classes))), 1)
            trials = [[], *(used[index] for index in tried)]
            losses = np.concatenate([self._losses(trials[at : at + at_once]) for at in range(0, len(trials), at_once)])
            rises[tried] = losses[1:] - losses[0]
        return rises

    def _losses(self, trials: Sequence[list[int]]) -> np.ndarray:
        batches = [self._rows] * len(trials)
        for index, positions in enumerate(trials):
            for position in positions:
                batches[index] = batches[index].set_column(position, self._rows.field(position), self._donors[position])
        rows = concatenated(batches)
        probabilities = np.concatenate([self._model.decide(some).probabilities for some in self._model.slices(rows)])
        given = probabilities[np.arange(len(rows)), np.tile(self._truth.clip(min=0), len(trials))]
        # A class that the model never met has the same loss whatever is shuffled.
        return -(np.log(given, dtype=float).reshape(len(trials), -1) * self.weights * (self._truth >= 0)).sum(axis=1)


def strongest(columns: list[str], rises: Callable[[list[list[str]]], np.ndarray]) -> dict[str, float]:
    """The rise of each column, or of `MAX_COLUMNS` among which are the `KEPT_GROUPS` that matter most."""
    while len(columns) > MAX_COLUMNS:
        groups = [columns[start::MAX_COLUMNS] for start in range(MAX_COLUMNS)]
        ranked = [name for index in np.argsort(-rises(groups), kind="stable") for name in groups[index]]
        columns = ranked[: max(KEPT_GROUPS * math.ceil(len(columns) / MAX_COLUMNS), MAX_COLUMNS)]
    return dict(zip(columns, rises([[name] for name in columns]).tolist(), strict=True))
