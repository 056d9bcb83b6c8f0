"""Which rows are tested.

A row's side follows from a hash of the seed and its features, or of its group. So copies of a row, and the rows of one
group, stay together, and a row keeps its side however the data grows or is reordered.

Where rows are equal by chance, as in a table of three flags, new rows will equal them too. Such rows are dealt to both
sides in turn.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.arrays import numbers
from headframe.core.hashing import GOLDEN, hash_rows, mix
from headframe.core.splits import NEVER_TESTED, WITHHELD
from headframe.ingest import names
from headframe.ingest.account import Account
from headframe.ingest.convert import TIME
from headframe.ingest.counts import Distinct
from headframe.ingest.spec import ReadSpec
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Evaluation

KEY, GROUP = "__key__", "__group__"
"""Hashes of a row's features, and of its group."""

BLOCK_ROWS = 1 << 16
"""Equal rows are counted within blocks of this many, which stay in the processor's cache."""
COMMON_ROWS, COMMON_SHARE = 20, 0.02
"""So many equal rows are a common case, not copies of one row. Among measurements, they must also make that share."""
FEW = 200
"""Fewer distinct rows, or groups, are too few to leave to chance."""
FEWEST_ENTITIES, FEWEST_GROUPS = 20, 50
TESTED_GROUPS = 1 / 3
"""Under `time`, the share of groups whose newest rows are tested."""


@dataclass
class Repeats:
    """How often rows, groups and times occur in a source. Each task keeps one, and they are merged."""

    of: dict[str, Distinct] = field(default_factory=lambda: {KEY: Distinct(), GROUP: Distinct(), TIME: Distinct(5_000)})

    def add(self, rows: pa.RecordBatch) -> None:
        for name in self.of.keys() & set(rows.schema.names):
            self.of[name].add(rows[name], mostly_distinct=name != TIME)

    def merge(self, other: Self) -> None:
        for name, values in other.of.items():
            self.of[name].merge(values)

    def cutoff(self, share: float) -> float | None:
        """The time from which about this share of the rows date. None if all have one time."""
        times, counts = self.of[TIME].counted()
        if len(times) < 2:
            return None
        order = np.argsort(numbers(times))
        newer = 1 - counts[order].cumsum()[:-1] / counts.sum()
        return numbers(times)[order[1 + np.abs(newer - share).argmin()]].item()


def likely_group(spec: ReadSpec, account: Account) -> str | None:
    """An id that is no feature and may name an entity with several rows: by its name, or else by its repeats."""
    ranks: dict[str, tuple[bool, float]] = {}
    for column in spec.columns:
        counts, is_entity = account.counts.get(column.name), bool(names.ENTITY.search(column.name))
        is_id = (column.kind == "id" or names.is_id(column.name)) and not names.ROW_NUMBER.search(column.name)
        if counts and is_id and column.role == "ignored":
            values = max(counts.numbers, counts.words, key=lambda values: values.total)
            if len(values.counted()[1]) >= (FEWEST_ENTITIES if is_entity else FEWEST_GROUPS):
                ranks |= {column.name: (is_entity, values.repeats)} if is_entity or values.repeats >= 2 else {}
    return max(sorted(ranks), key=ranks.__getitem__, default=None)


