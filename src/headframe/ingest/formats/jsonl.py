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

from headframe.ingest.formats.reader import Block, Fault, Layout, Reader, UnclearLayout, Wanted
from headframe.ingest.formats.text import TextRange, count_lines, range_starts

_STRINGS = pa.list_(pa.string())


def is_json(head: bytes) -> bool:
    """Whether it starts with an object or an array of them, perhaps below a comment."""
    return re.match(rb'(\s|(#|//|```)[^\n]*+)*+(\[\s*)?\{\s*"', head) is not None


class JsonLinesReader(Reader):
    is_sparse = True

    def __init__(self, text: TextRange, head: bytes) -> None:
        self.file, self.layout, self._text = text.file, Layout("json lines", encoding=text.encoding), text
        self.declared, self._text_keys = {}, set[str]()
        if not self._decoded(head[: head.find(b"\n", 1 << 16) + 1 or None])[0]:
            raise UnclearLayout("it is JSON, but not JSON Lines. Write an object a line, as `jq -c '.[]'` does.")

    def starts(self, offset: int) -> list[int]:
        return range_starts(self._text, offset)

    def blocks(self, wanted: Wanted, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        for block in replace(self._text, start=start, stop=stop).blocks():
            length, table, faults = count_lines(block), self._parsed(block), list[Fault]()
            if table is None:
                rows, faults = self._decoded(block)
                table = pa.table({name: self._column(name, list(rows.values())) for name in self.layout.names})
            columns = [
                table[name].combine_chunks() if name in table.schema.names else pa.nulls(len(table)) for name in wanted
            ]
            lines = partial(_lines_of_rows, block, faults)
            yield Block(
                pa.record_batch(columns, list(wanted)), length, lines, faults, length - len(table) - len(faults)
            )

    def _parsed(self, block: bytes) -> pa.Table | None:
        """None for a block with a broken line, a new key or values of mixed types."""
        # Left to itself, Arrow would turn text that looks like a date into one.
        texts = pa.schema((key, pa.string()) for key in self._text_keys)
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(block),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
                pyarrow.json.ParseOptions(explicit_schema=texts),
            )
            table.validate(full=True)
        except pa.ArrowException:
            return None
        is_known = all(each.name in self.layout.names and not pa.types.is_temporal(each.type) for each in table.schema)
        return table if is_known else None

    def _decoded(self, block: bytes) -> tuple[dict[int, dict[str, Any]], list[Fault]]:
        """Each row by its line. It takes note of their keys."""
        rows, faults, examples = {}, [], dict[str, Any]()
        for number, line in enumerate(block.split(b"\n"), 1):
            try:
                rows[number] = row = {**json.loads(line)}
                examples |= {key: value for key, value in row.items() if examples.get(key) is None}
            except (ValueError, TypeError, RecursionError):
                if line.strip():
                    faults.append(Fault(number, None, line.decode(errors="replace"), "is not a JSON object"))
        for key, value in examples.items():
            if key not in self.layout.names:
                self.layout.names.append(key)
            if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 2**63):
                self._text_keys.add(key)
            elif isinstance(value, list | dict):
                is_flat = isinstance(value, list) and not any(isinstance(each, list | dict) for each in value)
                self.declared[key] = _STRINGS if is_flat else pa.struct([])
        return rows, faults

    def _column(self, name: str, rows: list[dict[str, Any]]) -> pa.Array:
        values = [row.get(name) for row in rows]
        if self.declared.get(name) == _STRINGS:
            lists = [value if value is None or isinstance(value, list) else [value] for value in values]
            return pa.array([each and list(map(_text, each)) for each in lists], _STRINGS)
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError):
            return pa.array(map(_text, values), pa.string())


def _lines_of_rows(block: bytes, faults: list[Fault]) -> np.ndarray:
    filled = [number for number, line in enumerate(block.split(b"\n"), 1) if line.strip()]
    return np.setdiff1d(filled, [fault.line for fault in faults])


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
