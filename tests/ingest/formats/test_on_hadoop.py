import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.orc
import pytest
from deltalake import DeltaTable, WriterProperties, write_deltalake

import headframe
from headframe.infra import parquet
from headframe.infra.storage import locate
from tests.ingest.formats.reading import hadoop_blocks, parts, upload, write_avro, write_iceberg
from tests.support import ALL_ON_CLUSTER, train

ROWS = 2000


def shipments(number):
    """The target follows from the region. The notes are random, so that no codec makes a file too small to split."""
    ids, random = np.arange(ROWS) + number * ROWS, np.random.default_rng(number)
    notes = [random.bytes(20).hex() for _ in ids]
    return pa.table({"id": ids, "region": np.where(ids % 2, "us", "eu"), "late": ids % 2 == 0, "note": notes})


def write_every_format(folder):
    """Returns the ids of the current rows."""
    folder.mkdir()
    pyarrow.orc.write_table(shipments(0), folder / "orc", stripe_size=1024, batch_size=ROWS // 4)
    fields = {"id": "long", "region": "string", "late": "boolean", "note": "string"}
    write_avro(folder / "avro", fields, shipments(1).to_pylist(), codec="snappy")
    pyarrow.csv.write_csv(shipments(2), folder / "snappy")
    (folder / "snappy").write_bytes(hadoop_blocks((folder / "snappy").read_bytes(), "snappy"))

    groups = WriterProperties(max_row_group_size=ROWS // 4)
    write_deltalake(folder / "delta", shipments(9))
    write_deltalake(folder / "delta", shipments(3), mode="overwrite", writer_properties=groups)
    DeltaTable(folder / "delta").create_checkpoint()
    DeltaTable(folder / "delta").delete(f"id = {3 * ROWS}", writer_properties=groups)

    iceberg = write_iceberg(folder / "iceberg", shipments(9))
    iceberg.transaction().set_properties({"write.parquet.row-group-limit": str(ROWS // 4)}).commit_transaction()
    iceberg.overwrite(shipments(4))
    return [each for each in range(5 * ROWS) if each != 3 * ROWS]


@pytest.mark.hadoop
@pytest.mark.long
def test_tasks_train_on_and_score_every_format(tmp_path, hadoop_store, monkeypatch):
    monkeypatch.setattr("headframe.ingest.files.SMALLEST_PART", 20_000)
    lake, scored = locate(hadoop_store) / "lake", locate(hadoop_store) / "scores"
    current = write_every_format(tmp_path / "lake")
    upload(tmp_path / "lake", lake)
    assert [name for name in ("orc", "avro", "delta", "iceberg") if len(parts(lake / name)) < 2] == []

    source = {"target": "late", "features": ["region"]}
    result = train(
        tmp_path, "chi", str(lake), store=hadoop_store, engine="hadoop", source=source, hadoop=ALL_ON_CLUSTER
    )
    assert result.metrics["accuracy"] == 1

    headframe.score("job", str(lake), str(scored), store=hadoop_store, engine="hadoop")
    scores = parquet.read_table(scored).to_pylist()
    assert sorted((int(row["id"]), row["prediction"]) for row in scores) == [(each, each % 2 == 0) for each in current]
    written = [each for each in scored.children() if each.location.name.endswith(".parquet")]
    assert len(written) > 10, "five input files, divided among more tasks"
