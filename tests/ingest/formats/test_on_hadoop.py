import pyarrow as pa
import pyarrow.orc
import pytest

import headframe
from headframe.infra import parquet
from headframe.infra.storage import locate
from tests.ingest.formats.reading import hadoop_blocks, rows, write_avro
from tests.ingest.formats.test_real_writers import comparable, expected
from tests.support import public, train


def upload(folder, target):
    for file in folder.rglob("*"):
        if file.is_file() and file.suffix != ".crc":
            (target / str(file.relative_to(folder))).write_bytes(file.read_bytes())


@pytest.mark.hadoop
def test_tasks_train_on_and_score_every_format(tmp_path, hadoop_store):
    lake, tables = locate(hadoop_store) / "lake", ["delta/vectors", "iceberg/vectors"]
    for name in tables:
        upload(public(f"formats/{name}"), lake / "tables" / name)
    upload(public("formats/delta/widened"), lake / "checkpointed")
    assert comparable(rows(lake / "checkpointed")) == comparable(expected("delta/widened"))

    source = {"target": "flag", "features": ["region", "n"]}
    result = train(tmp_path, "chi", f"{lake}/tables", store=hadoop_store, engine="hadoop", source=source)
    assert result.metrics["accuracy"] == 1

    new = pa.table({"region": ["eu", "us"] * 5, "n": range(10)})
    pyarrow.orc.write_table(new, tmp_path / "a.orc")
    write_avro(tmp_path / "b.avro", {"region": "string", "n": "long"}, new.to_pylist(), codec="snappy")
    text = "region,n\n" + "".join(f"{row['region']},{row['n']}\n" for row in new.to_pylist())
    (tmp_path / "c.snappy").write_bytes(hadoop_blocks(text.encode(), "snappy"))
    upload(tmp_path, lake / "tables/files")
    headframe.score("job", f"{lake}/tables", f"{lake}/scores", store=hadoop_store, engine="hadoop")

    scores = parquet.read_table(lake / "scores").to_pylist()
    current = [row for name in tables for row in expected(name)]
    assert sorted(row["id"] for row in scores if row["id"] is not None) == sorted(row["id"] for row in current)
    assert [row["prediction"] for row in scores if row["id"] is None] == [True, False] * 15
    assert max(row["ts"] for row in scores if row["ts"]).year == 9999
