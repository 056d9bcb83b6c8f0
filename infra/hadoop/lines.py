"""Pairs as Streaming's lines of text: `KEY <tab> PLACE <tab> PIECE`, the key and the value's pieces in base 64.

Hadoop partitions by key and sorts by key and place. The place is the task's number and the line's, so a reducer
sees its values in task order. A value is cut into pieces so that no line strains the JVM's heap.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

from headframe.infra.codec import pack, unpack
from headframe.infra.location import Connection
from headframe.infra.mapreduce import Key, Pair

PIECE_BYTES = 3 << 18
_MORE = b"&"

SORTING = {
    "stream.num.map.output.key.fields": 2,
    "mapreduce.partition.keypartitioner.options": "-k1,1",
}
PARTITIONER = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"


class Record(NamedTuple):
    key: Key
    place: bytes
    value: Any


def encode(pairs: Iterable[Pair], task: int) -> Iterator[bytes]:
    numbers = count()
    for key, value in pairs:
        name, data = b64encode(pack(key)), memoryview(pack(value))
        for start in range(0, len(data), PIECE_BYTES):
            end = start + PIECE_BYTES
            more = _MORE if end < len(data) else b""
            yield b"%s\t%08x%08x\t%s%s\n" % (name, task, next(numbers), b64encode(data[start:end]), more)


def decode(lines: Iterable[bytes], connection: Connection | None = None) -> Iterator[Record]:
    pieces = []
    for line in lines:
        name, place, piece = line.rstrip().split(b"\t")
        pieces.append(b64decode(piece.removesuffix(_MORE)))
        if not piece.endswith(_MORE):
            yield Record(unpack(b64decode(name)), place, unpack(b"".join(pieces), connection))
            pieces = []
