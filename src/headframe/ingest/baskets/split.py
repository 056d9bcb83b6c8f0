"""From text to baskets, and from any lists to clean ones, at a few nanoseconds an item.

Only the cutting touches every byte. Each distinct spelling gets a code as it is met, so that trimming and
unquoting are done once per spelling, by Arrow.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from headframe.core.lists import NOTHING, list_array, offsets_of
from headframe.infra.kernel import kernel
from headframe.ingest.formats.reader import UnclearLayout
from headframe.ingest.values import NULL_WORDS, ValueFormat

_NEWLINE, _RETURN, _QUOTE, _SPACE = b'\n\r" '
_ONES, _HIGH_BITS, _MIXER = map(np.uint64, (0x0101010101010101, 0x8080808080808080, 0x9E3779B97F4A7C15))


def split_lines(text: bytes, separator: str, form: ValueFormat) -> pa.ListArray:
    """A clean basket for each line of UTF-8 text that holds an item."""
    # The kernel reads eight bytes at a time, and so needs some to spare.
    padded = np.frombuffer(text + b"\n" * 9, np.uint8)
    slot_bits = 16
    while (cut := _cut(padded, ord(separator), slot_bits))[0] < 0:
        slot_bits += 3
    count, offsets, codes, starts, letters = cut
    spellings = pa.Array.from_buffers(pa.binary(), count, [None, pa.py_buffer(starts), pa.py_buffer(letters)])
    return without_empty(_clean(offsets, codes, _items(_unquote(spellings), form)))


def clean(lists: pa.ListArray, form: ValueFormat) -> pa.ListArray:
    """Lists of anything, as lists of dictionary strings: trimmed, with no missing or repeated item."""
    items = _items(lists.flatten(), form)
    codes = items.indices.fill_null(NOTHING).to_numpy(zero_copy_only=False, writable=True)
    return _clean(offsets_of(lists), codes, items.dictionary.dictionary_encode())


def without_empty(baskets: pa.ListArray) -> pa.ListArray:
    offsets = baskets.offsets.to_numpy()
    return list_array(offsets[np.diff(offsets, prepend=-1) > 0], baskets.values)


def _items(values: pa.Array, form: ValueFormat) -> pa.DictionaryArray:
    return form.categories(values, absent=[] if form.literal else NULL_WORDS)


def _unquote(spellings: pa.Array) -> pa.Array:
    try:
        names = pc.utf8_trim_whitespace(spellings.cast(pa.string()))
    except pa.ArrowInvalid:
        raise UnclearLayout("it is not UTF-8 text throughout. Set source.encoding.") from None
    if not pc.any(pc.starts_with(names, '"')).as_py():
        return names
    if unclosed := names.filter(pc.match_substring_regex(names, '^"([^"]|"")*$')):
        raise UnclearLayout(
            f"it has a quote that its line does not close, at {unclosed[0].as_py()[:60]}. "
            "Close it, or take the line break out of the item."
        )
    quoted = pc.match_substring_regex(names, '^"([^"]|"")*"$')
    return pc.if_else(quoted, pc.replace_substring(pc.utf8_slice_codeunits(names, 1, -1), '""', '"'), names)


def _clean(offsets: np.ndarray, codes: np.ndarray, names: pa.DictionaryArray) -> pa.ListArray:
    """`names` holds the item that each code stands for, or null."""
    meaning = np.append(names.indices.fill_null(NOTHING).to_numpy(), np.int32(NOTHING))
    size = _drop_repeats(offsets, codes, meaning)
    return list_array(offsets, pa.DictionaryArray.from_arrays(codes[:size], names.dictionary, safe=False))


@kernel()
def _drop_repeats(offsets: np.ndarray, codes: np.ndarray, meaning: np.ndarray) -> int:
    """In place. Returns how many codes are left."""
    last_basket = np.full(len(meaning), -1, np.int32)
    size = start = 0
    for basket in range(len(offsets) - 1):
        for code in codes[start : offsets[basket + 1]]:
            item = meaning[code]
            if item != NOTHING and last_basket[item] != basket:
                last_basket[item], codes[size] = basket, item
                size += 1
        start, offsets[basket + 1] = offsets[basket + 1], size
    return size


@intrinsic
def _word_at(_: Any, text: Any, position: Any) -> Any:
    """The eight bytes from a position, the first of them lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(text)(context, builder, arguments[0]).data, [arguments[1]])
        return builder.load(builder.bitcast(address, context.get_value_type(types.uint64).as_pointer()), align=1)

    return types.uint64(text, types.intp), generate


