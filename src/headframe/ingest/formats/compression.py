"""Compressed text, in the usual formats and in Hadoop's own."""

import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cramjam
import pyarrow as pa

SAMPLE_BYTES = 1 << 16
MAX_CHUNK_BYTES = 64 << 20
"""Hadoop writes 256 KiB unless told otherwise."""

_MAGIC = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4"}
_HADOOP = ("snappy", "lz4")


def decompressed(source: pa.NativeFile, name: str) -> Any:
    """A stream of what the file holds, or `source` itself if it is not compressed."""
    head = source.read(SAMPLE_BYTES)
    source.seek(0)
    if codec := next((codec for magic, codec in _MAGIC.items() if head.startswith(magic)), None):
        return pa.CompressedInputStream(source, codec)
    if name.endswith(".deflate") or _is_zlib(head):
        # Arrow's gzip reads zlib's header too.
        return pa.CompressedInputStream(source, "gzip")
    # Hadoop's blocks have no mark of their codec. The first byte of a length is 0 unless it is over 16 MiB.
    for codec in _HADOOP:
        if name.endswith(f".{codec}") or (head.startswith(b"\0") and _is_in_blocks(source, codec)):
            return io.BufferedReader(_Joined(_chunks(source, codec)))
    return source


def _is_zlib(head: bytes) -> bool:
    """Its two bytes prove nothing: Hive text whose first value is `x` starts with them too."""
    with suppress(zlib.error):
        (stream := zlib.decompressobj()).decompress(head)
        return stream.eof or len(head) == SAMPLE_BYTES
    return False


def _is_in_blocks(source: pa.NativeFile, codec: str) -> bool:
    try:
        next(_chunks(source, codec), None)
    except OSError:
        return False
    finally:
        source.seek(0)
    return True


def _chunks(source: pa.NativeFile, codec: str) -> Iterator[memoryview]:
    """A block is its plain length, then chunks, each after its compressed length."""

    def read(size: int) -> bytes:
        if size > MAX_CHUNK_BYTES or len(data := source.read(size)) < size:
            raise OSError(f"not whole blocks of Hadoop's {codec} codec")
        return data

    while source.tell() < source.size():
        if not (left := int.from_bytes(read(4))) and source.tell() < source.size():
            raise OSError("an empty block before the end")
        while left:
            data, plain = read(int.from_bytes(read(4))), bytearray(min(left, MAX_CHUNK_BYTES))
            try:
                if codec == "snappy":
                    size = cramjam.snappy.decompress_raw_into(data, plain)
                else:
                    size = cramjam.lz4.decompress_block_into(data, plain, len(plain))
            except cramjam.DecompressionError as error:
                raise OSError(str(error)) from error
            left -= size
            yield memoryview(plain)[:size]


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterator[memoryview]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._rest or next(self._chunks, self._rest)
        size = min(len(buffer), len(chunk))
        buffer[:size], self._rest = chunk[:size], chunk[size:]
        return size
