"""What a column holds, counted over all its rows in bounded memory. The counts of separate tasks can be merged."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import decoded
from headframe.core.hashing import hash_rows
from headframe.ingest.limits import MANY_VALUES
from headframe.ingest.values import ValueFormat, as_text, contains, first_bytes, is_number

FEW_NUMBERS = 256
MARKED_NUMBERS = 64
THINNED_ROWS = 2_048
LONGEST_WORD = 256

_CODE = r"^ *(0\d+|-?\d{19,}|\+\d{8,}) *$"


@dataclass
class Distinct:
    """Values with their exact counts: all, or else the `size` with the least hashes, which are a fair sample of them.

    So the result does not depend on how the rows were ordered or divided.
    """

    size: int = MANY_VALUES + 1
    total: int = 0
    """How many values were added."""
    is_full: bool = False
    pieces: list[tuple[pa.Array, np.ndarray]] = field(default_factory=list)

    def add(self, values: pa.Array, mostly_distinct: bool = False) -> None:
        values = values.drop_null() if values.null_count else values
        self.total += len(values)
        if mostly_distinct:
            counts = np.ones(len(values), np.int64)
        elif pa.types.is_dictionary(values.type):
            counts = np.bincount(values.indices.to_numpy(), minlength=len(values.dictionary))
            values, counts = values.dictionary.filter(counts > 0), counts[counts > 0]
        else:
            values, found = pc.value_counts(values).flatten()
            counts = found.to_numpy()
        self._keep([(values, counts)] if len(values) else [])

    def merge(self, other: Self) -> None:
        self.total, self.is_full = self.total + other.total, self.is_full or other.is_full
        self._keep(other.pieces)

    def counted(self) -> tuple[pa.Array, np.ndarray]:
        if not self.pieces:
            return pa.array([], pa.string()), np.zeros(0, np.int64)
        values, counts = pa.concat_arrays(each for each, _ in self.pieces), np.concatenate([n for _, n in self.pieces])
        hashes = hash_rows([values])
        ordered = np.sort(hashes)
        least = ordered[np.append(True, ordered[1:] != ordered[:-1])][: self.size]
        kept = np.flatnonzero(hashes <= least[-1])
        _, first, which = np.unique(hashes[kept], return_index=True, return_inverse=True)
        self.pieces = [(values.take(kept[first]), np.bincount(which, counts[kept]).astype(np.int64))]
        self.is_full |= len(least) == self.size
        return self.pieces[0]

    @property
    def repeats(self) -> float:
        """How often a value occurs, on average."""
        counts = self.counted()[1]
        return counts.mean() if len(counts) else 0

    def _keep(self, pieces: list[tuple[pa.Array, np.ndarray]]) -> None:
        self.pieces += pieces
        if len(self.pieces) > 64 or sum(len(counts) for _, counts in self.pieces) > 2 * self.size:
            self.counted()


@dataclass
class ValueCounts:
    numbers: Distinct = field(default_factory=lambda: Distinct(FEW_NUMBERS))
    """The undecorated numbers of a column that is read as numbers."""
    words: Distinct = field(default_factory=Distinct)
    """All its other values, as written."""
    marked: list[str] = field(default_factory=list)
    """Some of the `numbers` as written, if they have a decimal mark."""
    has_codes: bool = False
    """Whether it holds digits that a number would not keep: with a leading zero, too many, or a phone number."""

    @property
    def shows_mark(self) -> bool:
        return len(self.marked) >= MARKED_NUMBERS

    def add_numbers(self, numbers: pa.Array, texts: pa.Array | None, mark: str) -> None:
        counted = self.numbers
        # Of measurements it only matters that they take many values, which the first few usually show.
        if counted.size == FEW_NUMBERS and not counted.is_full and len(numbers) > THINNED_ROWS:
            counted.is_full = len(found := numbers[: 4 * FEW_NUMBERS].unique().drop_null()) >= FEW_NUMBERS
            counted.pieces += [(found[:MARKED_NUMBERS], np.ones(MARKED_NUMBERS, np.int64))] if counted.is_full else []
        if counted.size == FEW_NUMBERS and counted.is_full:
            counted.total += len(numbers) - numbers.null_count
        else:
            counted.add(numbers)
        if texts is None or self.shows_mark:
            return
        if not contains(texts, mark):
            self._look_for_codes(texts)
            return
        for some in (texts[: 4 * MARKED_NUMBERS], texts):
            if len(self.marked) < MARKED_NUMBERS:
                marked = some.filter(pc.match_substring(some, mark)).unique()[:MARKED_NUMBERS].to_pylist()
                self.marked = sorted({*self.marked, *marked} - {"."})

    def add_words(self, values: pa.Array, kind: str) -> None:
        if pa.types.is_nested(values.type):
            return
        if kind == "date" or (kind == "text" and self.words.is_full):
            # Their verdict is plain from a few rows of each block, and long texts are slow to hash.
            values = values[:: len(values) // THINNED_ROWS + 1]
            values = pc.utf8_slice_codeunits(as_text(values), 0, LONGEST_WORD)
        if kind != "id" and not pa.types.is_dictionary(values.type):
            values = (values if is_number(values.type) else as_text(values)).dictionary_encode()
        if pa.types.is_dictionary(values.type):
            texts = as_text(values.dictionary)
            values = pa.DictionaryArray.from_arrays(values.indices, texts.fill_null(""), safe=False)
        else:
            texts = values = as_text(values)
        self._look_for_codes(texts)
        self.words.add(decoded(values) if kind == "id" else values, mostly_distinct=kind == "id")

    def merge(self, other: Self) -> None:
        self.numbers.merge(other.numbers)
        self.words.merge(other.words)
        self.marked, self.has_codes = (
            (self.marked + other.marked)[: 4 * MARKED_NUMBERS],
            self.has_codes or other.has_codes,
        )

    def texts(self, form: ValueFormat) -> tuple[pa.Array, np.ndarray]:
        """The `words` that are not missing, trimmed, and about how many rows each stands for."""
        words, counts = self.words.counted()
        words, weights = form.text(words), counts * (self.words.total / max(counts.sum(), 1))
        return words.drop_null(), weights[words.is_valid().to_numpy(zero_copy_only=False)]

    def chance_of_match(self, rows: int) -> float:
        """That two of the `rows` hold the same value. 0 if there are too many values to count."""
        counts = np.r_[self.numbers.counted()[1], self.words.counted()[1], rows - self.numbers.total - self.words.total]
        return 0 if self.numbers.is_full or self.words.is_full else np.square(counts / rows).sum()

    def decimal_evidence(self, form: ValueFormat) -> tuple[int, int, list[str]]:
        """How many values are numbers only with a decimal point, or only with a comma; and those that are both."""
        words, weights = self.texts(form)
        lettered = weights[pc.match_substring_regex(words, "[A-DF-Za-df-z]").to_numpy(zero_copy_only=False)].sum()
        words = pa.concat_arrays([words, form.text(pa.array(self.marked, pa.string()))])
        words = words.filter(pc.match_substring_regex(words, r"\d[.,]\d"))
        if not len(words) or 2 * lettered > self.words.total + self.numbers.total:
            return 0, 0, []
        point, comma = (replace(form, decimal=mark).plain(words).is_valid() for mark in ".,")
        both = words.filter(pc.and_(point, comma)).to_pylist()
        return point.true_count - len(both), comma.true_count - len(both), both

    def _look_for_codes(self, texts: pa.Array) -> None:
        if self.has_codes:
            return
        first, lengths = first_bytes(texts)
        if (likely := ((first <= ord("0")) & (first != ord("-")) & (lengths > 1)) | (lengths > 18)).any():
            self.has_codes = pc.any(pc.match_substring_regex(texts.filter(likely), _CODE)).as_py()
