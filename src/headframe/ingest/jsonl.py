"""JSON Lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from headframe.ingest.reader import Block, Fault, Reader, Types
from headframe.ingest.text import TextRange, count_lines, range_starts
from headframe.ingest.values import Spelling
from headframe.schemas.errors import HeadframeError

_STRINGS = pa.list_(pa.string())


def is_json(head: bytes) -> bool:
    """Whether it starts with an object or an array of them, perhaps below a comment."""
    return re.match(rb'(\s|(#|//|```)[^\n]*+)*+(\[\s*)?\{\s*"', head) is not None


class JsonLinesReader(Reader):
    """The columns are the keys met in the first megabyte."""

    def __init__(self, text: TextRange, head: bytes) -> None:
        self.file, self._text = text.file, text
        rows = [row for _, line in _numbered(head) if (row := _parse(line))]
        if not rows:
            raise HeadframeError(
                f"{self.file.location} is JSON, but not JSON Lines. Write an object a line, as `jq -c '.[]'` does."
            )
        examples: dict[str, Any] = {}
        for row in rows:
            examples |= {key: value for key, value in row.items() if examples.get(key) is None}
        self.names = list(examples)
        self.declared = {key: _STRINGS for key, value in examples.items() if _is_flat_list(value)}
        # Left to itself, Arrow would turn text that looks like a date into one.
        self._text_columns = pa.schema((key, pa.string()) for key, value in examples.items() if isinstance(value, str))

    def starts(self, offset: int) -> list[int]:
        return range_starts(self._text, offset)

    def blocks(self, types: Types, spelling: Spelling, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        for block in replace(self._text, start=start, stop=stop).blocks():
            try:
                table = pyarrow.json.read_json(
                    pa.BufferReader(block),
                    pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
                    pyarrow.json.ParseOptions(explicit_schema=self._text_columns),
                )
                table.validate(full=True)
                rows = pa.record_batch({name: _column(table, name, kind) for name, kind in types.items()})
            except pa.ArrowException:
                yield _read_as_text(block, types)
            else:
                yield Block(rows, count_lines(block), partial(_lines, block))

    def lines_before(self, start: int) -> int:
        return replace(self._text, start=start).lines_before()


def _column(table: pa.Table, name: str, kind: pa.DataType) -> pa.Array:
    values = table[name].combine_chunks() if name in table.schema.names else pa.nulls(len(table))
    return values.cast(kind) if pa.types.is_nested(values.type) or pa.types.is_nested(kind) else values


def _read_as_text(block: bytes, types: Types) -> Block:
    """The slow way, for a block with a broken line, nested records or values of mixed types."""
    rows, faults = {}, []
    for number, line in _numbered(block):
        if (row := _parse(line)) is None:
            faults.append(Fault(number, None, line.decode(errors="replace"), "is not a JSON object"))
        else:
            rows[number] = row
    columns = {}
    for name, kind in types.items():
        values = [row.get(name) for row in rows.values()]
        if kind == _STRINGS:
            lists = [value if value is None or isinstance(value, list) else [value] for value in values]
            columns[name] = pa.array([each and list(map(_text, each)) for each in lists], kind)
        else:
            columns[name] = pa.array(map(_text, values), pa.string())
    return Block(pa.record_batch(columns), count_lines(block), partial(np.array, list(rows)), faults)


def _numbered(block: bytes) -> list[tuple[int, bytes]]:
    return [(number, line) for number, line in enumerate(block.split(b"\n"), 1) if line.strip()]


def _lines(block: bytes) -> np.ndarray:
    return np.array([number for number, _ in _numbered(block)])


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None


def _is_flat_list(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(each, list | dict) for each in value)


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
