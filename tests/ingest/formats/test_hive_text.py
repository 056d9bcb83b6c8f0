import zlib

import pytest

from headframe.schemas.errors import HeadframeError
from tests.ingest.formats.reading import column, hadoop_blocks, parts

TEXT = b"id,shop\n" + b"".join(b"%d,shop %d\n" % (row, row % 7) for row in range(5000))
PACKED = {"deflate": zlib.compress(TEXT), "snappy": hadoop_blocks(TEXT, "snappy"), "lz4": hadoop_blocks(TEXT, "lz4")}


@pytest.mark.parametrize("codec", PACKED)
@pytest.mark.parametrize("name", ["000000_0", "000000_0.{}"])
def test_hadoop_codecs_are_read_whole_by_one_task(tmp_path, small_parts, codec, name):
    (tmp_path / name.format(codec)).write_bytes(PACKED[codec])
    assert len(parts(tmp_path)) == 1
    assert column(tmp_path) == list(map(str, range(5000)))


@pytest.mark.parametrize("codec", PACKED)
def test_a_file_cut_short_is_refused(tmp_path, codec):
    (tmp_path / f"part.{codec}").write_bytes(PACKED[codec][:-9])
    with pytest.raises(HeadframeError, match="cut short or damaged"):
        column(tmp_path)


def test_a_paimon_table_is_refused_by_name(tmp_path):
    for name in ("snapshot", "manifest", "schema"):
        (tmp_path / name).mkdir()
    with pytest.raises(HeadframeError, match="is a Paimon table"):
        column(tmp_path)


def test_the_folders_of_a_hive_union_hide_no_partition(tmp_path):
    (tmp_path / "day=1/HIVE_UNION_SUBDIR_1").mkdir(parents=True)
    (tmp_path / "day=1/HIVE_UNION_SUBDIR_1/000000_0").write_bytes(TEXT)
    assert set(column(tmp_path, "day")) == {"1"}


@pytest.mark.parametrize("first", ["x", "ORC", "SEQ", "RCF", "PARE"])
def test_hive_text_that_starts_like_a_binary_format_is_text(tmp_path, first):
    (tmp_path / "000000_0").write_text(f"{first}\x011\n" * 3)
    assert column(tmp_path, "column_0") == [first] * 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("part", b"SEQ\x06\x19org.apache.hadoop.io.Text", "SequenceFile"),
        ("part", b"RCF\x01\x00\x00\x00\x00\x01", "RCFile"),
        ("part", b"\x89LZO\x00\r\n\x1a\n", "LZO"),
        ("part.lzo_deflate", b"\x00\x00\x00\x04\x00\x00\x00\x08\x15a,b\n\x11\x00\x00", "LZO"),
        ("part", b"PARE\x80\x00\x00\x00", "encrypted Parquet"),
        ("part", bytes(4096), "neither text"),
        ("day=1/delta_0000002_0000002_0000/000000_0", TEXT, "ACID"),
        ("base_0000005_v0000012/000000_0", TEXT, "ACID"),
        (".hoodie/hoodie.properties", b"hoodie.table.name=t", "Hudi"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, name, content, message):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(content)
    (tmp_path / "day=1").mkdir(exist_ok=True)
    (tmp_path / "day=1" / "plain.csv").write_bytes(TEXT)
    for path in (tmp_path, tmp_path / "*"):
        with pytest.raises(HeadframeError, match=message):
            column(path)
