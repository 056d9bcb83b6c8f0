"""From values as files write them to numbers and categories."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import decoded, text_bytes
from headframe.core.dataset import SourceType

if TYPE_CHECKING:
    from headframe.ingest.formats.dialect import Dialect

MISSING = ["", "?", "\\N"]
"""The last is how Hive and MySQL write null."""
NULL_WORDS = ["NULL", "null", "(null)", "NaN", "nan", "<NA>", "NaT", "#N/A"]
"""What databases, pandas and spreadsheets write for no value."""
MISSING_NUMBERS = [*NULL_WORDS, "NA", "N/A", "n/a", "None", ".", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!"]
"""Missing among numbers only: among words, `NA` may be Namibia."""
TRUE, FALSE = ["true", "t", "yes", "y", "1", "1.0"], ["false", "f", "no", "n", "0", "0.0"]
PLAIN_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
HIVE_ITEMS = "\x02"
"""What Hive's text puts between the items of an array."""

FEW_WORDS = 256

_WORDS = pa.dictionary(pa.int32(), pa.string())
_PLAIN_WORD = re.compile("[A-Za-z]([ -~]*[!-~])?")
_IS_PLAIN = np.array([byte < 128 and (chr(byte).isalnum() or chr(byte) in "-_") for byte in range(256)])
_BLANKS = " \t\r\n\0\u00a0"
_EXACT_DIGITS = 15
_LONG_NUMBER = r"[1-9]([ .,']?\d){17}|^\W?[1-9]\d{15,}([.,]|$)"
_GROUP_MARKS = " '\u2019"
_TENS = np.array([float(10**power) for power in range(23)])


