"""Telling the binary formats by their first bytes. A reader is imported only when a file needs it."""

import re

from headframe.ingest.files import SourceFile
from headframe.ingest.formats.parquet import ParquetReader
from headframe.ingest.formats.reader import Reader, TypedReader, damaged
from headframe.schemas.errors import HeadframeError

HEAD_BYTES = 32

# More than each format's mark, since Hive text whose first value is SEQ or RCF starts with that too.
_REFUSED = {
    "an RCFile": rb"RCF\x01(\x00|\x01.(org|com)\.)|SEQ\x01.org\.apache\.hadoop\.hive",
    "a SequenceFile": rb"SEQ[\x04-\x06]",
    "compressed with LZO": rb"\x89LZO",
    "encrypted Parquet": rb"PARE[^\t-~\x01]",
}


def open_binary(file: SourceFile, head: bytes) -> Reader | None:
    """None if it is text or a workbook."""
    if not file.in_table:
        return _open_typed(file, head)
    from headframe.ingest.formats.table_file import TableFileReader

    return TableFileReader(file, file.in_table, _open_stored)


def _open_stored(file: SourceFile) -> TypedReader:
    if reader := _open_typed(file, file.location.read_bytes(0, HEAD_BYTES)):
        return reader
    raise damaged(file, ValueError("it is neither Parquet, ORC nor Avro"))


def _open_typed(file: SourceFile, head: bytes) -> TypedReader | None:
    # A header may start with PAR1 too. In Parquet a control character comes next.
    if head.startswith(b"PAR1") and not re.fullmatch(rb"[^\0\x04-\x08\x0e-\x1f]+", head[4:]):
        return ParquetReader(file)
    if head.startswith(b"Obj\x01"):
        from headframe.ingest.formats.avro import AvroReader

        return AvroReader(file)
    # Text may start with ORC too, but has no zero byte, and no ORC just before its last byte.
    if head.startswith(b"ORC") and (b"\0" in head or file.location.read_bytes(max(file.size - 4, 0), 3) == b"ORC"):
        from headframe.ingest.formats.orc import OrcReader

        return OrcReader(file)
    refused = [name for name, start in _REFUSED.items() if re.match(start, head, re.DOTALL)]
    if refused or file.location.name.endswith((".lzo", ".lzo_deflate")):
        raise HeadframeError(
            f"{file.location} is {refused[0] if refused else 'compressed with LZO'}, which Headframe cannot read. "
            "Export its rows as Parquet or ORC, as Hive does with CREATE TABLE ... STORED AS PARQUET AS SELECT."
        )
    return None
