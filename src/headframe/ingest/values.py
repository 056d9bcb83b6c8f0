"""From values as files spell them to numbers and categories."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import decoded
from headframe.core.dataset import SourceType
from headframe.schemas.source import Source

CATEGORY = pa.dictionary(pa.int32(), pa.string())

MISSING = ["", "?", "\\N"]
"""The last is how Hive and MySQL write null."""
MISSING_NUMBERS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None"]
"""Missing among numbers only: among words, `NA` may be Namibia."""

_PLAIN_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_SPACES = " '\u2019"


@dataclass(frozen=True)
class Spelling:
    """How an input writes its values."""

    decimal: str | None = None
    """None while no number has shown it: then it is a point, and thousands cannot be grouped."""
    missing: list[str] = field(default_factory=list)
    """The user's own words for a missing value."""

    @classmethod
    def of(cls, source: Source) -> Self:
        return cls(source.decimal, [str(word) for word in source.missing])

    @property
    def missing_numbers(self) -> list[str]:
        return [*MISSING, *MISSING_NUMBERS, *self.missing]

    def text(self, values: pa.Array) -> pa.Array:
        """Any scalars as trimmed strings, null where missing."""
        words = pc.utf8_trim(as_text(values), " \t\r\n\0\u00a0")
        return _without(words, [*MISSING, *self.missing])

    def numbers(self, values: pa.Array, source_type: SourceType = "float") -> tuple[pa.Array, np.ndarray]:
        """Finite float64 or null, and the positions of the values that are neither a number nor missing."""
        values, stray = decoded(values), np.empty(0, np.int64)
        if is_number(values.type) or pa.types.is_boolean(values.type):
            numbers = values.cast(pa.float64(), safe=False)
        else:
            words = _without(self.text(values), MISSING_NUMBERS)
            if source_type == "boolean":
                words = pc.replace_substring_regex(words, "(?i)^true$", "1")
                words = pc.replace_substring_regex(words, "(?i)^false$", "0")
            numbers = self.plain(words).cast(pa.float64())
            stray = positions(pc.and_(words.is_valid(), numbers.is_null()))
        if codes := [float(word) for word in self.missing if re.match(_PLAIN_NUMBER, word)]:
            numbers = _without(numbers, codes)
        if not _surely_finite(numbers):
            stray = np.union1d(stray, positions(pc.is_inf(numbers)))
            numbers = pc.if_else(pc.is_finite(numbers), numbers, None)
        return numbers, stray

    def categories(self, values: pa.Array, source_type: SourceType = "text") -> pa.DictionaryArray:
        """A dictionary of strings with one spelling for each value: 1, 1.0 and " 1" are "1"; TRUE is "true"."""
        if not pa.types.is_dictionary(values.type):
            encodable = pa.types.is_integer(values.type) or values.type == pa.float64()
            values = (values if encodable else as_text(values)).dictionary_encode()
        words = self.text(values.dictionary)
        if source_type == "boolean":
            words = pc.utf8_lower(_without(words, MISSING_NUMBERS))
        elif source_type != "text":
            words = self._number_words(_without(words, MISSING_NUMBERS))
        elif not pc.all(pc.ascii_is_printable(words)).as_py():
            words = pc.replace_substring_regex(pc.utf8_normalize(words, "NFC"), "[\r\n\u00a0]+", " ")
        merged = words.dictionary_encode()
        if values.type == CATEGORY and merged.dictionary.equals(values.dictionary):
            return values
        return pa.DictionaryArray.from_arrays(merged.indices.take(values.indices), merged.dictionary, safe=False)

    def plain(self, words: pa.Array) -> pa.Array:
        """Numbers as a program would write them, such as `-1234.5` for `(1.234,5 €)`; null for other words."""
        if self.decimal != "," and pc.all(pc.match_substring_regex(words, _PLAIN_NUMBER)).as_py():
            return words
        mark, group = (",", ".") if self.decimal == "," else (".", "," if self.decimal else "")
        if not pc.all(pc.match_substring_regex(words, "^[-+.,0-9]*$")).as_py():
            words = _undecorated(words)
        gap = f"[{group}{_SPACES}]"
        grouped = pc.match_substring_regex(words, rf"^[-+]?[1-9]\d{{0,2}}({gap}\d{{3}})+([{mark}]\d*)?$")
        words = pc.if_else(grouped, pc.replace_substring_regex(words, gap, ""), words)
        if mark == ",":
            words = pc.replace_substring(pc.replace_substring(words, ".", "!"), ",", ".")
        return pc.if_else(pc.match_substring_regex(words, _PLAIN_NUMBER), words, None)

    def _number_words(self, words: pa.Array) -> pa.Array:
        plain = self.plain(words)
        # Whole numbers stay digits throughout, since a float would round a long code.
        whole = pc.struct_field(pc.extract_regex(plain, r"^\+?(?P<digits>-?\d+)(?:\.0*)?$"), "digits")
        return pc.coalesce(whole, as_text(plain.cast(pa.float64())), words)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def as_text(values: pa.Array) -> pa.Array:
    values = decoded(values)
    if pa.types.is_floating(values.type):
        return pc.if_else(pc.is_nan(values), None, values.cast(pa.string()))
    try:
        return values.cast(pa.string())
    except pa.ArrowException:
        return pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.string())


def in_one_piece(values: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` would copy a lone piece too."""
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def positions(mask: pa.Array) -> np.ndarray:
    return pc.indices_nonzero(mask).to_numpy().astype(np.int64)


def _undecorated(words: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(words)).as_py():
        # Superscripts and fractions would turn into plain digits, and 10² into 102.
        words = pc.utf8_normalize(pc.replace_substring_regex(words, r"\p{No}", "!"), "NFKC")
        words = pc.replace_substring(words, "\u2212", "-")
    words = pc.replace_substring_regex(words, " ?[$€£¥₹] ?", "")
    words = pc.replace_substring_regex(words, r"^\((.+)\)$", r"-\1")
    return pc.replace_substring_regex(words, " ?%$", "e-2")


def _without(values: pa.Array, unwanted: Iterable[str | float]) -> pa.Array:
    return pc.if_else(pc.is_in(values, pa.array(unwanted, values.type)), None, values)


def _surely_finite(numbers: pa.Array) -> bool:
    """A sum is the quickest look for NaN and infinity. One that overflows only costs a closer look."""
    if numbers.null_count:
        return bool(np.isfinite(pc.sum(numbers, min_count=0).as_py()))
    with np.errstate(all="ignore"):
        return bool(np.isfinite(numbers.to_numpy().sum()))
