"""CSV and its relatives. Arrow parses a block at full speed, and parses again, as text, one that has a fault."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as pcsv

from headframe.ingest.header import Layout
from headframe.ingest.limits import MAX_LINE_BYTES
from headframe.ingest.reader import Block, Fault, Reader, Types
from headframe.ingest.text import HEAD_BYTES, TextRange, count_lines, line_too_long, range_starts
from headframe.ingest.values import CATEGORY, Spelling, in_one_piece
from headframe.schemas.errors import HeadframeError

PROOF_ROWS = 10
"""How many well-formed rows must follow a line end to show that it is not inside quotes."""
MAX_QUOTED_LINES = 500

_PARSED_TYPES = (pa.float64(), pa.int64(), CATEGORY)
_TOTALS = re.compile(rb'(?i)"?((grand )?totals?|sum|summe|gesamt):?"?(?=[,;|\t]| +[-\d])')


class DelimitedReader(Reader):
    def __init__(self, text: TextRange, head: bytes, layout: Layout, declared: dict[str, pa.DataType]) -> None:
        self.file, self.layout, self.declared = text.file, layout, declared
        self.names, self.has_header = layout.fields[: layout.width], layout.has_header
        self.delimiter = layout.dialect.delimiter
        above = head.split(b"\n", layout.skip)[: layout.skip]
        self.preamble = b"".join(line + b"\n" for line in above)
        if layout.titles:
            self.notes = (f"Skipped {layout.titles} title row(s) above the table in {self.file.location.name}.",)
        self._text, self._dialect, self._quote = text, layout.dialect, layout.dialect.quote.encode()
        self._filler = b" \t\r\n\x1a" + layout.dialect.delimiter.encode()
        self._header = self._dialect.tidy(above[-1]).strip() if layout.has_header else None

    def starts(self, offset: int) -> list[int]:
        return range_starts(self._text, offset)

    def lines_before(self, start: int) -> int:
        return replace(self._text, start=self._row_start(start)).lines_before() if start else 0

    def blocks(self, types: Types, spelling: Spelling, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        text = replace(self._text, start=start and self._row_start(start), stop=stop and self._row_start(stop))
        skip, pending, lines_read = 0 if start else self.layout.skip, b"", 0
        # Each column of a block costs a few calls, so blocks are large, and larger for a wide table.
        for block in text.blocks(scale=min(4 + len(types) // 64, 16)):
            if skip:
                *above, block = block.split(b"\n", skip)
                # Blank lines in their place keep the numbering.
                skip, block = skip - len(above), b"\n" * len(above) + block
            block = pending + self._dialect.tidy(block)
            end = self._whole_rows_end(block)
            block, pending = block[:end], block[end:]
            if len(pending) > MAX_LINE_BYTES:
                raise line_too_long(self.file)
            if not block:
                continue
            try:
                parsed = self._parse(block, types, spelling) or self._parse_as_text(block, types)
            except UnicodeDecodeError as error:
                line = self.lines_before(start) + lines_read + block.count(b"\n", 0, error.start) + 1
                raise HeadframeError(
                    f"{self.file.location}, line {line:,}, is not UTF-8 as the lines above it are. "
                    "If the file was saved on Windows, set source.encoding to cp1252."
                ) from None
            lines_read += parsed.length
            yield parsed
        if pending:
            raise HeadframeError(
                f"{self.file.location}, line {self.lines_before(start) + lines_read + 1:,}, opens a quote that is "
                "never closed. Close it; or if the file was cut short, have it delivered again."
            )

    def _parse(self, block: bytes, types: Types, spelling: Spelling) -> Block | None:
        """The quick way; None if the block holds anything but good rows and empty lines."""
        asked = {name: kind if kind in _PARSED_TYPES else pa.string() for name, kind in types.items()}
        missing = [padding + word for word in spelling.missing_numbers for padding in ("", " ")]
        try:
            rows = self._read(block, asked, null_values=missing, decimal_point=spelling.decimal or ".")
        except pa.ArrowInvalid:
            return None
        numbers = [column for column in rows.columns if pa.types.is_primitive(column.type)]
        may_hide_filler = all(column.null_count for column in numbers) and self._has_filler(block)
        length = count_lines(block)
        may_hide_rows = len(rows) < length and self._quote in block and not self._strict_rows.fullmatch(block)
        if may_hide_filler or may_hide_rows or self._totals_line(block):
            return None
        return Block(rows, length, lambda: np.array([line for line, _ in self._records(block)]))

    def _parse_as_text(self, block: bytes, types: Types) -> Block:
        block.decode()  # Arrow would refuse bad UTF-8 too, but not say where.
        records, faults = self._records(block), []
        if records and self._totals_line(block):
            faults.append(Fault(records[-1][0], None, records[-1][1].decode().strip(), "is a row of totals"))

        # A quote left open swallows the rows up to the next one, and may still make the right number of fields.
        for line, record in records:
            if record.count(b"\n") > 1 and not self._strict_rows.fullmatch(record):
                faults.append(Fault(line, None, record.decode(), "runs over several lines: look for a stray quote"))
        refused = {fault.line for fault in faults}
        records = [(line, record) for line, record in records if line not in refused]

        def note_ragged(row: pcsv.InvalidRow) -> str:
            reason = f"has {row.actual_columns} field(s), not {row.expected_columns}"
            faults.append(Fault(records[row.number - 1][0], None, row.text, reason))
            return "skip"

        text = b"".join(record for _, record in records) or b"\n"
        rows = self._read(text, dict.fromkeys(types, pa.string()), note_ragged)
        lines = partial(np.setdiff1d, [line for line, _ in records], [fault.line for fault in faults])
        return Block(rows, count_lines(block), lines, faults)

    def _read(self, block: bytes, types: Types, on_ragged: object = None, **conversion: object) -> pa.RecordBatch:
        table = pcsv.read_csv(
            pa.BufferReader(block),
            pcsv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=self.layout.fields),
            pcsv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self._dialect.quote,
                escape_char=self._dialect.escape or False,
                newlines_in_values=True,
                invalid_row_handler=on_ragged,
            ),
            pcsv.ConvertOptions(column_types=types, include_columns=list(types), **conversion),
        )
        return pa.record_batch(list(map(in_one_piece, table.columns)), table.column_names)

    def _records(self, block: bytes) -> list[tuple[int, bytes]]:
        """Each row's line and text, leaving out empty rows, comments and repeats of the header."""
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        texts = self._dialect.record.findall(block) if self._quote in block else block.splitlines(keepends=True)
        comment = (self._dialect.comment or "\n").encode()
        records, line = [], 1
        for text in texts:
            if text.strip(self._filler) and not text.startswith(comment) and text.strip() != self._header:
                records.append((line, text))
            line += text.count(b"\n")
        return records

    @cached_property
    def _strict_rows(self) -> re.Pattern[bytes]:
        return re.compile(rb"(?:%s)*+\s*" % self._dialect.strict_row(len(self.layout.fields)), re.DOTALL)

    def _has_filler(self, block: bytes) -> bool:
        """Whether a line is nothing but separators, or the header again."""
        filler = rb"[ \t%s]+" % re.escape(self._dialect.delimiter.encode())
        return re.search(rb"\n(%s|%s)\r?\n" % (filler, re.escape(self._header or b" ")), b"\n" + block) is not None

    def _totals_line(self, block: bytes) -> bool:
        """Whether the last line is a spreadsheet's sum of the others: the only one to start with "Total"."""
        totals = _TOTALS.match(block[-HEAD_BYTES:].rstrip(self._filler).rpartition(b"\n")[2])
        return totals is not None and block.count(totals[0]) == 1

    def _whole_rows_end(self, block: bytes) -> int:
        """Where the last row that closes its quotes ends."""
        if self._quote not in block:
            return len(block)
        quotes = np.count_nonzero(np.frombuffer(block, np.uint8) == ord(self._quote))
        if quotes % 2 == 0 and not self._dialect.escape:
            return len(block)
        end = 0
        while record := self._dialect.record.match(block, end):
            end = record.end()
        return end

    def _row_start(self, position: int) -> int:
        """The first row at or after a byte. The tasks on either side of it both work this out, and agree."""
        with self.file.location.open() as source:
            source.seek(position - 1)
            window = source.read(4 * HEAD_BYTES)
        if self._quote not in window:
            return position
        ends_the_file = len(window) < 4 * HEAD_BYTES
        window = window + b"\n" if ends_the_file else window[: window.rfind(b"\n") + 1]
        row = self._dialect.strict_row(len(self.layout.fields))
        proof = re.compile(rb"(?:%s){%d}|(?:%s)*+\s*\Z" % (row, PROOF_ROWS, row), re.DOTALL)
        for line_end in islice(re.finditer(b"\n", window), MAX_QUOTED_LINES):
            if proof.match(self._dialect.tidy(window[line_end.end() :])):
                return position - 1 + line_end.end()
        return position
