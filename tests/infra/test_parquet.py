import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from headframe.infra import parquet


def test_only_noise_is_written_uncompressed(tmp_path):
    noise = np.random.default_rng(0).normal(size=5000)
    rows = pa.record_batch({"noise": noise, "few": noise.round(), "steps": np.arange(5000.0), "items": [["a"]] * 5000})
    with (tmp_path / "rows").open("wb") as file, parquet.writer_for(file, rows) as writer:
        writer.write_batch(rows)
    leaves = map(pq.read_metadata(tmp_path / "rows").row_group(0).column, range(4))
    assert [(leaf.compression, leaf.has_dictionary_page) for leaf in leaves] == [
        ("UNCOMPRESSED", False),
        ("SNAPPY", True),
        ("SNAPPY", False),
        ("SNAPPY", True),
    ]
    assert pq.read_table(tmp_path / "rows").to_pydict() == rows.to_pydict()


def test_only_flat_columns_get_statistics():
    rows, sink = pa.record_batch({"x": [1, 2], "items": [["a"], ["b"]]}), pa.BufferOutputStream()
    with parquet.writer_for(sink, rows) as writer:
        writer.write_batch(rows)
    group = pq.read_metadata(pa.BufferReader(sink.getvalue())).row_group(0)
    assert [group.column(index).is_stats_set for index in range(2)] == [True, False]
