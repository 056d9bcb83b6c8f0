"""In a user's program, Headframe leaves the process as it found it."""

import subprocess
import sys
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from headframe.infra.threads import one_blas_thread
from tests.support import ROOT

PROGRAM = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# These set up their own warnings and loggers when they are first imported.
import hdfs, mrjob.job, pandas, scipy.stats, threadpoolctl

from examples import pumps
from tests import process_state

folder, rows = Path(sys.argv[1]), pumps.readings(500)
threadpoolctl.threadpool_limits(3, "blas")
before = process_state.snapshot()

import headframe
import headframe.infra.hadoop.engine
from tests.support import train

unique = {"type": "expect_column_values_to_be_unique", "column": "rpm", "severity": "warning"}
train(folder, "curve", rows, source={"target": "kilowatts"}, params={"family": "linear"}, splits=4, expect=[unique])
headframe.score("job", folder / "data.parquet", folder / "scores", store=folder / "store")
with ThreadPoolExecutor(4) as pool:
    list(pool.map(headframe.load("job", store=folder / "store").predict, [pumps.readings(140_000)] * 8))
changes = process_state.changes(before)
assert not changes, changes

import great_expectations as gx
import mrjob.bin
import pyspark.sql
from great_expectations.compatibility import pyspark as spark_backend

assert mrjob.bin.pyspark is pyspark and spark_backend.DataFrame is pyspark.sql.DataFrame
try:
    gx.data_context.project_manager.get_current_project()
    sys.exit("a context was left current")
except gx.exceptions.DataContextRequiredError:
    context = gx.get_context(mode="ephemeral")

import sqlite3

rows.to_pandas().to_sql("pumps", sqlite3.connect(folder / "pumps.db"))
database = context.data_sources.add_sqlite("db", connection_string=f"sqlite:///{folder}/pumps.db")
batch = database.add_table_asset("pumps", "pumps").add_batch_definition_whole_table("all").get_batch()
print(batch.validate(gx.expectations.ExpectTableRowCountToEqual(value=500)).success)

train(folder, "curve", rows.slice(1), source={"target": "kilowatts"}, params={"family": "linear"})
assert gx.data_context.project_manager.get_current_project() is context
"""

SPARK = """
session = pyspark.sql.SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
frame = session.config("spark.driver.host", "127.0.0.1").getOrCreate().read.parquet(str(folder / "data.parquet"))
asset = context.data_sources.add_spark("spark").add_dataframe_asset("pumps")
batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
print(batch.validate(gx.expectations.ExpectTableRowCountToEqual(value=499)).success)
"""


def output_of(program, *arguments):
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_training_scoring_and_predicting_change_nothing_and_gx_keeps_its_backends(tmp_path):
    assert output_of(PROGRAM, tmp_path) == ["True"]


@pytest.mark.long
def test_gx_validates_a_spark_frame_after_a_run(tmp_path):
    assert output_of(PROGRAM + SPARK, tmp_path) == ["True", "True"]


def test_blas_is_restored_by_the_last_thread_to_finish_though_it_began_second():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    began, first_ended, seen = threading.Event(), threading.Event(), []

    def second():
        with one_blas_thread():
            began.set()
            first_ended.wait()
            seen.append(threads())

    original = threadpool_limits(3, "blas")
    with one_blas_thread():
        (thread := threading.Thread(target=second)).start()
        began.wait()
    first_ended.set()
    thread.join()
    with original:
        assert (seen, threads()) == ([{1}], {3})
