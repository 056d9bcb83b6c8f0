"""Real engines to run exported SQL in. Each is given Parquet files and a query, and returns an Arrow table."""

import importlib.util
import os
import shutil

import duckdb
import pyarrow as pa
import pytest

from tests.support import require


class DuckDb:
    dialects = ("duckdb",)

    def __init__(self):
        self._connection = duckdb.connect(config={"threads": 2})
        self._connection.execute("SET TimeZone = 'UTC'")

    def view(self, name, file):
        self._connection.read_parquet(str(file)).create_view(name)

    def run(self, sql):
        return pa.table(found) if (found := self._connection.sql(sql)) is not None else None


class Spark:
    """Hive's dialect is run here too, with Hive's metastore and Parquet tables, but not by Hive."""

    dialects = ("spark", "hive")

    def __init__(self, session):
        self._session = session

    def view(self, name, file):
        self._session.read.parquet(str(file)).coalesce(1).createOrReplaceTempView(f"`{name}`")

    def run(self, sql):
        # Hive gives null for a value that it cannot cast, and its dialect relies on that.
        self._session.conf.set("spark.sql.ansi.enabled", str("TRY_CAST" in sql).lower())
        return self._session.sql(sql).toArrow()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    require(importlib.util.find_spec("pyspark") and shutil.which("java"), "needs pyspark and Java")
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -Dderby.system.home={folder}",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.catalogImplementation": "hive",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.hadoop.hive.exec.scratchdir": str(folder / "scratch"),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "SPARK_LOCAL_IP", "127.0.0.1")
        session = SparkSession.builder.config(map=settings).getOrCreate()
    yield Spark(session)
    process = session.sparkContext._gateway.proc
    session.stop()
    process.kill()
    process.wait()


@pytest.fixture(params=["duckdb", pytest.param("spark", marks=[pytest.mark.long, pytest.mark.xdist_group("spark")])])
def engine(request):
    return DuckDb() if request.param == "duckdb" else request.getfixturevalue("spark")
