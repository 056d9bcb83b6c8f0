"""Text files as blocks of whole UTF-8 lines, whatever their compression, encoding and line ends."""

import io
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from headframe.ingest.files import SourceFile, even_starts
from headframe.ingest.formats.compression import decompressed
from headframe.ingest.formats.reader import damaged
from headframe.ingest.limits import MAX_LINE_BYTES
from headframe.schemas.errors import HeadframeError

BLOCK_BYTES = 1 << 20
HEAD_BYTES = 1 << 16

BOM = b"\xef\xbb\xbf"
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{4,}|(?<![A-Za-z])[\xc0-\xff]{3}(?![A-Za-z])")
"""No Western language has a word of accented letters alone."""
_CONTROL_BYTES = bytes([0, *range(4, 9), *range(14, 26)])


@dataclass(frozen=True)
class TextRange:
    """The lines of a file that start in `start` .. `stop`, counted in bytes."""

    file: SourceFile
    start: int = 0
    stop: int | None = None
    encoding: str | None = None
    """None for UTF-8 with LF or CRLF, which needs no recoding."""
    is_sheet: bool = False

    def head(self) -> bytes:
        """The first lines, up to about a megabyte."""
        return next(self.blocks(), b"")

    def blocks(self, scale: int = 1) -> Iterator[bytes]:
        """Whole lines, about `scale` megabytes at a time. The last line ends in a newline too."""
        with _open(self.file, self.encoding) as read:
            position, stop = max(self.start - 1, 0), math.inf if self.stop is None else self.stop
            data = read(BLOCK_BYTES, position)
            # A range gives up its first, partial line, which the range before it finishes.
            skipped = (data.find(b"\n") + 1 or len(data)) if self.start else len(BOM) * data.startswith(BOM)
            position, partial, data, is_last = position + skipped, b"", data[skipped:], len(data) < BLOCK_BYTES
            while position < stop:
                if is_last and (partial or data) and not data.endswith(b"\n"):
                    data += b"\n"
                if len(partial) + (data.find(b"\n") + 1 or len(data)) > MAX_LINE_BYTES + 1:
                    raise line_too_long(self.file)
                within = max(stop - position - len(partial) - 1, 0)
                if end := (within < len(data) and data.find(b"\n", int(within)) + 1) or data.rfind(b"\n") + 1:
                    yield b"".join([partial, memoryview(data)[:end]])
                    position, partial = position + len(partial) + end, b""
                if is_last or position >= stop:
                    return
                partial, data = partial + data[end:], read(scale * BLOCK_BYTES)
                is_last = len(data) < scale * BLOCK_BYTES

    def lines_before(self) -> int:
        """It reads them all, so it suits error messages only."""
        return sum(map(count_lines, replace(self, start=0, stop=self.start).blocks())) if self.start else 0


def whole_text(file: SourceFile, encoding: str | None = None) -> TextRange:
    with _open(file, None) as read:
        head = read(BLOCK_BYTES)
    found = _encoding_of(head)
    # Accents that are valid UTF-8 are no accident, whatever the encoding of the job's other files.
    if found == "utf_8" and not head.isascii():
        encoding = found
    is_guessed, encoding = not encoding and found in _ENCODINGS[2:], encoding or found
    text = head[: head.find(b"\n") + HEAD_BYTES].decode(encoding, "replace")
    if _is_binary(text.encode()):
        raise HeadframeError(
            f"{file.location} is neither text, Parquet, ORC, Avro nor a workbook. Export it as one of those or, "
            "if it is text, set source.encoding."
        )
    if is_guessed and (word := _FOREIGN_WORD.search(head)):
        raise HeadframeError(
            f"{file.location} is not UTF-8, and as Windows-1252 it holds {word[0][:20].decode('latin_1')!r}. "
            "Set source.encoding, such as cp1251 for Russian or shift_jis for Japanese."
        )
    plain = encoding in ("utf_8", "utf-8") and text.count("\r") <= text.count("\r\n") + 1 and "\n" in text
    return TextRange(file, encoding=None if plain else encoding)


def range_starts(whole: TextRange, offset: int = 0) -> list[int]:
    """Where to cut a file that comes `offset` bytes into its input."""
    with whole.file.location.open() as source:
        is_plain = not whole.encoding and decompressed(source, whole.file.location.name) is source
    return even_starts(whole.file, offset) if is_plain else [0]


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def line_too_long(file: SourceFile) -> HeadframeError:
    return HeadframeError(
        f"{file.location} has a row longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
        "Look for missing line ends or a quote that is never closed, or save the data as Parquet."
    )


def _is_binary(sample: bytes) -> bool:
    """Text may hold a stray control character, but not one in twenty-five."""
    return len(sample) - len(sample.translate(None, _CONTROL_BYTES)) > len(sample) / 25 + 2


def _encoding_of(head: bytes) -> str:
    if head.isascii():
        return "utf_8"
    from charset_normalizer import from_bytes

    # End on a whole character, in UTF-16 too.
    head = head if len(head) < BLOCK_BYTES else head[: head.rfind(b"\n") + 1 or None]
    matches = from_bytes(head + b"\0" * (len(head) % 2), threshold=10, cp_isolation=_ENCODINGS)
    # The library's own ranking is made for prose, and takes short UTF-8 tables for Windows-1252.
    return min((name for match in matches for name in match.could_be_from_charset), key=_ENCODINGS.index)


@contextmanager
def _open(file: SourceFile, encoding: str | None) -> Iterator[Callable[..., bytes]]:
    """A function that reads up to `size` units of the file as UTF-8, after a jump to `position`."""
    with file.location.open() as source:
        stream = decompressed(source, file.location.name)
        text = io.TextIOWrapper(stream, encoding) if encoding else None

        def read(size: int, position: int = 0) -> bytes:
            try:
                if position:
                    stream.seek(position)
                return text.read(size).encode() if text else stream.read(size)
            except UnicodeError as error:
                raise HeadframeError(f"{file.location} is not {encoding} text. Set source.encoding.") from error
            except OSError as error:
                if stream is source:
                    raise
                raise damaged(file, error) from error

        yield read