@kernel(inline="always")
def _matches(word: np.uint64, byte: int) -> np.uint64:
    """Zero if the word lacks the byte. Otherwise, the lowest bit set is in the first match."""
    difference = word ^ (_ONES * np.uint64(byte))
    return (difference - _ONES) & ~difference & _HIGH_BITS


@kernel()
def _scan(text: np.ndarray, position: int, separator: int) -> tuple[Any, np.uint64]:
    """Where the item ends, and a key: the bytes themselves if there are under eight, or else their hash."""
    key = np.uint64(0)
    while True:
        word = _word_at(text, position)
        ends = _matches(word, separator) | _matches(word, _NEWLINE) | _matches(word, _RETURN)
        if ends:
            bits = trailing_zeros(ends) - np.uint64(7)
            return position + np.int64(bits >> np.uint64(3)), key ^ (word & ((np.uint64(1) << bits) - np.uint64(1)))
        key = (key ^ word) * _MIXER
        key ^= key >> np.uint64(32)
        position += 8


@kernel()
def _past_quotes(text: np.ndarray, start: int) -> int:
    """The closing quote of an item that opens with one, or `start` if there is none on the line."""
    position = start
    while text[position] == _SPACE:
        position += 1
    if text[position] == _QUOTE:
        position += 1
        while text[position] != _NEWLINE and text[position] != _RETURN:
            if text[position] == _QUOTE and text[position + 1] != _QUOTE:
                return position
            position += 2 if text[position] == _QUOTE else 1
    return start


@kernel()
def _cut(
    text: np.ndarray, separator: int, slot_bits: int
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The number of spellings (-1 if the hash table is too small), the lines as lists of codes, and the spellings."""
    offsets, codes = np.empty(len(text), np.int64), np.empty(len(text), np.int32)
    slots, room = np.full(1 << slot_bits, NOTHING, np.int32), 1 << (slot_bits - 2)
    keys, starts, letters = np.empty(room, np.uint64), np.zeros(room + 1, np.int32), np.empty(len(text), np.uint8)
    offsets[0] = lines = size = count = start = 0
    while start < len(text) - 8:
        first, resume = text[np.uint64(start)], start
        if first == _QUOTE or (first == _SPACE and separator != _SPACE):
            resume = _past_quotes(text, start)
        stop, key = _scan(text, resume, separator)
        for position in range(start, resume):
            key = (key ^ np.uint64(text[position])) * _MIXER
        slot = (key * _MIXER) >> np.uint64(64 - slot_bits)
        while slots[slot] != NOTHING:
            known = np.uint32(slots[slot])
            if keys[known] == key and starts[known + 1] - starts[known] == stop - start:
                differences = 0
                if stop - start >= 8 or resume > start:
                    for offset in range(stop - start):
                        differences |= letters[np.uint64(starts[known] + offset)] ^ text[np.uint64(start + offset)]
                if not differences:
                    break
            slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
        if slots[slot] == NOTHING:
            if count == room:
                return -1, offsets, codes, starts, letters
            for offset in range(stop - start):
                letters[starts[count] + offset] = text[start + offset]
            slots[slot] = count
            keys[count], starts[count + 1] = key, starts[count] + stop - start
            count += 1
        codes[np.uint64(size)] = slots[slot]
        size += 1
        if text[np.uint64(stop)] != separator:
            lines += 1
            offsets[lines] = size
        start = stop + 1
    return count, offsets[: lines + 1], codes[:size], starts, letters