@dataclass(frozen=True)
class ValueFormat:
    """How an input writes its values."""

    decimal: str | None = None
    """None while no number has shown it: then it is a point, and thousands cannot be grouped."""
    missing: list[str] = field(default_factory=list)
    """The user's own words for a missing value."""
    literal: bool = False
    """Keep what exports leave, as in `7.0` and `="007"`. A version stored without a `ReadSpec` learnt from those."""

    def text(self, values: pa.Array) -> pa.Array:
        """Any scalars as trimmed strings, null where missing."""
        words = pc.utf8_trim(as_text(values, self.literal), _BLANKS)
        if not self.literal and contains(words, "='"):
            words = pc.replace_substring_regex(words, r"""^(?:="(.*)"|'(\d+))$""", r"\1\2")
        return without(words, [*MISSING, *self.missing])

    def categories(self, values: pa.Array, source_type: SourceType = "text", absent: Iterable[str] = ()) -> pa.Array:
        """A dictionary of strings with one spelling for each value: 1, 1.0 and " 1" are "1"; TRUE is "true"."""
        if not pa.types.is_dictionary(values.type):
            values = (values if is_number(values.type) else as_text(values)).dictionary_encode()
        if source_type == "text" and self._is_tidy(values, absent):
            return values
        words = without(self.text(values.dictionary), absent if source_type == "text" else MISSING_NUMBERS)
        if source_type == "boolean":
            words = _as_flags(words, "true", "false")
        elif source_type != "text":
            words = self._number_words(_as_flags(words, "1", "0", spellings=1))
        elif not pc.all(pc.ascii_is_printable(words)).as_py():
            # Arrow 18's own NFC leaves accents apart from their letters.
            composed = [word and unicodedata.normalize("NFC", word) for word in words.to_pylist()]
            words = pc.replace_substring_regex(pa.array(composed, pa.string()), "[\r\n\u00a0]+", " ")
        if not self.literal:
            # pandas writes whole numbers so, in a column that has gaps.
            words = pc.replace_substring_regex(words, r"^(-?\d+)\.0$", r"\1") if contains(words, ".") else words
            words = without(words, [word.removesuffix(".0") for word in self.missing])
        return recoded(values, words)

    def ids(self, values: pa.Array) -> pa.Array:
        """Spelt as `categories` would, but with no dictionary if they are plain, since few of them repeat."""
        offsets, data = text_bytes(texts := as_text(values))
        if self.missing or self.literal or not _IS_PLAIN.take(data[offsets[0] : offsets[-1]]).all():
            return self.categories(values, absent=MISSING_NUMBERS)
        return without(texts, [*MISSING, *MISSING_NUMBERS])

    def _is_tidy(self, values: pa.DictionaryArray, absent: Iterable[str]) -> bool:
        """Whether `categories` has nothing to change. For a few words, one look is quicker than its dozen calls."""
        if values.type != _WORDS or len(values.dictionary) > FEW_WORDS:
            return False
        words = values.dictionary.to_pylist()
        is_plain = all(word and _PLAIN_WORD.fullmatch(word) for word in words)
        missing = {*absent, *self.missing, *(word.removesuffix(".0") for word in self.missing)}
        return is_plain and len(set(words) - missing) == len(words)

    def numbers(self, values: pa.Array, source_type: SourceType = "float") -> pa.Array:
        """As float64, with null for what is missing or no number."""
        if is_number(values.type) or pa.types.is_boolean(values.type):
            return _as_float64(values, self.literal)
        encoded = as_text(values).dictionary_encode()
        words = _as_flags(self.text(encoded.dictionary), "1", "0", None if source_type == "boolean" else 1)
        return self.plain(words).cast(pa.float64()).take(encoded.indices)

    def plain_numbers(self, texts: pa.Array) -> pa.Array | None:
        """As float64, if each is an undecorated number or missing."""
        if self.decimal != "," and (numbers := parsed(texts, pa.float64())) is not None:
            return numbers
        texts = pc.ascii_trim_whitespace(texts) if contains(texts, " ") else texts
        # A number ends in a digit, which is far quicker to check than each value against each word.
        last, lengths = first_bytes(texts, from_end=True)
        if (unusual := (last - ord("0") > 9) & (lengths > 0)).any():
            absent = pc.is_in(texts.filter(unusual), pa.array([*MISSING, *MISSING_NUMBERS, *self.missing]))
            unusual[unusual] = absent.to_numpy(zero_copy_only=False)
        if (gaps := unusual | (lengths == 0)).sum() > texts.null_count:
            texts = pc.if_else(gaps, None, texts)
        if self.decimal == ",":
            texts = pc.replace_substring(pc.replace_substring(texts, ".", "!"), ",", ".")
        return parsed(texts, pa.float64())

    def digits(self, values: pa.Array, only_long: bool) -> pa.Array:
        """Numbers as a dictionary of text, with every digit. `only_long` gives null for those that float64 holds."""
        texts = as_text(pa.nulls(len(values)) if only_long and pa.types.is_floating(values.type) else values)
        if only_long:
            may_be_long = (pc.max(pc.binary_length(texts)).as_py() or 0) > _EXACT_DIGITS
            texts = pc.if_else(may_be_long and pc.match_substring_regex(texts, _LONG_NUMBER), texts, None)
        encoded = texts.dictionary_encode()
        words = without(self.text(encoded.dictionary), MISSING_NUMBERS)
        return recoded(encoded, pc.coalesce(self.plain(words), words))

    def padded(self, values: pa.Array, dialect: "Dialect | None") -> pa.Array:
        """A dictionary of the texts that have blanks around them, with those blanks. Null for all others."""
        encoded = values if dialect and values.type == _WORDS else as_text(values).dictionary_encode()
        words = encoded.dictionary
        if dialect and (dialect.gap or pc.all(pc.starts_with(without(words, [""]), " ")).as_py()):
            words = pc.utf8_ltrim(words, " ")  # These belong to the separator, as in "a, b, c".
        is_padded = pc.and_(pc.not_equal(words, pc.utf8_trim(words, _BLANKS)), self.text(words).is_valid())
        return recoded(encoded, pc.if_else(is_padded, words, None))

    def finite(self, numbers: pa.Array) -> pa.Array:
        """With null for the user's missing codes, NaN and infinity."""
        if codes := [float(word) for word in self.missing if re.match(PLAIN_NUMBER, word)]:
            numbers = without(numbers, codes)
        # A sum is the quickest look for NaN and infinity. One that overflows only costs a closer look.
        is_finite = np.isfinite(pc.sum(numbers, min_count=0).as_py())
        return numbers if is_finite else pc.if_else(pc.is_finite(numbers), numbers, None)

    def plain(self, words: pa.Array) -> pa.Array:
        """Numbers as a program would write them, such as `-1234.5` for `(1.234,5 €)`; null for other words."""
        if self.decimal != "," and pc.all(pc.match_substring_regex(words, PLAIN_NUMBER), min_count=0).as_py():
            return words
        mark, group = (",", ".") if self.decimal == "," else (".", "," if self.decimal else "")
        if not pc.all(pc.match_substring_regex(words, "^[-+.,0-9]*$")).as_py():
            words = _undecorated(words)
        gap = f"[{group}{_GROUP_MARKS}]"
        grouped = pc.match_substring_regex(words, rf"^[-+]?[1-9]\d{{0,2}}({gap}\d{{3}})+([{mark}]\d*)?$")
        words = pc.if_else(grouped, pc.replace_substring_regex(words, gap, ""), words)
        if mark == ",":
            words = pc.replace_substring(pc.replace_substring(words, ".", "!"), ",", ".")
        return pc.if_else(pc.match_substring_regex(words, PLAIN_NUMBER), words, None)

    def _number_words(self, words: pa.Array) -> pa.Array:
        plain = self.plain(words)
        # Whole numbers stay digits throughout, since a float would round a long code.
        zeros = "" if self.literal else "0*"
        whole = pc.struct_field(pc.extract_regex(plain, rf"^\+?{zeros}(?P<digits>-?\d+)(?:\.0*)?$"), "digits")
        return pc.coalesce(whole, as_text(plain.cast(pa.float64()), self.literal), words)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_list(kind: pa.DataType) -> bool:
    """Of plain values."""
    is_any = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_any and not pa.types.is_nested(kind.value_type)


