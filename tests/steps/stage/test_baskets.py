import pyarrow as pa
import pytest

from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from headframe.steps.stage import columns
from tests.mr_tasks.apriori.oracle import itemsets_of, run_apriori, steps
from tests.support import ALL_ON_CLUSTER, public, published

SINGLES = {"min_count": 1, "max_length": 1}
ORDERS = {"basket": "order", "item": "sku"}


def stage(folder, text, **source):
    (folder / "baskets.csv").write_text(text)
    return run_apriori(folder, folder / "baskets.csv", SINGLES, source=source)


def counts(result):
    return {item: count for (item,), count in itemsets_of(result).items()}


def notes(result):
    return " ".join(steps(result)["stage"]["notes"])


@pytest.mark.parametrize(
    ("name", "source", "rows", "items"),
    [
        ("T10I4D100K.dat.gz", {}, 100_000, 870),
        ("retail.dat.gz", {}, 88_162, 16_470),
        ("mushroom.dat", {}, 8_124, 119),
        ("chess.dat", {}, 3_196, 75),
        ("BMS1_itemset_mining.txt", {}, 59_602, 497),
        ("groceries.csv", {}, 9_835, 169),
        ("BreadBasket_DMS.csv", {"basket": "Transaction", "item": "Item"}, 9_531, 95),
        ("BreadBasket_DMS.csv", {"basket": "Transaction", "item": "Item", "missing": ["NONE"]}, 9_465, 94),
    ],
)
def test_public_files_stage_as_they_are(tmp_path, name, source, rows, items):
    result = run_apriori(tmp_path, public(f"baskets/{name}"), SINGLES, source=source)
    assert (result.metrics["baskets"], result.metrics["itemsets"]) == (rows, items)


def test_an_empty_list_is_a_basket_and_a_repeat_counts_once(tmp_path):
    result = run_apriori(tmp_path, pa.table({"items": [["tea", " tea", None], [], None]}), SINGLES)
    assert (result.metrics["baskets"], counts(result)) == (3, {"tea": 1})


def test_codes_in_an_item_column_stay_text(tmp_path):
    result = stage(tmp_path, "order,sku\n1,007\n01,7\n1,7\n1,7\n", **ORDERS)
    assert (result.metrics["baskets"], counts(result)) == (2, {"007": 1, "7": 2})


def test_a_row_without_a_basket_is_rejected_with_its_line(tmp_path):
    text = "order,sku\n1,tea\n,jam\n2,tea\n"
    with pytest.raises(HeadframeError, match="line 3, column 'order': is missing, so the row is in no basket"):
        stage(tmp_path, text, **ORDERS)
    result = stage(tmp_path, text, **ORDERS, max_rejected=1)
    assert (counts(result), published(result, "rejected")["line"].to_pylist()) == ({"tea": 2}, [3])


def test_the_run_tells_of_a_skipped_title_and_of_lookalike_items(tmp_path):
    result = stage(tmp_path, "# March\ntea,jam\nTEA,jam\n")
    assert counts(result) == {"jam": 2, "tea": 1, "TEA": 1}
    assert "are a title or header" in notes(result)
    assert "such as 'TEA' and 'tea'" in notes(result)


@pytest.mark.parametrize(
    ("text", "source", "message"),
    [
        ("\n\n", {}, "holds no rows"),
        ("order,sku\n", ORDERS, "holds no rows"),
        ("tea,jam\n", {"target": 0}, "source.target is for tables"),
        ("tea,jam\n", {"ignore": [0]}, "list them in source.missing"),
        ("order,sku\n1,tea\n", {"basket": "order", "item": "skew"}, "has no column 'skew'"),
        ("a,b\na,c\nd,e\n", {}, "over 4 distinct items, the limit"),
    ],
)
def test_refusals(tmp_path, monkeypatch, text, source, message):
    monkeypatch.setattr(columns, "MAX_ITEMS", 4)
    with pytest.raises(HeadframeError, match=message):
        stage(tmp_path, text, **source)


@pytest.mark.hadoop
@pytest.mark.long
def test_rows_on_hdfs_become_baskets_in_cluster_jobs(tmp_path, hadoop_store):
    folder = locate(hadoop_store) / "orders"
    (folder / "1.csv").write_bytes(b"order,sku\n1,tea\n2,tea\n")
    (folder / "2.csv").write_bytes(b"order,sku\n1,jam\n3,007\n")
    result = run_apriori(
        tmp_path, folder.uri, SINGLES, source=ORDERS, store=hadoop_store, engine="hadoop", hadoop=ALL_ON_CLUSTER
    )
    assert (result.metrics["baskets"], counts(result)) == (3, {"tea": 2, "jam": 1, "007": 1})
    assert [job["id"] is not None for job in steps(result)["stage"]["jobs"]] == [True] * 4
