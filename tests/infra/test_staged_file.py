from unittest.mock import patch

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.infra import staged_file
from headframe.infra.storage import locate

ROWS = pa.record_batch(
    {
        "x": [float(row) if row % 7 else None for row in range(100)],
        "word": pa.array([f"w{row % 5}" for row in range(100)]).dictionary_encode(),
        "items": pa.array([["a", "b"][: row % 3] for row in range(100)], pa.list_(pa.dictionary("int32", "string"))),
    }
)


@given(
    cuts=st.sets(st.integers(1, 99)),
    ends=st.sets(st.integers(0, 100), min_size=2, max_size=2),
    columns=st.sampled_from([None, ["items", "x"], ["word"]]),
    mapped=st.booleans(),
    wide=st.sampled_from([3, 4]),
)
def test_any_run_of_rows_comes_back(tmp_path_factory, cuts, ends, columns, mapped, wide):
    file, (start, stop) = locate(tmp_path_factory.mktemp("staged")) / "rows", sorted(ends)
    with patch.multiple(staged_file, LocalLocation=type(file) if mapped else type(None), WIDE=wide):
        assert staged_file.write(file, ROWS, [0, *sorted(cuts), 100]) == file.stat().size
    found = staged_file.read(file, start, stop - start, columns)
    assert found.to_pylist() == ROWS[start:stop].select(columns or ROWS.schema.names).to_pylist()


@pytest.mark.hadoop
def test_on_hdfs_it_takes_two_requests(hadoop_store, monkeypatch):
    monkeypatch.setattr(staged_file, "HEAD_BYTES", 2000)
    file = locate(hadoop_store) / "rows"
    staged_file.write(file, ROWS, range(0, 101, 10))
    with patch.object(file.client, "call", wraps=file.client.call) as requests:
        found = staged_file.read(file, 55, 27, ["x"])
    assert (found.to_pylist(), requests.call_count) == (ROWS[55:82].select(["x"]).to_pylist(), 2)
