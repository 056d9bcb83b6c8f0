"""CSV and its relatives, parsed by Arrow a block at a time."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv

from headframe.ingest.formats.dialect import NO_ROW
from headframe.ingest.formats.reader import Block, Fault, Layout, Reader, Wanted
from headframe.ingest.formats.text import (
    BLOCK_BYTES,
    BOM,
    HEAD_BYTES,
    TextRange,
    count_lines,
    line_too_long,
    range_starts,
)
from headframe.ingest.limits import MAX_LINE_BYTES
from headframe.ingest.values import in_one_piece
from headframe.schemas.errors import HeadframeError

PROOF_ROWS = 10
"""How many well-formed rows must follow a line end to show that it is not inside quotes."""
MAX_QUOTED_LINES = 500

_TOTALS = re.compile(rb'(?i)"?((grand )?totals?|sum|summe|gesamt):?"?(?=[,;|\t]| +[-\d])')
_ESCAPES = {b"N": b"\\\\N", b"n": b"\\\n", b"r": b"\\\r", b"t": b"\\\t"}
_QUOTE_REMEDY = "If quotes are ordinary characters in this file, set source.quote to none"


class DelimitedReader(Reader):
    def __init__(self, text: TextRange, layout: Layout, trust_quotes: bool = False) -> None:
        assert layout.dialect
        self.file, self.layout, self._text, self._dialect = text.file, layout, text, layout.dialect
        self._fields = [*layout.names, *(f"padding {index}" for index in range(layout.padding))]
        self._delimiter, self._trust_quotes = layout.dialect.delimiter.encode(), trust_quotes
        self._filler = b" \t\r\n\x1a" + self._delimiter
        last_above = layout.dialect.tidy(layout.preamble).rstrip().rpartition(b"\n")[2].strip()
        self._header = last_above if layout.has_header else b""
        self._has_words = False
        """Whether a word such as `NA` was met among the `measurements`. They are then read as text."""

    def starts(self, offset: int) -> list[int]:
        return range_starts(self._text, offset)

    def blocks(self, wanted: Wanted, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        text = replace(self._text, start=start and self._row_start(start), stop=stop and self._row_start(stop))
        skip, pending, lines_read = 0 if start else self.layout.preamble.count(b"\n"), b"", 0
        # Each column of a block costs a few calls, so blocks are large, and larger for a wide table.
        for block in text.blocks(scale=min(2 + len(wanted) // 4, 8 + len(wanted) // 64, 16)):
            *above, block = block.split(b"\n", skip) if skip else [block]
            skip, block = skip - len(above), pending + self._with_doubled_quotes(self._dialect.tidy(block))
            end = self._whole_rows_end(block)
            block, pending = block[:end], block[end:]
            if len(pending) > MAX_LINE_BYTES:
                raise line_too_long(self.file)
            try:
                parsed = self._parse(block, wanted, len(above))
            except _Unreadable as error:
                raise self._error(text, lines_read + len(above) + error.args[0], error.args[1]) from None
            lines_read += parsed.length
            yield parsed
        if pending:
            raise self._error(
                text, lines_read + 1, f"opens a quote that is never closed. Is the file cut short? {_QUOTE_REMEDY}."
            )

    def _with_doubled_quotes(self, block: bytes) -> bytes:
        """Spark writes a quote within quotes as \\", which the first rows need not show."""
        if self._dialect.escape or self._dialect.quote != '"' or b"\\" not in block or self._well_quoted([block])[0]:
            return block
        doubled = re.sub(rb'\\[\\"]', lambda pair: b'""' if pair[0] == b'\\"' else pair[0], block)
        return doubled if self._well_quoted([doubled])[0] else block

    def _parse(self, block: bytes, wanted: Wanted, above: int) -> Block:
        """Only a block that holds more than plain rows is looked at line by line. `above` lines came before it."""
        length, rows = count_lines(block), None
        if self.measurements and not self._has_words:
            with suppress(pa.ArrowInvalid):
                rows = self._read(block, wanted, numbers=self.measurements)
            self._has_words = rows is None
        with suppress(pa.ArrowInvalid):
            rows = self._read(block, wanted) if rows is None else rows
        if rows is not None and len(rows) == length and not self._may_hold_more(block, rows):
            return Block(rows, above + length, lambda: above + np.arange(1, length + 1))
        records, faults, skipped = self._records(block)

        def note_ragged(row: pcsv.InvalidRow) -> str:
            reason = f"has {row.actual_columns} field(s), not {row.expected_columns}"
            if not self._dialect.escape and (row.text + self._dialect.delimiter).count("\\" + self._dialect.delimiter):
                reason += ". If a backslash escapes separators and line ends, set source.escape to \\"
            faults.append(Fault(lines[row.number - 1], None, row.text, reason))
            return "skip"

        lines = list(records)
        if rows is None or len(rows) != len(records) or faults:
            rows = self._read(b"".join(records.values()), wanted, note_ragged)
        kept = above + np.setdiff1d(lines, [fault.line for fault in faults])
        faults = [fault._replace(line=above + fault.line) for fault in faults]
        return Block(rows, above + length, lambda: kept, faults, skipped)

    def _read(
        self, block: bytes, wanted: Wanted, on_ragged: object = None, numbers: Collection[str] = ()
    ) -> pa.RecordBatch:
        if self._dialect.escape and b"\\" in block:
            # Arrow only takes the character after a backslash literally.
            block = re.sub(rb"(?s)\\(.)", lambda escaped: _ESCAPES.get(escaped[1], escaped[0]), block)
        types = {name: pa.dictionary(pa.int32(), pa.string()) if few else pa.string() for name, few in wanted.items()}
        # Pieces that fit the processor's cache are quicker. A longer row fails, and is then read as text, whole.
        size = BLOCK_BYTES if numbers else len(block) + 2
        table = pcsv.read_csv(
            pa.BufferReader(block or b"\n"),
            pcsv.ReadOptions(use_threads=False, block_size=size, column_names=self._fields),
            pcsv.ParseOptions(
                delimiter=self._dialect.delimiter,
                quote_char=self._dialect.quote or False,
                escape_char=self._dialect.escape or False,
                newlines_in_values=True,
                invalid_row_handler=on_ragged,
            ),
            pcsv.ConvertOptions(
                check_utf8=not block.isascii(),
                column_types=types | dict.fromkeys(numbers, pa.float64()),
                include_columns=list(types),
                null_values=["", "\\N"],
                strings_can_be_null=True,
            ),
        )
        return pa.record_batch(list(map(in_one_piece, table.columns)), table.column_names)

    def _may_hold_more(self, block: bytes, rows: pa.RecordBatch) -> bool:
        """Whether a block with a row on each line may hold filler, totals or a stray quote."""
        if self._totals(block) or block.startswith(b"--") or self._has(self._dialect.comment, block):
            return True
        # One column shows far sooner than the whole block that the header is not repeated.
        name = rows.schema.names[-1]
        values = rows[name].dictionary if pa.types.is_dictionary(rows[name].type) else rows[name]
        is_named = name.encode() in self._header and values.type == pa.string()
        if (
            self._header
            and (not is_named or pc.any(pc.match_substring(values, name)).as_py())
            and self._header in block
        ):
            return True
        if self._delimiter != b"," and not self._well_quoted([block])[0]:
            return True
        blank = None
        for column in rows.columns:
            values = column if blank is None else column.take(blank)
            found = pc.indices_nonzero(_is_blank(values))
            if not len(blank := found if blank is None else blank.take(found)):
                return False
        return True

    def _records(self, block: bytes) -> tuple[dict[int, bytes], list[Fault], int]:
        """The text of each row by its line, the faults of those that are unsound, and how many lines are filler."""
        try:
            block.decode()  # Arrow would refuse bad UTF-8 too, but not say where.
        except UnicodeDecodeError as error:
            remedy = "If the file was saved on Windows, set source.encoding to cp1252."
            line = block.count(b"\n", 0, error.start) + 1
            raise _Unreadable(line, f"is not UTF-8 as the lines above it are. {remedy}") from None
        block = block.replace(b"\r\n", b"\n")
        is_plain = not self._has(self._dialect.quote, block) and not self._has(self._dialect.escape, block)
        texts = block.splitlines(keepends=True) if is_plain else self._dialect.record.findall(block)
        comment, no_row = (self._dialect.comment or "\n").encode(), re.compile(NO_ROW.encode())
        records, line = dict[int, bytes](), 1
        for text in texts:
            bare = text.removeprefix(BOM).strip()
            if bare.strip(self._filler) and bare != self._header and not text.startswith(comment):
                records |= {} if no_row.fullmatch(bare) else {line: text}
            line += text.count(b"\n")
        skipped = len(texts) - len(records)
        reasons = {max(records): "is a row of totals"} if records and self._totals(block) else {}
        long = {line: text for line, text in records.items() if text.count(b"\n") > 1}
        doubtful = long if self._delimiter == b"," else records
        for line, sound in zip(doubtful, self._well_quoted(list(doubtful.values())), strict=True):
            reasons |= {} if sound else {line: f"is badly quoted: look for a stray quote. {_QUOTE_REMEDY}"}
        # Two stray quotes make one well-formed row of all the rows between them.
        joined = [line for line, text in long.items() if self._is_rows(text) and line not in reasons]
        is_sure = len(joined) == len(long) or any(long[line].count(b"\n") > 2 for line in joined)
        if joined and is_sure and not self._trust_quotes:
            raise _Unreadable(
                joined[0],
                f"opens a quote that runs over lines which each look like a row. {_QUOTE_REMEDY}; "
                f"if it is one value, set source.quote to {self._dialect.quote!r}.",
            )
        faults = [Fault(line, None, records.pop(line).decode().strip(), why) for line, why in reasons.items()]
        return records, faults, skipped

    def _is_rows(self, text: bytes) -> bool:
        fits = [line.count(self._delimiter) + 1 == len(self._fields) > 1 for line in text.split(b"\n") if line]
        return self._has(self._dialect.quote, text) and sum(fits) > 0.7 * len(fits)

    def _well_quoted(self, texts: list[bytes]) -> list[bool]:
        """Whether each field that opens with a quote ends with the closing one."""
        if not any(self._has(self._dialect.quote, text) for text in texts):
            return [True] * len(texts)
        ends = f"\\x{ord(self._delimiter):02x}\n"
        field = f"{self._dialect.quoted}[ \r]*|[^{self._dialect.quote}{ends}][^{ends}]*|"
        return pc.match_substring_regex(pa.array(texts, pa.binary()), f"(?s)^(({field})[{ends}])*$").to_pylist()

    def _totals(self, block: bytes) -> bool:
        """Whether the last line is a spreadsheet's sum of the others: the only one to start with "Total"."""
        totals = _TOTALS.match(block[-HEAD_BYTES:].rstrip(self._filler).rpartition(b"\n")[2])
        return totals is not None and block.count(totals[0]) == 1

    def _whole_rows_end(self, block: bytes) -> int:
        """Where the last row that closes its quotes ends."""
        quote = self._dialect.quote
        quotes = (
            np.count_nonzero(np.frombuffer(block, np.uint8) == ord(quote)) if quote and self._has(quote, block) else 0
        )
        if quotes % 2 == 0 and not self._has(self._dialect.escape, block):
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
        if not self._has(self._dialect.quote, window) and not self._has(self._dialect.escape, window):
            return position
        window = window + b"\n" if len(window) < 4 * HEAD_BYTES else window[: window.rfind(b"\n") + 1]
        delimiter, quote = re.escape(self._dialect.delimiter), self._dialect.quote or ""
        bare = rf"(?:[^{quote}{delimiter}\n\\]|\\.)*+" if self._dialect.escape else f"[^{quote}{delimiter}\n]*+"
        field = f"(?:(?>{self._dialect.quoted})|{bare})" if quote else bare
        row = f"[\r\n]*+{field}(?:{delimiter}{field}){{{len(self._fields) - 1}}}\r?\n"
        proof = re.compile(rf"(?s)(?:{row}){{{PROOF_ROWS}}}|(?:{row})*+\s*\Z".encode())
        for line_end in islice(re.finditer(rb"(?<!\\)\n", window), MAX_QUOTED_LINES):
            if proof.match(self._dialect.tidy(window[line_end.end() :])):
                return position - 1 + line_end.end()
        return position

    def _error(self, text: TextRange, line: int, fault: str) -> HeadframeError:
        return HeadframeError(f"{self.file.location}, line {text.lines_before() + line:,}, {fault}")

    @staticmethod
    def _has(character: str | None, text: bytes) -> bool:
        return character is not None and character.encode() in text


class _Unreadable(Exception):
    """A line of the block, and what is wrong with it."""


def _is_blank(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        return _is_blank(values.dictionary).take(values.indices).fill_null(True)
    return pc.ascii_is_space(values).fill_null(True) if values.type == pa.string() else values.is_null()
