"""docs/outputs.md, held against a real store."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headframe.infra.storage import locate
from headframe.registry import Registry
from tests.registry.small_store import write_store
from tests.support import ROOT, require

PAGE = (ROOT / "docs" / "outputs.md").read_text()
CHAMPION_SQL, HISTORY_SQL = re.findall(r"```sql\n(.*?)```", PAGE, re.S)
LABELS = PAGE.partition("### Item labels")[2].partition("\n## ")[0]
PANDAS, SPARK = re.findall(r"```python\n(.*?)```", PAGE, re.S)


@pytest.fixture(scope="module")
def small_store(tmp_path_factory):
    return write_store(tmp_path_factory.mktemp("outputs"))


@pytest.fixture
def expected(small_store, monkeypatch):
    monkeypatch.chdir(small_store.parent)
    champion = Registry(locate(small_store / "pumps")).champion()
    assert champion.model.curve.family == "power"
    return [[row["term"], row["estimate"], champion.name] for row in champion.table("model/coefficients").to_pylist()]


def documented(table, algorithm):
    """Column name to type."""
    [section] = [
        body
        for name, algorithms, body in re.findall(r"^### `(.+?)`(.*?)\n(.*?)(?=^#)", PAGE, re.S | re.M)
        if name == table and (not algorithms or algorithm in algorithms)
    ]
    rows = re.findall(r"^\| (`.+?`) \| (.+?) \|", section, re.M)
    return {name.strip("`"): kind for names, kind in rows for name in names.split(", ")}


def in_words(kind):
    return f"list of {in_words(kind.value_type)}" if pa.types.is_list(kind) else re.match(r"\w+", str(kind))[0]


def tables_of(home):
    """The champion's algorithm, and the job's and the champion's tables by name."""
    version = Registry(locate(home)).champion()
    folder = home / "versions" / version.name
    tables = {str(file.parent.relative_to(folder)): file.parent for file in folder.rglob("*.parquet")}
    return version.manifest["job"]["algorithm"], tables | {
        name: home / name for name in ("history", "runs", "champion.parquet")
    }


def test_every_table_has_the_documented_columns(small_store):
    for home in small_store.iterdir():
        algorithm, tables = tables_of(home)
        for name, path in tables.items():
            found = {field.name: in_words(field.type) for field in pq.read_table(path).schema}
            described = {"version": "string"} | documented(name.removeprefix("tested_"), algorithm)
            if home.name == "labelled":
                row = re.search(rf"^\| `{name.removeprefix('model/')}` (.*)", LABELS, re.M)
                described |= {column: found[column] for column in re.findall(r"`(\w+)`", row[1] if row else "")}
            # Some columns are of one kind of classifier alone.
            is_partial = "model/classes" in name or home.name == "wear"
            assert found.items() <= described.items() if is_partial else found == described, name
            assert "version" in found


def test_every_key_of_the_manifest_is_documented(small_store):
    rows = re.findall(r"^\| (`.+?`) \|", PAGE.partition("## The manifest")[2], re.M)
    assert set(re.findall(r"\w+", " ".join(rows))) == set(Registry(locate(small_store / "chi")).champion().manifest)


def test_duckdb(expected):
    with duckdb.connect() as connection:
        assert list(map(list, connection.execute(CHAMPION_SQL).fetchall())) == expected
        assert [action for _, action, _ in connection.execute(HISTORY_SQL).fetchall()] == [
            "promoted",
            "promoted",
            "refused",
        ]


def test_pandas(expected):
    exec(PANDAS, names := {})
    assert names["coefficients"][["term", "estimate", "version"]].values.tolist() == expected


def after_the_spark_example(expression):
    """The value of an expression, in a process that has run the page's example."""
    require(importlib.util.find_spec("pyspark") and shutil.which("java"), "needs pyspark and Java")
    options = "--master local[1] --conf spark.ui.enabled=false --driver-java-options -XX:TieredStopAtLevel=1"
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_SUBMIT_ARGS": f"{options} pyspark-shell"}
    program = f"{SPARK}import json\nprint(json.dumps({expression}))"
    spark = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert spark.returncode == 0, spark.stderr[-3000:]
    return json.loads(spark.stdout.splitlines()[-1])


@pytest.mark.long
def test_spark(expected):
    assert after_the_spark_example('coefficients.select("term", "estimate", "version").collect()') == expected


@pytest.mark.long
@pytest.mark.usefixtures("expected")
def test_spark_reads_every_table(small_store):
    paths = [str(path) for home in small_store.iterdir() for path in tables_of(home)[1].values()]
    rows = after_the_spark_example(f"[len(spark.read.parquet(path).collect()) for path in {paths!r}]")
    assert rows == [pq.read_table(path).num_rows for path in paths]