@dataclass(frozen=True)
class Holdout:
    evaluation: Evaluation
    seed: int
    is_test: bool = False
    """Whether the rows come from `evaluate.test`."""
    deliveries: int = 1
    """How many times over the source holds every row."""
    common_rows: int = COMMON_ROWS
    common_share: float = 0
    """Equal rows that reach both of these are equal by chance, and are dealt to both sides."""
    group_rows: float = 0
    """The mean size of a guessed group; infinite if the job file names the group, and 0 if rows are not grouped."""
    few_groups: np.ndarray | None = None
    """Their hashes in order, if they are too few to leave to chance."""
    cutoff: float | None = None
    """Under `evaluate.time`, the time from which rows are tested."""
    spans_time: bool = False
    """Whether groups, or copies of a row, may lie on both sides of the cutoff."""

    @classmethod
    def of(cls, evaluation: Evaluation, seed: int, repeats: Repeats, chance: float | None) -> Self:
        """`chance` is that of two independent rows having equal features, if it is known."""
        keys, groups = repeats.of[KEY], repeats.of[GROUP]
        if not len(counts := keys.counted()[1]):
            return cls(evaluation, seed)
        is_sparse = chance is not None and chance * keys.total / keys.repeats < 1e-3
        deliveries = int(np.gcd.reduce(counts)) if is_sparse or len(counts) >= FEW else 1
        by_chance = chance is not None and chance * keys.total / deliveries >= 1
        found = cls(evaluation, seed, False, deliveries, 1 if by_chance else COMMON_ROWS, COMMON_SHARE * is_sparse)
        is_chosen = evaluation.group is not None and evaluation.group is not False
        if is_chosen or groups.repeats >= 1.05 * deliveries:
            ids = groups.counted()[0]
            if len(ids) < (needed := evaluation.folds or 2) and (evaluation.folds or evaluation.holdout):
                raise HeadframeError(
                    f"The rows fall into {len(ids)} group(s), and testing needs {needed}. "
                    "Set evaluate.group to another column, or to false."
                )
            few = np.sort(hash_rows([ids], seed)) if 0 < len(ids) < FEW else None
            found = replace(found, group_rows=math.inf if is_chosen else groups.repeats, few_groups=few)
        has_copies = is_sparse and np.mean(counts > 1) > 0.01
        return replace(found, cutoff=repeats.cutoff(evaluation.holdout or 0), spans_time=is_chosen or bool(has_copies))

    def sides(self, rows: pa.Table, target: str | None, is_all: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each row's `FOLD` and `DRAW`. `is_all` says that the source has no other rows."""
        draws = hashes = self._row_hashes(rows, target)
        if self.group_rows:
            hashes = self._group_hashes(rows[GROUP], hashes)
            # Too few groups would leave an algorithm no validation rows, or only those.
            draws = draws if self.few_groups is not None and len(self.few_groups) < FEWEST_ENTITIES else hashes
        if self.cutoff is not None:
            is_new = rows[TIME].to_numpy() >= self.cutoff
            is_tested = hashes < np.uint64(TESTED_GROUPS * 2**64) if self.spans_time else is_new
            folds = np.where(is_new != is_tested, WITHHELD, np.where(is_new, 0, NEVER_TESTED))
        elif self.evaluation.folds and is_all:
            has_classes = target and pa.types.is_dictionary(rows[target].type)
            folds = stratified_folds(
                hashes, hash_rows([rows[target]]) if has_classes else hashes, self.evaluation.folds
            )
        elif self.evaluation.folds:
            folds = ((hashes >> np.uint64(32)) * np.uint64(self.evaluation.folds)) >> np.uint64(32)
        else:
            is_tested = hashes < np.uint64((self.evaluation.holdout or 0) * 2**64)
            folds = (is_tested | self.is_test).astype(np.int8) + np.int8(NEVER_TESTED)
        return folds.astype(np.int8), draws.view(np.int64)

    def _row_hashes(self, rows: pa.Table, target: str | None) -> np.ndarray:
        keys = rows[KEY].to_numpy().astype(np.uint64)
        # A row's deliveries have its target too, and that tells them from rows that are equal by chance.
        kinds = mix(keys + hash_rows([rows[target]])) if target and self.deliveries > 1 else keys
        for start in range(0, len(keys), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            earlier, equal = _equals(keys[block])
            common = equal >= max(self.common_rows * self.deliveries, self.common_share * len(equal), 2)
            if common.any():
                turns = (earlier if kinds is keys else _equals(kinds[block])[0]) // np.uint64(self.deliveries)
                keys[block] = np.where(common, kinds[block] + turns * GOLDEN, keys[block])
        return keys

    def _group_hashes(self, groups: pa.ChunkedArray, of_rows: np.ndarray) -> np.ndarray:
        hashes, is_alone = hash_rows([groups], self.seed), groups.is_null().to_numpy()
        if self.group_rows < math.inf:
            # An id that far outnumbers the others, as 0 for every guest, stands for no entity.
            _, which, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
            is_alone = is_alone | (sizes[which] > max(20 * self.group_rows, len(hashes) / 20))
        if self.few_groups is not None:
            hashes = self.few_groups.searchsorted(hashes).astype(np.uint64) * np.uint64(
                2**64 // len(self.few_groups) + 2**40
            )
        return np.where(is_alone, of_rows, hashes)


def stratified_folds(hashes: np.ndarray, classes: np.ndarray, folds: int) -> np.ndarray:
    """Deal the distinct hashes of each class round the folds, taking up where the last class left off."""
    _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
    dealt = np.empty(len(first), np.int8)
    dealt[np.argsort(classes[first], kind="stable")] = np.arange(len(first)) % folds
    return dealt[which]


def _equals(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each hash of a block, how many before it are the same, and how many in all."""
    places, low = np.arange(len(hashes), dtype=np.uint64), np.uint64(BLOCK_ROWS - 1)
    # With the place in the low bits, a plain sort is stable, and several times as fast as argsort.
    ordered = np.sort(hashes & ~low | places)
    is_first = np.append(True, (ordered[1:] ^ ordered[:-1]) > low)
    earlier, equal = np.zeros(len(hashes), np.uint64), np.ones(len(hashes), np.int64)
    if not is_first.all():
        sizes = np.diff(np.flatnonzero(is_first), append=len(hashes))
        earlier[ordered & low], equal[ordered & low] = places - places[is_first].repeat(sizes), sizes.repeat(sizes)
    return earlier, equal
