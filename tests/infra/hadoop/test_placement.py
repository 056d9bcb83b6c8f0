import json
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.infra.hadoop.placement import group_tasks, place_of
from headframe.ingest import files
from headframe.ingest.table import open_table
from headframe.schemas.source import Source
from tests.hadoop_fixtures import require_hadoop
from tests.infra.hadoop.two_hosts import FIRST, SECOND
from tests.support import ROOT, require


@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1), st.integers(1, 5))
def test_a_container_holds_tasks_of_one_node_and_every_task_is_in_one(datanodes, most):
    groups = group_tasks(datanodes, most)
    assert sorted(number for group in groups for number in group.tasks) == list(range(len(datanodes)))
    for datanode, numbers in groups:
        assert len(numbers) <= most and {datanodes[number] for number in numbers} == {datanode}


def test_the_place_of_a_parquet_part_is_in_its_own_row_group(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SMALLEST_PART", 1000)
    path = tmp_path / "squeezed.parquet"
    pq.write_table(pa.table({"x": range(40_000)}), path, row_group_size=10_000, use_dictionary=False)
    groups = [pq.read_metadata(path).row_group(index).column(0) for index in range(4)]
    table = open_table(files.find_files(str(path)), Source(path=""))
    for part, group in zip(table.parts(table.spec), groups, strict=True):
        assert 0 < place_of((0, part)).offset - group.data_page_offset < group.total_compressed_size


@pytest.mark.hadoop
@pytest.mark.long
def test_each_task_runs_on_the_host_that_holds_its_data(tmp_path):
    require_hadoop()
    isolated = ["unshare", "--map-root-user", "--net"]
    can_isolate = all(map(shutil.which, ("ip", "unshare"))) and not subprocess.run([*isolated, "true"]).returncode
    require(can_isolate, "needs Linux's network namespaces, and `ip`")
    command = [*isolated, sys.executable, "-m", "tests.infra.hadoop.two_hosts", tmp_path / "cluster"]
    holders, runners = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
    assert holders == [FIRST, SECOND, SECOND] * 4
    assert runners == holders
