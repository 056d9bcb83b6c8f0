import gzip
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headframe.infra.local_engine import LocalEngine
from headframe.infra.storage import locate
from headframe.ingest import files
from headframe.ingest.baskets import open_baskets_like
from headframe.ingest.baskets import rows as item_rows
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import Source
from tests.ingest.reading import carried, trained_on

NAMED = [["whole milk", "tea", "crème"], ["tea"], ["whole milk", "jam"], ["crème", "tea", "jam"], ["whole milk"]]
CODES = [["007", "7", "12"], ["7"], ["12", "007"], ["7", "12"], ["007"]]


def lines(baskets, separator=",", end="\n"):
    return "".join(separator.join(basket) + end for basket in baskets)


def read_rows(path, known=(), **source):
    def run_job(job, config, tasks):
        return LocalEngine().run(job, config, tasks, locate(path.parent), 0).pairs

    found = files.find_files(str(path))
    trained = replace(trained_on([]), source=Source(path="", **source))
    table = open_baskets_like(found, trained, str(path), run_job, locate(path.parent / "_work"), list(known))
    return carried(table, trained_on([]))[0].to_pylist()


@pytest.fixture
def read(tmp_path):
    def read(content, known=(), **source):
        (tmp_path / "baskets").write_bytes(content.encode() if isinstance(content, str) else content)
        return [row["items"] for row in read_rows(tmp_path / "baskets", known, **source)]

    return read


@pytest.mark.parametrize(
    "content",
    [
        *(lines(NAMED, separator) for separator in (",", ", ", "\t", ";", "|")),
        *(lines(NAMED, end=end) for end in ("\r\n", "\r", ",,\n", "\n\n")),
        *(lines(NAMED).encode(encoding) for encoding in ("utf-8-sig", "utf-16", "latin-1")),
        gzip.compress(lines(NAMED).encode(), mtime=0),
        lines(NAMED).rstrip(),
        "sep=;\n" + lines(NAMED, ";"),
        "Item 1,Item 2,Item 3\n" + lines(NAMED),
        "0,1,2\n" + lines(NAMED),
        "items\n" + lines(NAMED),
        "# exported on Monday\n" + lines(NAMED),
        "Sales for March\n\n" + lines(NAMED),
        "".join(f'{{"id": 1, "products": {basket}}}\n' for basket in NAMED).replace("'", '"'),
    ],
    ids=lambda content: ascii(content[:30]),
)
def test_named_items_however_the_file_was_saved(read, content):
    assert read(content) == NAMED


@pytest.mark.parametrize("content", [lines(CODES, " ", " \n"), lines(CODES), "Baskets of 2026\n" + lines(CODES, "  ")])
def test_codes_stay_text(read, content):
    assert read(content) == CODES


def test_a_first_basket_of_items_that_never_recur_is_a_basket(read):
    assert read("saffron,quince\n" + lines(NAMED)) == [["saffron", "quince"], *NAMED]
    assert read("0 1 2 3\n" + lines(CODES, " ")) == [["0", "1", "2", "3"], *CODES]


def test_the_header_setting_decides(read):
    assert read("first,second\n" + lines(NAMED), header=True) == NAMED
    assert read("items\n" + lines(NAMED), header=False) == [["items"], *NAMED]
    assert read(lines(NAMED), known=["tea"], header=True) == NAMED


def test_a_lone_name_with_a_space_is_one_item_if_others_show_it(read, tmp_path):
    assert read("whole milk\n", known=["whole milk"]) == [["whole milk"]]
    (tmp_path / "days").mkdir()
    (tmp_path / "days" / "1.csv").write_text("sour cream\n")
    (tmp_path / "days" / "2.csv").write_text(lines(NAMED))
    assert [row["items"] for row in read_rows(tmp_path / "days")] == [["sour cream"], *NAMED]


def test_a_file_cut_into_parts_keeps_each_line_once_and_in_order(read, monkeypatch):
    monkeypatch.setattr(files, "SMALLEST_PART", 100)
    assert read("Item 1,Item 2,Item 3\n" + lines(NAMED * 20)) == NAMED * 20


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Transaction,Item\n1,tea\n1,jam\n2,tea\n", "table with the columns Transaction, Item.*source.basket"),
        ("".join(f"{row // 3},tea\n" for row in range(30)), "set source.basket to 0 and source.item to 1"),
        ("['tea', 'jam']\n['tea']\n", "bracketed list"),
        ("tea jam\n" * 9 + "tea 1,5l jam\n", "by ','.*or by spaces.*source.delimiter"),
        ('tea,jam\ntea,"whole\nmilk"\n', 'quote that its line does not close, at "whole'),
        (b"tea,jam\n" * 300_000 + b"cr\xe8me\n", "not UTF-8 text throughout. Set source.encoding"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_is_not_a_basket_a_line_is_refused(read, content, message):
    with pytest.raises(HeadframeError, match=message):
        read(content)


def test_a_list_column_keeps_every_row_and_the_other_columns(tmp_path):
    pq.write_table(pa.table({"id": [1, 2, 3], "codes": [[7, 12], None, []]}), tmp_path / "b.parquet")
    rows = read_rows(tmp_path / "b.parquet")
    assert [(row["id"], row["items"]) for row in rows] == [(1, ["7", "12"]), (2, []), (3, [])]


def test_of_several_list_columns_one_must_be_named(tmp_path):
    pq.write_table(pa.table({"seen": [["a"]], "bought": [["b"]]}), tmp_path / "b.parquet")
    assert read_rows(tmp_path / "b.parquet", item="bought")[0]["items"] == ["b"]
    with pytest.raises(HeadframeError, match=r"2 columns of lists.*source.item"):
        read_rows(tmp_path / "b.parquet")


def test_a_text_column_of_items(read):
    assert read('id,bought\n1,"tea,jam"\n2,tea\n', item="bought") == [["tea", "jam"], ["tea"]]
    with pytest.raises(HeadframeError, match=r"set source\.basket"):
        read("id,bought\n1,tea\n1,jam\n", item="bought")


@pytest.mark.parametrize("bucket_bytes", [1 << 20, 500])
def test_an_order_in_several_files_is_one_basket_where_it_first_appears(tmp_path, monkeypatch, bucket_bytes):
    monkeypatch.setattr(item_rows, "BUCKET_BYTES", bucket_bytes)
    monkeypatch.setattr(files, "SMALLEST_PART", 1000)
    (tmp_path / "days").mkdir()
    expected = {}
    for day in range(3):
        rows = [(f"ordre-numéro-{n * 7 % (40 + 9 * day):05d}", f"{n * (day + 1) % 11:03d}") for n in range(90)]
        (tmp_path / "days" / f"{day}.csv").write_text("order,sku\n" + lines(rows))
        for order, sku in rows:
            expected.setdefault(order, {})[sku] = None
    found = read_rows(tmp_path / "days", basket="order", item="sku")
    assert found == [{"order": order, "items": list(skus)} for order, skus in expected.items()]


def test_new_baskets_need_not_have_the_layout_of_the_training_data(read):
    assert read(lines(NAMED), basket="order", item="sku") == NAMED
    assert read("order,sku\n1,tea\n2,tea\n1,jam\n", basket="order", item="sku") == [["tea", "jam"], ["tea"]]
