import subprocess
import sys

JUDGE_IN_A_FRESH_PROCESS = """
import sys

import pandas as pd

from headframe.infra.imports import own_process
from headframe.schemas.expectations import Expectation
from headframe.steps.validate import gx

own_process.set()
connections = []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and connections.append(event))
rule = Expectation(type="expect_column_values_to_not_be_null", kwargs={"column": "x"})
[outcome] = gx.judge(pd.DataFrame({"x": [1, None]}), [rule])
print(outcome.success, connections, sorted({"altair", "pyspark", "scipy.stats", "sqlalchemy"} & set(sys.modules)))

import scipy.stats
import sqlalchemy

print(scipy.stats.norm.cdf(0), sqlalchemy.text("select 1"))
"""


def test_in_our_own_process_gx_is_silent_offline_and_lean_and_leaves_the_libraries_usable(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", JUDGE_IN_A_FRESH_PROCESS], capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.stdout, done.stderr) == ("False [] []\n0.5 select 1\n", "")
    assert list(tmp_path.iterdir()) == []
