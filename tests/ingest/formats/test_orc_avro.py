import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyorc
import pytest

from headframe.ingest.formats import avro
from headframe.schemas.errors import HeadframeError
from tests.ingest.formats.reading import batches, column, numbered, parts, rows, write_avro

FIELDS = {"id": "long", "region": "string"}
LAST = datetime(9999, 12, 31, 23, 59, 59, 999999)


def test_orc_is_split_by_stripes_and_keeps_far_timestamps(tmp_path, small_parts):
    times = [
        LAST if row == 15_000 else None if row % 7 else datetime(2027, 1, 1, 0, 0, 0, row) for row in range(20_000)
    ]
    table = pa.table({"at": times, "a.b": [f"text {row}" for row in range(20_000)], "all": [[each] for each in times]})
    pyarrow.orc.write_table(table, tmp_path / "000000_0", stripe_size=1024, batch_size=3000)
    assert len(parts(tmp_path)) > 3
    assert rows(tmp_path) == table.to_pylist()


def test_an_orc_union_is_text(tmp_path):
    with (tmp_path / "part").open("wb") as file, pyorc.Writer(file, "struct<id:uniontype<int,string>>") as writer:
        writer.writerows([(1,), ("x",), (None,)])
    assert column(tmp_path) == ["1", "x", None]


def test_an_orc_column_with_a_union_inside_is_text(tmp_path):
    kind = "struct<id:array<uniontype<int,string>>>"
    with (tmp_path / "part").open("wb") as file, pyorc.Writer(file, kind) as writer:
        writer.writerows([([1, "x"],), (None,)])
    assert column(tmp_path) == ["[1, 'x']", None]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_avro_gives_each_row_to_one_task(tmp_path, small_parts, monkeypatch, codec):
    monkeypatch.setattr(avro, "SEARCH_BYTES", 50)
    write_avro(tmp_path / "part", FIELDS, numbered(0, 5000).to_pylist(), codec=codec, sync_interval=700)
    assert len(parts(tmp_path)) > 3
    assert column(tmp_path) == list(range(5000))


def test_avro_types(tmp_path):
    def logical(base, name, **more):
        return {"type": base, "logicalType": name, **more}

    key, point = uuid.uuid4(), {"type": "record", "name": "geo.Point", "fields": [{"name": "x", "type": "int"}]}
    chain = {"type": "record", "name": "Chain", "fields": [{"name": "next", "type": ["null", "Chain"]}]}
    cases = {
        "gap": (["null", "double"], None, None),
        "wide": (["int", "long", "null"], 2**40, 2**40),
        "mixed": (["null", "boolean", "string"], True, "true"),
        "day_or_word": ([logical("int", "date"), "string"], date(2027, 1, 2), "2027-01-02"),
        "level": ({"type": "enum", "name": "Level", "symbols": ["low", "high"]}, "high", "high"),
        "price": (logical("bytes", "decimal", precision=30, scale=2), *[Decimal("-1234567890123456789012345.60")] * 2),
        "day": (["null", logical("int", "date")], LAST.date(), LAST.date()),
        "clock": (logical("int", "time-millis"), time(1, 2), time(1, 2)),
        "instant": (logical("long", "timestamp-micros"), *[LAST.replace(tzinfo=UTC)] * 2),
        "local": (logical("long", "local-timestamp-millis"), 1000, datetime(1970, 1, 1, 0, 0, 1)),
        "key": (logical("string", "uuid"), key, str(key)),
        "items": ({"type": "array", "items": ["null", "string"]}, ["tea", None], ["tea", None]),
        "counts": ({"type": "map", "values": "int"}, {"a": 1}, [("a", 1)]),
        "start": (point, {"x": 1}, {"x": 1}),
        "end": (["null", "geo.Point"], {"x": 2}, {"x": 2}),
        "chain": (chain, {"next": {"next": None}}, '{"next": {"next": null}}'),
    }
    fields, written, read = ({name: case[index] for name, case in cases.items()} for index in range(3))
    assert rows(write_avro(tmp_path / "part", fields, [written])) == [read]


def test_avro_records_of_one_name_in_two_namespaces_are_told_apart(tmp_path):
    def point(namespace, field):
        return {"type": "record", "name": "Point", "namespace": namespace, "fields": [{"name": field, "type": "int"}]}

    row = {"a": {"x": 1}, "b": {"pixel": 2}, "c": {"x": 3}}
    fields = {"a": point("geo", "x"), "b": point("screen", "pixel"), "c": "geo.Point"}
    assert rows(write_avro(tmp_path / "part", fields, [row])) == [row]


def test_an_avro_default_of_the_wrong_type_is_no_error(tmp_path):
    schema = {"type": "record", "name": "Row", "fields": [{"name": "id", "type": "long", "default": 1234}]}
    with (file := tmp_path / "part").open("wb") as stream:
        fastavro.writer(stream, schema, [{"id": 1}])
    file.write_bytes(file.read_bytes().replace(b"1234", b"null"))
    assert column(file) == [1]


def test_the_first_day_of_the_julian_calendar_is_no_error(tmp_path):
    file = write_avro(tmp_path / "part", {"day": {"type": "int", "logicalType": "date"}}, [{"day": -719_164}])
    assert batches(file)[0]["day"].cast(pa.int32()).to_pylist() == [-719_164]


def test_files_without_rows_add_none(tmp_path):
    write_avro(tmp_path / "0", FIELDS, [])
    pyarrow.orc.write_table(numbered(0, 3).slice(0, 0), tmp_path / "1")
    write_avro(tmp_path / "2", FIELDS, numbered(0, 3).to_pylist())
    assert column(tmp_path) == [0, 1, 2]


@pytest.mark.parametrize("kind", ["orc", "avro"])
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.999])
def test_a_file_cut_short_is_refused(tmp_path, kind, kept):
    file = tmp_path / "part"
    if kind == "orc":
        pyarrow.orc.write_table(numbered(0, 5000), file)
    else:
        write_avro(file, FIELDS, numbered(0, 5000).to_pylist())
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    with pytest.raises(HeadframeError, match="part is cut short or damaged"):
        rows(file)


def test_avro_checksums_are_checked(tmp_path):
    file = write_avro(tmp_path / "part", FIELDS, [{"id": 1, "region": "europe"}], codec="snappy")
    file.write_bytes(file.read_bytes().replace(b"europe", b"africa"))
    with pytest.raises(HeadframeError, match="checksum"):
        rows(file)
