"""A value means one thing, wherever it stands and whatever carries it."""

import csv
import gzip
import io
import json
import os
import time
from datetime import date, datetime
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import headframe
from headframe import HeadframeError
from headframe.core.hashing import hash_rows
from headframe.schemas.source import Source
from headframe.starter.guess import guess_job
from tests.ingest.formats.reading import as_avro, as_orc, hadoop_blocks
from tests.steps.stage.staged import staged
from tests.support import train

APRIORI = {"algorithm": "apriori", "params": {"min_support": 0.5}}
UNGUARDED = {"drift.accept": True}


def text(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, lineterminator="\n", **dialect).writerows(rows)
    return file.getvalue()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pa.Table):
        pq.write_table(content, path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def trained(folder, data, **source):
    path = data if hasattr(data, "exists") else put(folder / "train", data)
    train(folder, "chi", path, source={"target": "y", **source}, promote={"mode": "always"})


def scored(folder, data):
    path = data if hasattr(data, "exists") else put(folder / "new", data)
    result = headframe.score("job", path, folder / "out", store=folder / "store", overwrite=True, overrides=UNGUARDED)
    return pq.read_table(folder / "out"), result


def rows_of(table):
    return [table.column_names, *zip(*table.to_pydict().values(), strict=True)]


def narrow(table):
    types = {"size": pa.float32(), "count": pa.int16(), "shop": pa.dictionary(pa.int8(), pa.string())}
    return table.cast(pa.schema((field.name, types.get(field.name, field.type)) for field in table.schema))


FORMS = {
    "csv": lambda table: text(rows_of(table)),
    "pandas": lambda table: table.to_pandas().to_csv(index=False),
    "european": lambda table: table.to_pandas().to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "gzipped tabs": lambda table: gzip.compress(text(rows_of(table), delimiter="\t").encode()),
    "json lines": lambda table: "".join(
        json.dumps({key: value for key, value in row.items() if value is not None}) + "\n" for row in table.to_pylist()
    ),
    "parquet": lambda table: table,
    "orc": as_orc,
    "avro": as_avro,
    "hadoop snappy": lambda table: hadoop_blocks(text(rows_of(table)).encode(), "snappy"),
    "narrow parquet": narrow,
    "decimals": lambda table: table.set_column(
        table.column_names.index("size"),
        "size",
        pa.array([value and Decimal(f"{value:.3f}") for value in table["size"].to_pylist()], pa.decimal128(9, 3)),
    ),
}


def shops(seed, rows=240):
    rng = np.random.default_rng(seed)
    size, count, shop = rng.normal(5, 2, rows).round(1) + 0.25, rng.integers(40, size=rows), rng.integers(5, size=rows)
    columns = {
        "size": pa.array(size.round(3), mask=rng.random(rows) < 0.05),
        "count": pa.array(count, mask=rng.random(rows) < 0.05),
        "shop": np.array(["Köln", "New York", "Lyon", "Oslo", "Rome"])[shop],
        "open": rng.random(rows) < 0.5,
        "y": (size + shop + rng.normal(size=rows) > 7).astype(int),
    }
    return pa.table(columns)


def model_of(folder, algorithm, source):
    train(folder, algorithm, source, source={"target": "y"}, splits=2, promote={"mode": "always"})
    scores = headframe.load("job", store=folder / "store").predict(shops(99)).drop_columns("version")
    return scores.to_pylist() if algorithm == "chi" else scores["prediction"].to_numpy().round(8).tolist()


@settings(max_examples=12, phases=[Phase.generate])
@given(st.integers(0, 9), st.sampled_from(["chi", "curve"]), st.data())
@pytest.mark.long
def test_one_table_gives_one_model_through_any_format_division_and_column_order(
    tmp_path_factory, seed, algorithm, data
):
    table, folder = shops(seed), tmp_path_factory.mktemp("any")
    cuts = [0, *sorted(data.draw(st.sets(st.integers(1, len(table) - 1), max_size=4))), len(table)]
    for number, (start, stop) in enumerate(pairwise(cuts)):
        some = table.slice(start, stop - start).select(data.draw(st.permutations(table.column_names)))
        put(folder / "parts" / f"part-{number}", FORMS[data.draw(st.sampled_from(list(FORMS)))](some))
    assert model_of(folder, algorithm, folder / "parts") == model_of(folder / "clean", algorithm, table)


@pytest.mark.long
def test_600_files_of_two_rows_give_the_model_of_one_file(tmp_path):
    rows = [[f"shop {row * 7 % 45}", row * 7 % 45 % 2] for row in range(1_200)]
    for number in range(600):
        put(tmp_path / "many" / f"{number}.csv", text([["shop", "y"], *rows[2 * number : 2 * number + 2]]))
    whole = staged(tmp_path / "one", text([["shop", "y"], *rows]))
    assert staged(tmp_path, tmp_path / "many").rows.to_pylist() == whole.rows.to_pylist()
    assert train(tmp_path, "chi", tmp_path / "many", source={"target": "y"}).metrics["accuracy"] == 1


@pytest.mark.parametrize(("late", "value"), [("00042", "00042"), ('"1,234.5"', 1234.5), ("4.5", 4.5)])
def test_a_late_value_is_read_as_if_it_had_come_first(tmp_path, late, value):
    usual = "".join(f"{row % 50},{row % 2}\n" for row in range(6_000))
    first, last = (
        staged(tmp_path, "x,y\n" + body).values["x"] for body in (f"{late},0\n{usual}", f"{usual}{late},0\n")
    )
    assert last == [*first[1:], value] and first[0] == value


def test_a_late_number_that_may_be_either_is_refused(tmp_path):
    with pytest.raises(HeadframeError, match=r"'x' holds 1,234, .* source.decimal"):
        staged(tmp_path, "x,y\n" + "7,a\n" * 6_000 + '"1,234",b\n')


def test_two_stray_quotes_lose_no_row(tmp_path):
    names = {10: '"Big pipe', 40: 'pipe 3"'}
    data = "name\tx\ty\n" + "".join(f"{names.get(row, 'nail')}\t{row}\t{row % 2}\n" for row in range(60))
    with pytest.raises(HeadframeError, match=r"line 12, opens a quote .* source.quote to none"):
        staged(tmp_path, data)
    assert staged(tmp_path, data, source={"quote": "none"}).values["name"][10::30] == list(names.values())


def test_a_broken_row_between_stray_quotes_does_not_hide_them(tmp_path):
    with pytest.raises(HeadframeError, match="line 2, opens a quote"):
        staged(tmp_path, 'name,x,y\n"Big pipe,1,0\n' + "nail,2,1\n" * 9 + 'nail\npipe 3",1,0\n"two\nlines",1,0\n')


def test_escapes_that_come_late_are_read_or_named(tmp_path):
    usual = "name,x,y\n" + "C:\\nail,2,1\n" * 9_000
    assert staged(tmp_path, usual + '"a 3\\" pipe, bent",1,0\n').values["name"][-2:] == ["C:\\nail", 'a 3" pipe, bent']
    with pytest.raises(HeadframeError, match=r"line 9,002: .* set source\.escape"):
        staged(tmp_path, usual + "pipe\\, bent,1,0\n")


def test_ids_that_floats_would_run_together_are_ids(tmp_path):
    table = pa.table({"event_id": 123456789012345678 + np.arange(99), "x": np.arange(99), "y": np.arange(99) % 2})
    assert staged(tmp_path, table).kinds["event_id"] == ("ignored", "id")


def test_hive_escapes_are_undone(tmp_path):
    data = "a\\\x01b\x011\x01p\nc\\nd\x01\\N\x01q\ne\\\\\x013\x01p\n"
    assert list(staged(tmp_path, data, source={"escape": "\\"}).values.values())[:2] == [
        ["a\x01b", "c d", "e\\"],
        [1, None, 3],
    ]


@pytest.mark.parametrize("position", [1, 2])
def test_a_column_that_a_later_file_adds_is_missing_in_the_others(tmp_path, position):
    for number in range(3):
        put(tmp_path / "in" / f"{number}.csv", "x,y,more\n1,a,5\n" if number == position else "x,y\n2,b\n")
    assert staged(tmp_path, tmp_path / "in").values["more"] == [
        5 if number == position else None for number in range(3)
    ]


def test_another_8_bit_encoding_is_not_garbled(tmp_path):
    with pytest.raises(HeadframeError, match=r"source\.encoding"):
        staged(tmp_path, "city,y\nМосква,1\nТверь,0\n".encode("cp1251"))  # noqa: RUF001


def test_a_staged_file_that_was_changed_is_staged_again(tmp_path):
    path = put(tmp_path / "a.csv", text(rows_of(shops(0))))
    before = staged(tmp_path, path)
    [file] = (tmp_path / "store").rglob("source-*.arrow")
    values, stat = before.values, file.stat()
    file.write_bytes(file.read_bytes()[:-900] + bytes(900))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = staged(tmp_path, path)
    assert not after.staged.reused and after.values == values


def test_init_is_quick_on_arff_with_many_comments(tmp_path):
    head = "%  \n" * 100 + "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n"
    started = time.process_time()
    assert guess_job(Source(path=str(put(tmp_path / "a.arff", head + "1.5,a\n2.5,b\n")))).source == {"target": "y"}
    assert time.process_time() - started < 5


def test_long_ids_hash_by_every_byte():
    ids = pa.array([f"{number:06d}-0000-0000-0000-000000000000" for number in range(8_000)])
    assert np.bincount((hash_rows([ids]) % 8).astype(int)).min() > 900


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    trained(folder, "x,flag,y\n" + "".join(f"{row / 2},{row % 2 == 0},{row % 2}\n" for row in range(100)))
    return folder


@pytest.mark.parametrize(
    "values",
    [
        ["001.10", "2.5"],
        ["12E3", "7"],
        ["$5", "€5"],
        ["-9223372036854775809", "1"],
        ["padded ", " too"],
        ["NA", "1"],
        ["TRUE", "no"],
        ["2027-01-05", "0x1F"],
        [-9223372036854775807, 1],
        [0.1, 2.0],
    ],
    ids=str,
)
@pytest.mark.parametrize("rows", [1, 6_000])
def test_scores_hold_the_other_columns_as_they_came(model, values, rows):
    cells = [1] * (rows - 1) + values
    found, _ = scored(
        model, text([["note", "x", "flag"], *([cell, 1.5, True] for cell in cells)], quoting=csv.QUOTE_ALL)
    )
    assert found["note"].to_pylist() == (list(map(str, cells)) if isinstance(values[0], str) else cells)


def test_scores_take_the_widest_type_of_any_file(model, tmp_path):
    late = datetime(9999, 12, 31, 1, 2)
    first = pa.table({"x": pa.array([0.5], pa.float32()), "flag": [True], "on": [date(2027, 1, 5)]})
    put(tmp_path / "0", first)
    put(tmp_path / "2", first)
    later = pa.table({"x": [0.1], "flag": [False], "on": [late], "more": [7]})
    pq.write_table(later, tmp_path / "1", use_deprecated_int96_timestamps=True, store_schema=False)
    found, _ = scored(model, tmp_path)
    assert found.select(["x", "on", "more"]).to_pylist()[:2] == [
        {"x": 0.5, "on": datetime(2027, 1, 5), "more": None},
        {"x": 0.1, "on": late, "more": 7},
    ]


TYPED = [
    pa.array([7], pa.int8()),
    pa.array([2**60 + 1]),
    pa.array([0.5]),
    pa.array([Decimal("1.25")]),
    pa.array([True]),
    pa.array([date(2027, 1, 5)]),
    pa.array(["a"], pa.large_string()),
    pa.array(["b"]).dictionary_encode(),
    pa.array([["c"]]),
    pa.nulls(1),
]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(TYPED), min_size=2, max_size=3))
def test_files_of_any_types_are_scored_together(model, tmp_path_factory, notes):
    folder = tmp_path_factory.mktemp("types")
    for number, note in enumerate(notes):
        put(folder / str(number), pa.table({"x": [1], "flag": [True], "note": note}))
    for found, note in zip(scored(model, folder)[0]["note"].to_pylist(), notes, strict=True):
        assert found == note[0].as_py() or str(found).lower() == str(note[0].as_py()).lower()


