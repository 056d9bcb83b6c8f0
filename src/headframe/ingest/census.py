"""Counting what kinds of value a column holds, and finding the decimal mark."""

from dataclasses import astuple, dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from headframe.ingest.values import MISSING_NUMBERS, Spelling
from headframe.schemas.errors import HeadframeError

EVIDENCE = 200
"""How many numbers of each column vote on the decimal mark."""

_WHOLE = r"^-?\d{1,18}$"
_CODE = r"^(0\d+|\d{19,}|\+\d{8,})$"


@dataclass(frozen=True)
class Census:
    present: int = 0
    numbers: int = 0
    integers: int = 0
    codes: int = 0
    """Digits that a number would not keep: with a leading zero, too many, or a phone number."""
    booleans: int = 0
    absent_numbers: int = 0
    """Words such as `NA`, which are missing values if the column holds numbers."""

    def __add__(self, other: "Census") -> "Census":
        return Census(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def words(self) -> int:
        """The values that a numeric column would reject."""
        return self.present - self.numbers - self.absent_numbers

    @property
    def lossless_type(self) -> pa.DataType:
        if self.present and self.booleans == self.present:
            return pa.bool_()
        if self.words or self.codes or not self.numbers:
            return pa.string()
        return pa.int64() if self.integers == self.numbers else pa.float64()


def census_of(values: pa.Array, spelling: Spelling) -> Census:
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        present = len(values) - values.null_count
        return Census(present, present, present * pa.types.is_integer(values.type))
    words, counts = pc.value_counts(spelling.text(values).drop_null()).flatten()
    plain = spelling.plain(words)
    kinds = [
        words.is_valid(),
        plain.is_valid(),
        pc.match_substring_regex(plain, _WHOLE),
        pc.match_substring_regex(words, _CODE),
        pc.match_substring_regex(words, "(?i)^(true|false)$"),
        pc.is_in(words, pa.array(MISSING_NUMBERS)),
    ]
    return Census(*(pc.sum(counts.filter(kind), min_count=0).as_py() for kind in kinds))


def find_decimal(head: pa.Table, spelling: Spelling, delimiter: str | None, needed: list[str]) -> Spelling:
    """Settle the decimal mark by the numbers that can be read one way only, such as 1,5 and 1.234,5.

    If there are none, refuse a number in a `needed` column that can be read both ways.
    """
    marked = {name: _marked_numbers(head[name].combine_chunks()) for name in head.column_names}
    words = pa.concat_arrays([pa.array([], pa.string()), *marked.values()])
    point, comma = (replace(spelling, decimal=mark).plain(spelling.text(words)).is_valid() for mark in ".,")
    votes = {".": pc.and_not(point, comma).true_count, ",": pc.and_not(comma, point).true_count}
    if any(votes.values()):
        return replace(spelling, decimal=max(votes, key=votes.__getitem__))
    unclear = words.filter(pc.and_(point, comma))
    # A point is the decimal mark unless semicolons hint at a country where it is not.
    unclear = unclear if delimiter == ";" else unclear.filter(pc.match_substring(unclear, ","))
    for name in needed if len(unclear) else ():
        if len(found := marked[name].filter(pc.is_in(marked[name], unclear))):
            raise HeadframeError(
                f"Column {name!r} holds {found[0]}, whose mark may set off decimals or thousands. "
                "Set source.decimal to '.' or ','."
            )
    return spelling


def _marked_numbers(values: pa.Array) -> pa.Array:
    """Some values with a point or comma between digits, unless the column is mostly words."""
    distinct = values.unique().drop_null()
    marked = distinct.filter(pc.match_substring_regex(distinct, r"\d[.,]\d"))[:EVIDENCE]
    if len(marked) and pc.mean(pc.match_substring_regex(distinct, "[A-DF-Za-df-z]")).as_py() > 0.5:
        return marked[:0]
    return marked
