import zlib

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
from tests.ingest.formats.test_real_writers import comparable, expected
from tests.support import public, published, train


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


@pytest.mark.parametrize("name", ["delta/nested", "delta/widened", "iceberg/nested_avro", "iceberg/nested_orc"])
def test_scoring_writes_a_table_as_it_came(tmp_path, name):
    path = public(f"formats/{name}")
    train(tmp_path, "chi", path, source={"target": "flag", "features": ["region", "n"]})
    headframe.score("job", path, tmp_path / "scores", store=tmp_path / "store")
    scores, wanted = parquet.read_table(locate(tmp_path / "scores")), expected(name)
    assert scores["prediction"] == scores["flag"]
    assert comparable(scores.select(list(wanted[0])).to_pylist()) == comparable(wanted)