@pytest.mark.parametrize("flags", [["1", "0"], ["TRUE", "False"], ["1.0", "0.0"], ["t", "f"]], ids=str)
def test_true_and_false_in_any_spelling(model, flags):
    found, result = scored(model, text([["x", "flag"], *([9, flag] for flag in flags)]))
    assert (found["prediction"].to_pylist(), result.unseen_category_rows) == ([0, 1], 0)


def test_scoring_accounts_for_every_row_by_the_rule_of_training(model, tmp_path):
    data = "x,flag\n1,true\n,\n2,false\n"
    assert [(result.rows, result.empty_rows) for _, result in [scored(model, data)]] == [(2, 1)]
    with pytest.raises(HeadframeError, match=r"line 5: 'Total,3' is a row of totals"):
        scored(model, data + "Total,3\n")
    trained(tmp_path, model / "train", max_rejected=1)
    found, result = scored(tmp_path, data + "Total,3\n")
    assert (len(found), result.rejected_rows) == (2, 1)
    assert pq.read_table(tmp_path / "out" / "_rejected")["line"].to_pylist() == [5]


def test_predict_takes_an_unused_column_of_mixed_types(model):
    frame = pd.DataFrame({"x": [1, 2, 3], "flag": [1, 0, 1], "note": [7, "seven", None]})
    found = headframe.load("job", store=model / "store").predict(frame)
    assert found.select(["note", "prediction"]).to_pydict() == {"note": ["7", "seven", None], "prediction": [0, 1, 0]}


