import zlib
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.orc
import pytest
from deltalake import DeltaTable, write_deltalake

import headframe
from headframe.infra import parquet
from headframe.infra.storage import locate
from headframe.steps.stage import step
from tests.ingest.formats.reading import hadoop_blocks, write_avro, write_iceberg
from tests.support import published, train


def sales():
    random = np.random.default_rng(0)
    price, shop = random.integers(1, 999, 400) / 10, random.choice(["007", "042", "100"], 400)
    gaps = random.random(400) < 0.1
    bought = (price < 40) ^ (shop == "007")
    return pa.table({"price": pa.array(price, pa.float32(), gaps), "shop": shop, "bought": bought})


def test_every_format_gives_the_model_that_csv_gives(tmp_path):
    data = sales()
    pyarrow.csv.write_csv(data, tmp_path / "csv")
    pyarrow.orc.write_table(data, tmp_path / "orc")
    write_avro(tmp_path / "avro", {"price": ["null", "float"], "shop": "string", "bought": "boolean"}, data.to_pylist())
    write_deltalake(tmp_path / "delta", data.slice(9))
    write_deltalake(tmp_path / "delta", data, mode="overwrite")
    write_iceberg(tmp_path / "iceberg", data.slice(9)).overwrite(data)
    (tmp_path / "deflate").write_bytes(zlib.compress((tmp_path / "csv").read_bytes()))
    (tmp_path / "lz4").write_bytes(hadoop_blocks((tmp_path / "csv").read_bytes(), "lz4"))
    first, *others = (
        published(train(tmp_path / f"of-{name}", "chi", tmp_path / name, source={"target": "bought"}), "model/rules")
        for name in ("csv", "orc", "avro", "delta", "iceberg", "deflate", "lz4")
    )
    assert len(first) > 1
    assert others == [first] * 6


def test_a_table_is_staged_again_only_after_a_commit(tmp_path, monkeypatch):
    keys, staging_key = [], step.staging_key
    monkeypatch.setattr(step, "staging_key", lambda *facts: keys.append(staging_key(*facts)) or keys[-1])
    write_deltalake(table := tmp_path / "sales", sales())
    for change in (
        lambda: None,
        lambda: (table / "notes.txt").write_text("a"),
        lambda: DeltaTable(table).delete("price < 2"),
    ):
        change()
        train(tmp_path, "chi", table, source={"target": "bought"})
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize("write", [write_deltalake, write_iceberg])
def test_scoring_writes_a_nested_table_as_it_came(tmp_path, write):
    nested = {
        "items": pa.array([["tea", None], [], None, ["007"]] * 100),
        "counts": pa.array([{"a": 1}, None] * 200, pa.map_(pa.string(), pa.int64())),
        "place": pa.array([{"town": "Ely", "stops": [{"x": 0.5}]}, None] * 200),
        "cost": pa.array([Decimal("1.50"), None] * 200, pa.decimal128(20, 2)),
        "until": pa.array([datetime(9999, 12, 31, tzinfo=UTC), None] * 200),
    }
    data = pa.table(dict(zip(sales().column_names, sales().columns, strict=True)) | nested)
    write(table := tmp_path / "sales", data)
    train(tmp_path, "chi", table, source={"target": "bought", "features": ["price", "shop"]})
    headframe.score("job", table, tmp_path / "scores", store=tmp_path / "store")
    scores = parquet.read_table(locate(tmp_path / "scores"))
    assert scores.select(data.column_names).to_pylist() == data.to_pylist()
