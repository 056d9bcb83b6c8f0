"""Files that Spark, Hive and Hadoop wrote. NAME.expected holds what Spark reads from NAME."""

import shutil
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from headframe.schemas.errors import HeadframeError
from tests.ingest.formats.reading import column, rows
from tests.support import public

FILES = [
    *(f"orc-{each}" for each in ("none", "zlib", "snappy", "zstd", "lz4", "lzo", "partitioned")),
    *(f"avro-{each}" for each in ("uncompressed", "deflate", "snappy", "bzip2", "xz", "zstandard")),
]
TABLES = [
    *(f"delta/{each}" for each in ("overwritten", "vectors", "names", "ids", "widened", "nested")),
    *(f"iceberg/{each}" for each in ("overwritten", "positions", "vectors", "equality", "imported", "rolled_back")),
    *(f"iceberg/{each}_{kind}" for each in ("evolved", "nested") for kind in ("parquet", "orc", "avro")),
    "hive/orc",
]


def comparable(found):
    """ORC holds Spark's timestamps without their zone."""

    def plain(value):
        return value.replace(tzinfo=UTC) if isinstance(value, datetime) else value

    return sorted(repr(sorted((name, plain(value)) for name, value in row.items())) for row in found)


def expected(name):
    return pq.read_table(public(f"formats/{name}.expected")).to_pylist()


@pytest.mark.parametrize("name", FILES)
def test_files(name):
    assert comparable(rows(public(f"formats/files/{name}"))) == comparable(expected("files/all"))


@pytest.mark.parametrize("name", TABLES)
def test_tables(name, small_parts):
    assert comparable(rows(public(f"formats/{name}"))) == comparable(expected(name))


@pytest.mark.parametrize(
    ("name", "below", "key", "value"),
    [
        ("delta/names", "area=eu", "area", "eu"),
        ("delta/vectors", "region=a b%2Fc%3D%25", "region", "a b/c=%"),
        ("delta/vectors", "region=__HIVE_DEFAULT_PARTITION__/*", "region", None),
        ("iceberg/positions", "data/region=a+b%2Fc%3D%25", "region", "a b/c=%"),
        ("iceberg/imported", "data/region=us", "region", "us"),
    ],
)
def test_partitions(name, below, key, value):
    wanted = [row for row in expected(name) if row[key] == value]
    assert comparable(rows(public(f"formats/{name}/{below}"))) == comparable(wanted)


def test_a_partition_that_only_newer_files_have_is_refused():
    with pytest.raises(HeadframeError, match=r"Only some files .* 'id_bucket_2'"):
        rows(public("formats/iceberg/evolved_parquet/data/*/id_bucket_2=0"))


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("delta/vectors", "*.bin"),
        ("iceberg/vectors", "*.puffin"),
        ("iceberg/positions", "*-deletes.parquet"),
        ("iceberg/equality", "equality.parquet"),
        ("iceberg/vectors", "*-m0.avro"),
    ],
)
def test_a_table_that_has_lost_a_file_is_refused(tmp_path, name, lost):
    shutil.copytree(public(f"formats/{name}"), tmp_path / "table", ignore=shutil.ignore_patterns(lost))
    with pytest.raises(HeadframeError, match=lost.lstrip("*")):
        rows(tmp_path)


def test_orc_keeps_the_clock_time_of_its_writer():
    assert rows(public("formats/files/new-york")) == [{"near": datetime(2026, 7, 1, 10), "far": datetime(9999, 12, 31)}]


@pytest.mark.parametrize("codec", ["deflate", "snappy", "lz4", "gz", "bz2"])
def test_hadoop_codecs(codec):
    assert rows(public(f"formats/text/{{empty,lines,whole}}.{codec}")) == rows(public("formats/text/rows.txt")) * 2


def test_hive_tables():
    assert column(public("formats/hive/avro"), "price") == [row["price"] for row in expected("hive/avro")]
    assert column(public("formats/hive/text"), "column_0") == list(map(str, range(300)))
    for path, name in [("hive/rcfile", "RCFile"), ("files/sequence", "SequenceFile")]:
        with pytest.raises(HeadframeError, match=name):
            column(public(f"formats/{path}"))