def test_the_decimal_mark_of_training_settles_a_scoring_file(tmp_path):
    trained(tmp_path, "x;y\n" + "1.234,5;high\n1,5;low\n" * 30)
    assert scored(tmp_path, "x;id\n1.234;a\n")[0]["prediction"].to_pylist() == ["high"]
    assert scored(tmp_path, "x,id\n1.234,a\n1234.5,b\n")[0]["prediction"].to_pylist() == ["low", "high"]


@pytest.mark.parametrize(("taught", "asked"), [(["01", "2"], ["1", "02"]), (["1", "2"], ["01", "02"])], ids=str)
def test_a_partition_is_known_by_its_value_and_scored_from_its_path(tmp_path, taught, asked):
    for month, label in zip(taught, "ab", strict=True):
        put(tmp_path / "sales" / f"month={month}" / "0.csv", "x,y\n" + "".join(f"{x},{label}\n" for x in range(30)))
    trained(tmp_path, tmp_path / "sales", categorical="month")
    for month, label in zip(asked, "ab", strict=True):
        found, result = scored(tmp_path, put(tmp_path / "later" / f"month={month}" / "0.csv", "x\n3\n").parent)
        assert (found["prediction"].to_pylist(), result.unseen_category_rows) == ([label], 0)


BASKETS = [["tea", "jam"], ["tea"], ["jam", "rye"]]
FLAGS = {item: [item in basket for basket in BASKETS] for item in ("tea", "jam", "rye")}
LAYOUTS = {
    "matrix": "tea,jam,rye\n1,1,0\n1,0,0\n0,1,1\n",
    "matrix with ids": "order;tea;jam;rye\nA7;TRUE;TRUE;\nA8;TRUE;FALSE;\nA9;;TRUE;TRUE\n",
    "parquet matrix": pa.table({"id": [5, 6, 7], **FLAGS}),
    "arff matrix": "".join(f"@attribute {item} {{t}}\n" for item in FLAGS) + "@data\nt,t,?\nt,?,?\n?,t,t\n",
    "hive array": "1\x01tea\x02jam\n2\x01tea\n3\x01jam\x02rye\n",
    "lone hive array": "tea\x02jam\ntea\njam\x02rye\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_baskets_in_every_layout(tmp_path, layout):
    assert staged(tmp_path, LAYOUTS[layout], **APRIORI, source={"target": None}).values["items"] == BASKETS


def test_item_ids_are_the_same_in_any_type(tmp_path):
    put(tmp_path / "in" / "0", "order,sku\n1,7\n1,12\n")
    put(tmp_path / "in" / "1", "order,sku\n1.0,30.0\n2.0,7.0\n2.0,\n")
    put(tmp_path / "in" / "2", pa.table({"order": [2], "sku": [12.0]}))
    outcome = staged(tmp_path, tmp_path / "in", **APRIORI, source={"target": None, "basket": 0, "item": 1})
    assert outcome.values["items"] == [["7", "12", "30"], ["7", "12"]]


def test_rows_whose_basket_is_null_are_rejected(tmp_path):
    source = {"target": None, "basket": "order", "item": "sku"}
    with pytest.raises(HeadframeError, match=r"Rejected 2 .*\n.*line 3, column 'order': 'NULL' is missing"):
        staged(tmp_path, "order,sku\n1,tea\nNULL,jam\nNULL,rye\n", **APRIORI, source=source)


@pytest.mark.parametrize("odd", ["NA", "", " 7.5 ", "$3.25", "nan", "inf", "oops", "1e3", "x"])
def test_a_measurement_is_read_alike_in_the_first_block_and_the_last(tmp_path, monkeypatch, odd):
    """The word `x` makes its row a repeat of the header."""
    monkeypatch.setattr("headframe.ingest.formats.text.BLOCK_BYTES", 2048)
    rows, unusual = [[row % 2, row + 0.25] for row in range(2000)], ["y" if odd == "x" else 1, odd]

    def read(name, rows):
        outcome = staged(tmp_path / name, text([["y", "x"], *rows]), source={"target": "y", "max_rejected": 1})
        return sorted(map(str, outcome.values["x"])), outcome.staged.rows_rejected

    found = read("last", [*rows, unusual, [0, 0.5]])
    assert found == read("first", [[0, 0.5], unusual, *rows])
    assert found[1] == (odd in ("inf", "oops"))
