"""Files that Spark, Hive and Hadoop write, against what Spark reads from them."""

import os
import shutil
import subprocess
from datetime import datetime
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import headframe
from headframe.infra import parquet
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from tests.ingest.formats.reading import column, comparable, rows, upload
from tests.support import require, train

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

SPARK = Path(__file__).with_name("spark")
FILES = [
    *(f"files/orc-{each}" for each in ("none", "zlib", "snappy", "zstd", "lz4", "lzo")),
    *(f"files/avro-{each}" for each in ("uncompressed", "deflate", "snappy", "bzip2", "xz", "zstandard")),
    *("files/orc-partitioned", "hive/orc", "hive/avro"),
]
TABLES = [
    *(f"{kind}/{each}" for kind in ("delta", "iceberg") for each in ("overwritten", "vectors", "typed_partitions")),
    *(f"delta/{each}" for each in ("names", "ids", "widened", "cloned")),
    *(f"iceberg/{each}" for each in ("positions", "equality", "imported", "rolled_back")),
    *(f"iceberg/{each}" for each in ("dropped_partition", "odd_names", "defaults")),
    *(f"iceberg/evolved_{each}" for each in ("parquet", "orc", "avro")),
]


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """The folder that WriteTables.java fills. HEADFRAME_TEST_TABLES names one to keep between runs."""
    folder = Path(os.environ.get("HEADFRAME_TEST_TABLES") or tmp_path_factory.mktemp("spark")).resolve()
    if not (folder / "done").exists():
        require(shutil.which("java") and shutil.which("mvn"), "Spark needs Java and Maven")
        folder.mkdir(parents=True, exist_ok=True)
        fetch = ["dependency:build-classpath", f"-Dmdep.outputFile={folder}/jars"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", SPARK, *fetch], check=True)
        java = ["java", f"@{SPARK}/java.args", "--class-path", (folder / "jars").read_text()]
        environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
        subprocess.run([*java, SPARK / "WriteTables.java", folder], cwd=folder, env=environment, check=True)
        (folder / "done").touch()
    return folder


def expected(path):
    return pq.read_table(f"{path}.expected").to_pylist()


@pytest.mark.parametrize("name", FILES + TABLES)
def test_rows_are_those_that_spark_reads(written, name, small_parts):
    assert comparable(rows(written / name)) == comparable(expected(written / name))


@pytest.mark.parametrize(
    ("name", "below", "key", "value"),
    [
        ("delta/names", "area=eu", "area", "eu"),
        ("delta/vectors", "region=a b%2Fc%3D%25", "region", "a b/c=%"),
        ("delta/vectors", "region=__HIVE_DEFAULT_PARTITION__/*", "region", None),
        ("delta/typed_partitions", "flag=true", "flag", True),
        ("iceberg/positions", "data/region=a+b%2Fc%3D%25", "region", "a b/c=%"),
        ("iceberg/positions", "data/region=null", "region", None),
        ("iceberg/odd_names", "data/a b=eu", "a b", "eu"),
        ("iceberg/imported", "data/region=us", "region", "us"),
        ("iceberg/typed_partitions", "data/flag=true", "flag", True),
    ],
)
def test_partitions(written, name, below, key, value):
    wanted = [row for row in expected(written / name) if row[key] == value]
    assert comparable(rows(written / name / below)) == comparable(wanted)


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_each_folder_of_a_typed_partition_gives_its_row(written, kind):
    table = written / kind / "typed_partitions"
    folders = {file.parent for file in table.glob("**/flag=*/**/*.parquet")}
    assert sorted(column(folder) for folder in folders) == [[0], [1], [2], [3]]


@pytest.mark.parametrize(
    ("path", "key"),
    [("evolved_parquet/data/*/id_bucket_2=0", "id_bucket_2"), ("dropped_partition/data/region=eu", "region")],
)
def test_a_partition_that_only_some_files_have_is_refused(written, path, key):
    with pytest.raises(HeadframeError, match=f"Only some files .* '{key}'"):
        rows(written / "iceberg" / path)


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_table_with_variants_is_refused(written, kind):
    with pytest.raises(HeadframeError, match=r"\(.*variant"):
        rows(written / kind / "variant")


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
def test_a_table_that_has_lost_a_file_is_refused(written, tmp_path, name, lost):
    shutil.copytree(written / name, tmp_path / "table", ignore=shutil.ignore_patterns(lost))
    with pytest.raises(HeadframeError, match=lost.lstrip("*")):
        rows(tmp_path)


def test_orc_keeps_the_clock_time_of_its_writer(written):
    assert rows(written / "files/new-york") == [{"near": datetime(2026, 7, 1, 10), "far": datetime(9999, 12, 31)}]


@pytest.mark.parametrize("codec", ["deflate", "snappy", "lz4", "gz", "bz2"])
def test_hadoop_codecs(written, codec):
    assert rows(written / f"text/{{empty,lines,whole}}.{codec}") == rows(written / "text/rows.txt") * 2


def test_hive_text_with_escapes_nulls_and_arrays(written):
    r"""The text \N is missing even where Hive has escaped it."""
    wanted = [
        [str(row["id"]), row["region"], None if row["note"] == r"\N" else row["note"], "\x02".join(row["items"])]
        for row in expected(written / "hive/text")
    ]
    assert [list(row.values()) for row in rows(written / "hive/text")] == wanted


@pytest.mark.parametrize("name", ["RCFile", "SequenceFile"])
def test_hives_older_formats_are_refused_by_name(written, name):
    with pytest.raises(HeadframeError, match=name):
        rows(written / "hive" / name.lower())


@pytest.mark.parametrize("name", ["delta/widened", "iceberg/evolved_avro", "iceberg/evolved_orc"])
def test_scoring_writes_a_table_as_it_came(written, tmp_path, name):
    train(tmp_path, "chi", written / name, source={"target": "flag", "features": ["region", "n"]})
    headframe.score("job", written / name, tmp_path / "scores", store=tmp_path / "store")
    scores, wanted = parquet.read_table(locate(tmp_path / "scores")), expected(written / name)
    assert comparable(scores.select(list(wanted[0])).to_pylist()) == comparable(wanted)


@pytest.mark.hadoop
def test_tasks_on_hadoop_leave_out_deleted_rows(written, tmp_path, hadoop_store):
    names = ["delta/vectors", "iceberg/vectors", "iceberg/positions"]
    lake, scored = locate(hadoop_store) / "lake", locate(hadoop_store) / "scores"
    for name in names:
        upload(written / name, lake / name)
    source = {"target": "flag", "features": ["region", "n"]}
    train(tmp_path, "chi", str(lake), store=hadoop_store, source=source)
    headframe.score("job", str(lake), str(scored), store=hadoop_store, engine="hadoop")
    wanted = [row for name in names for row in expected(written / name)]
    assert comparable(parquet.read_table(scored).select(list(wanted[0])).to_pylist()) == comparable(wanted)
