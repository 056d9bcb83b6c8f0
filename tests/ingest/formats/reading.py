"""Reading as tasks do, and writing the formats that no library here writes in one call."""

import io
from datetime import UTC, datetime

import cramjam
import fastavro
import pyarrow as pa
import pyarrow.orc
from pyiceberg.catalog.sql import SqlCatalog

from headframe.infra.codec import pack, unpack
from headframe.ingest.account import Account
from headframe.ingest.files import find_files
from headframe.ingest.table import open_table
from headframe.schemas.source import Source


def parts(path):
    table = open_table(find_files(str(path)), Source(path=str(path)))
    return unpack(pack(table.parts(table.spec, carried=table.spec.names)))


def batches(path):
    return [batch.came for part in parts(path) for batch in part.batches(Account())]


def rows(path):
    return [row for batch in batches(path) for row in batch.to_pylist()]


def column(path, name="id"):
    return [value for batch in batches(path) for value in batch.column(name).to_pylist()]


def comparable(found):
    """Rows in no order. ORC holds Spark's timestamps without their zone."""

    def plain(value):
        return value.replace(tzinfo=UTC) if isinstance(value, datetime) else value

    return sorted(repr(sorted((name, plain(value)) for name, value in row.items())) for row in found)


def numbered(start, stop):
    ids = range(start, stop)
    return pa.table({"id": ids, "region": [["eu", "us"][each % 2] for each in ids]})


def write_avro(path, fields, records, **options):
    schema = {
        "type": "record",
        "name": "Row",
        "fields": [{"name": name, "type": kind} for name, kind in fields.items()],
    }
    with path.open("wb") as file:
        fastavro.writer(file, schema, records, **options)
    return path


def as_orc(table):
    pyarrow.orc.write_table(table, file := io.BytesIO())
    return file.getvalue()


def as_avro(table):
    kinds = {"double": "double", "int64": "long", "string": "string", "bool": "boolean"}
    fields = [{"name": each.name, "type": ["null", kinds[str(each.type)]]} for each in table.schema]
    fastavro.writer(file := io.BytesIO(), {"type": "record", "name": "Row", "fields": fields}, table.to_pylist())
    return file.getvalue()


def hadoop_blocks(data, codec, size=1000):
    compress = {
        "snappy": cramjam.snappy.compress_raw,
        "lz4": lambda each: cramjam.lz4.compress_block(each, store_size=False),
    }
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    packed = [bytes(compress[codec](piece)) for piece in pieces]
    return b"".join(
        len(piece).to_bytes(4) + len(each).to_bytes(4) + each for piece, each in zip(pieces, packed, strict=True)
    )


def write_iceberg(folder, data):
    """Its files are named as a Hive catalog names them."""
    catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=f"file://{folder}")
    catalog.create_namespace("db")
    table = catalog.create_table("db.table", data.schema, location=f"file://{folder}")
    table.append(data)
    return table


def upload(folder, target):
    for file in folder.rglob("*"):
        if file.is_file() and file.suffix != ".crc":
            (target / str(file.relative_to(folder))).write_bytes(file.read_bytes())