def as_text(values: pa.Array, literal: bool = False) -> pa.Array:
    """Unless `literal`, a number has the same digits in every type: no exponent if whole, and no padding zeros."""
    values = decoded(values)
    try:
        words = values.cast(pa.string())
    except pa.ArrowException:
        return pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.string())
    if pa.types.is_decimal(values.type) and not literal:
        return pc.replace_substring_regex(words, r"\.0*$|(\.\d*[1-9])0+$|^(0)E.*", r"\1\2")
    if not pa.types.is_floating(values.type):
        return words
    if not literal and contains(words, "+"):
        is_long = pc.match_substring_regex(words, r"e\+1[0-7]$")
        whole = pc.if_else(is_long, values, None).cast(pa.int64(), safe=False)
        words = pc.if_else(
            pc.equal(whole.cast(values.type, safe=False), values).fill_null(False), as_text(whole), words
        )
    return without(words, ["nan"])


def parsed(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """None unless Arrow can read every text as this type."""
    try:
        # Arrow goes on after a value fails, slowly, so a few go first.
        texts[:128].cast(kind)
        return texts.cast(kind)
    except pa.ArrowInvalid:
        return None


def recoded(values: pa.DictionaryArray, words: pa.Array) -> pa.DictionaryArray:
    """With a new word, or null, for each entry of the dictionary. Equal words become one entry."""
    merged = words.dictionary_encode()
    if values.type == merged.type and merged.dictionary.equals(values.dictionary):
        return values
    return pa.DictionaryArray.from_arrays(merged.indices.take(values.indices), merged.dictionary, safe=False)


def without(values: pa.Array, unwanted: Iterable[str | float]) -> pa.Array:
    found = pc.is_in(values, pa.array(unwanted, values.type))
    return pc.if_else(found, None, values) if found.true_count else values


def positions(mask: pa.Array) -> np.ndarray:
    return pc.indices_nonzero(mask).to_numpy().astype(np.int64)


def in_one_piece(values: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` would copy a lone piece too."""
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def contains(texts: pa.StringArray, characters: str) -> bool:
    """Whether any text holds one of these ASCII characters. It looks at all their bytes at once."""
    offsets, data = text_bytes(texts)
    return any((data[offsets[0] : offsets[-1]] == byte).any() for byte in characters.encode())


def first_bytes(texts: pa.StringArray, from_end: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Each text's first byte, or last, and its length. The byte of an empty one means nothing."""
    offsets, data = text_bytes(texts)
    data = data if len(data) else np.zeros(1, np.uint8)
    return data.take(offsets[1:] - 1 if from_end else offsets[:-1], mode="clip"), offsets[1:] - offsets[:-1]


def _as_float64(values: pa.Array, literal: bool) -> pa.Array:
    """The number that a text file would have held: 0.1, where a plain cast of a float32 gives 0.10000000149."""
    if pa.types.is_decimal(values.type) and not literal:
        values = values.cast(pa.string())
    numbers = values.cast(pa.float64(), safe=False)
    if values.type != pa.float32() or literal:
        return numbers
    exact = numbers.to_numpy(zero_copy_only=False)
    with np.errstate(all="ignore"):
        scale = _TENS.take(6 - np.floor(np.log10(np.abs(exact.astype(np.float32)))).astype(np.int32), mode="clip")
        short = np.rint(exact * scale) / scale
        return pa.array(np.where(short.astype(np.float32) == exact, short, exact))


def _as_flags(words: pa.Array, true: str, false: str, spellings: int | None = None) -> pa.Array:
    """Respell the first few `spellings` of true and false, in any letter case."""
    lower = pc.ascii_lower(words)
    for flag, known in ((true, TRUE), (false, FALSE)):
        words = pc.if_else(pc.is_in(lower, pa.array(known[:spellings])), flag, words)
    return words


def _undecorated(words: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(words)).as_py():
        # Superscripts and fractions would turn into plain digits, and 10² into 102.
        words = pc.utf8_normalize(pc.replace_substring_regex(words, r"\p{No}", "!"), "NFKC")
        words = pc.replace_substring(words, "\u2212", "-")
    words = pc.replace_substring_regex(words, " ?[$€£¥₹] ?", "")
    words = pc.replace_substring_regex(words, r"^\((.+)\)$", r"-\1")
    return pc.replace_substring_regex(words, " ?%$", "e-2")
