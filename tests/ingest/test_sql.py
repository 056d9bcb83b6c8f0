"""`source.where` and `source.derive`, from the job file to the scores."""

import json
import subprocess
import sys
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headframe
from headframe import HeadframeError
from headframe.cli import main
from headframe.dates import data_time_of
from headframe.infra import parquet
from headframe.infra.storage import locate
from headframe.ingest import files
from headframe.ingest.account import Account
from headframe.ingest.files import find_files
from headframe.ingest.sql import database
from headframe.ingest.table import open_with_sql
from headframe.jobs import load_job
from headframe.pipeline import open_run
from headframe.schemas.source import Source
from headframe.steps.stage import stage
from headframe.steps.stage.records import STAGED
from tests.support import ALL_ON_CLUSTER, published, train

ORDERS = """\
InvoiceNo,Unit Price,cost,qty,zip,day,at,paid,note
536365,2.5,1,6,01234,31/01/2027,2027-01-31T23:30:00-02:00,true, fragile
536366,4,1.5,0,99001,01/02/2027,2027-02-01 08:00,false,
536367,?,2,25,00007,02/02/2027,2027-02-02 09:00,true,gift
"""


def read(folder, text=ORDERS, **source):
    (folder / "rows.csv").write_text(text)
    settings = Source(path=str(folder / "rows.csv"), **source)
    table, account = open_with_sql(find_files(settings.path), settings), Account()
    batches = [batch.came for batch in table.start(table.spec).batches(account)]
    return pa.Table.from_batches(batches).to_pydict() if batches else {}, account


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("unit_price - COST", [1.5, 2.5, None]),
        ('"Unit Price" > cost', [True, True, None]),
        ("cost / qty", [1 / 6, None, 0.08]),
        ("coalesce(cost / qty, -1)", [1 / 6, -1, 0.08]),
        ("ln(qty)", [np.log(6), None, np.log(25)]),
        ("coalesce(sqrt(qty - 9) + log(qty * 4), 0)", [0, 0, 6]),
        ("zip[:3]::TINYINT", [12, None, 0]),
        ("qty // 10", [0, 0, 2]),
        ("qty || 'x'", ["6x", "0x", "25x"]),
        ("InvoiceNo LIKE '%66'", [False, True, False]),
        ("InvoiceNo <> 'C536365'", [True, True, True]),
        ("left(zip, 2)", ["01", "99", "00"]),
        ("zip > 50", [True, True, False]),
        ("day - DATE '2027-01-30'", [1, 2, 3]),
        ("strptime(day, '%d/%m/%Y')::DATE", [date(2027, 1, 31), date(2027, 2, 1), date(2027, 2, 2)]),
        ('hour("at")', [1, 8, 9]),
        ("NOT paid", [False, True, False]),
        ("note.upper()", ["FRAGILE", None, "GIFT"]),
        ("note IS NULL -- empty", [False, True, False]),
        ("7", [7, 7, 7]),
    ],
)
def test_a_column_takes_the_type_that_its_use_needs(tmp_path, sql, expected):
    assert read(tmp_path, derive={"made": sql})[0]["made"] == expected


def test_long_ids_keep_every_digit(tmp_path):
    text = "user_id,x\n9007199254740993,1\n9007199254740992,2\n9223372036854775000,3\n"
    assert read(tmp_path, text, where="user_id <> 9007199254740993")[0]["x"] == ["2", "3"]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("cots * 2", r"names 'cots'.*Did you mean 'cost'"),
        ('note = "gifts"', "Text goes in single quotes"),
        ("made + 1", "need themselves"),
        ("cost +", "not one SQL expression"),
        ("cost) FROM x --", "not one SQL expression"),
        ("1; SELECT 2", "SQL expression|cannot compute"),
        ("note * 2", "note is VARCHAR"),
        ("nope(cost)", "nope does not exist"),
        ("cost - avg(cost)", "aggregate"),
        ("lag(cost) OVER ()", "beyond its own row"),
        ("(SELECT content FROM read_text('rows.csv'))", "beyond its own row"),
        ("unnest([1, 2])", "UNNEST"),
        ("random()", "would not always give one result"),
        ("uuidv7()", "volatile"),
        ("current_date - day", "would not always give one result"),
        ('"at" - "at"', "date_diff"),
    ],
)
def test_a_bad_expression_is_named(tmp_path, sql, message):
    with pytest.raises(HeadframeError, match=rf"^source\.derive\.made: .*(?:{message})"):
        read(tmp_path, derive={"made": sql})


def test_the_database_itself_reads_no_file(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("secret")
    with pytest.raises(database.InvalidSql, match="disabled"):
        database._select(f"(SELECT content FROM read_text('{secret}'))", pa.table({"x": [1]}))


def sales(rows=3000):
    """European text, in which every 60th invoice is a cancellation that has no target."""
    random = np.random.default_rng(0)
    price, cost = random.uniform(5, 50, (2, rows)).round(2)
    lines = ["invoice;price;cost;shop;profit"]
    for row in range(rows):
        profit = f"{3 * (price[row] - cost[row]) + 10 * (row % 2):.2f}"
        fields = [f"{price[row]}", f"{cost[row]}", "ab"[row % 2] + "-shop", profit]
        lines.append(";".join([f"C{row}", "void", *fields[1:3], ""] if row % 60 == 59 else [f"{row}", *fields]))
    return "\n".join(lines).replace(".", ",")


SALES = {
    "target": "profit",
    "where": "invoice NOT LIKE 'C%'",
    "derive": {"treble": "3 * margin", "margin": "price - cost", "chain": "upper(left(shop, 1))"},
    "features": ["treble", "chain"],
}


def train_sales(folder, source=None, **settings):
    (folder / "sales.csv").write_text(sales())
    return train(folder, "curve", folder / "sales.csv", source=SALES | (source or {}), **settings)


def manifest(result):
    return json.loads((locate(result.path) / "manifest.json").read_bytes())


def test_filtered_rows_are_counted_and_derived_columns_are_computed_again(tmp_path, store, monkeypatch):
    monkeypatch.setattr(files, "SMALLEST_PART", 20_000)
    result = train_sales(tmp_path)
    counts = [manifest(result)[f"rows_{what}"] for what in ("read", "staged", "filtered", "rejected")]
    assert counts == [3000, 2950, 50, 0] and result.metrics["rmse"] < 1e-6

    # Neither `where` nor its column matters now, and the input's own `margin` is only passed through.
    new = pa.table({"Shop": ["b-shop", "a-shop"], "price": [10, 7], "cost": [4.5, 9], "margin": ["x", "y"]})
    pq.write_table(new, tmp_path / "new.parquet")
    scored = pq.read_table(headframe.score("job", tmp_path / "new.parquet", tmp_path / "out", store=store).path)
    assert scored["prediction"].to_pylist() == pytest.approx([26.5, -6])
    assert scored.select(new.column_names) == new and "treble" not in scored.column_names
    model = headframe.load("job", store=store)
    assert model.predict(new) == scored
    assert model.predict([{"shop": "a", "price": "7,5", "cost": 1}])["prediction"][0].as_py() == pytest.approx(19.5)
    with pytest.raises(HeadframeError, match=r"needs the column 'cost' for source\.derive\.margin"):
        model.predict(new.drop_columns("cost"))
    with pytest.raises(HeadframeError, match="row 1 holds 'free'"):
        model.predict([{"shop": "a", "price": "free", "cost": 1}])


def test_test_data_is_filtered_and_derived_too(tmp_path):
    (tmp_path / "test.csv").write_text(sales(120))
    result = train_sales(tmp_path, evaluate={"test": str(tmp_path / "test.csv")})
    assert (result.metrics["rows"], manifest(result)["rows_filtered"]) == (118, 52) and result.metrics["rmse"] < 1e-6


def test_a_row_that_an_expression_cannot_read_is_rejected_at_its_line(tmp_path):
    result = train_sales(tmp_path, {"where": "price > 6", "max_rejected": 50})
    rejected = published(result, "rejected").to_pylist()
    assert [row["line"] for row in rejected] == list(range(61, 3002, 60))
    assert (rejected[0]["column"], rejected[0]["value"]) == ("price", "void")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"where": "shop = 'c-shop'"}, "leaves out all 3,000 rows"),
        ({"where": "cost"}, "must be true or false"),
        ({"where": "shop::INT > 1"}, r"makes source\.where fail"),
        ({"derive": {"Cost": "1"}}, "has a column 'cost' already"),
        ({"derive": {"n": "shop::INT"}, "features": None}, r"source\.derive\.n: .* gives a value for no row"),
        ({"derive": {"half": "profit / 2"}, "features": None}, "computed from the target"),
    ],
)
def test_what_only_the_rows_show(tmp_path, source, message):
    with pytest.raises(HeadframeError, match=message):
        train_sales(tmp_path, source)


def test_late_rows_settle_a_type_and_the_run_date_is_at_hand(tmp_path, store):
    days = [date(2027, 1, 1) + timedelta(row // 600) for row in range(9000)]
    rows = [f"{day:%m/%d/%Y},{row % 7},{row % 7 + day.day}" for row, day in enumerate(days)]
    (tmp_path / "days.csv").write_text("\n".join(["day,x,y", *rows]))
    source = {"path": str(tmp_path / "days.csv"), "target": "y", "derive": {"n": "day(day)"}}
    job = {"name": "job", "algorithm": "curve", "source": source | {"where": "day >= DATE '{{ ds }}'"}}
    result = headframe.run(job, store=store, data_time=datetime(2027, 1, 11))
    assert manifest(result)["rows_staged"] == 3000 and result.metrics["rmse"] < 1e-6

    (tmp_path / "days.csv").write_text("\n".join(["day,x,y", *rows[:5000]]))
    with pytest.raises(HeadframeError, match=r"Set source\.date_format"):
        headframe.run(job | {"source": source}, store=store)


def test_a_derived_target_and_a_failing_row(tmp_path):
    derive = {"gain": "profit > 0", "margin": "price - cost", "small": "(cost * 3)::TINYINT"}
    source = {"target": "gain", "derive": derive, "features": ["margin", "small"], "missing": [1]}
    result = train_sales(tmp_path, source)
    assert result.metrics["auc"] > 0.95
    notes = manifest(result)["steps"][0]["notes"]
    assert any(note.startswith("source.derive.small failed on") and "out of range" in note for note in notes)


def test_a_champion_is_not_judged_on_a_column_that_has_changed_its_meaning(tmp_path):
    train_sales(tmp_path)
    result = train_sales(tmp_path, {"derive": SALES["derive"] | {"margin": "cost - price"}})
    assert result.promoted and "redefines a column" in result.reason


def test_score_takes_reading_options(tmp_path, store, capsys):
    train_sales(tmp_path)
    (tmp_path / "new.txt").write_bytes("shop~price~cost\nb-лавка~1.500~500\na~2~нет\n".encode("cp1251"))
    command = ["score", "job", str(tmp_path / "new.txt"), "--store", str(store), "--output", str(tmp_path / "out")]
    options = ["delimiter='~'", "encoding=cp1251", "missing=нет", "decimal=."]
    assert main([*command, *(f"--set=source.{option}" for option in options)]) == 0
    first, second = pq.read_table(tmp_path / "out").to_pylist()
    assert (first["shop"], first["prediction"]) == ("b-лавка", pytest.approx(3 * (1.5 - 500) + 10))
    assert second["missing_value"]
    assert main([*command, "--overwrite", "--set=source.where=true"]) == 1
    assert "cannot set 'source.where'" in capsys.readouterr().err


def test_only_sql_pays_for_its_libraries_and_scoring_needs_no_parser(tmp_path, store):
    train_sales(tmp_path)
    program = """
import sys, headframe, headframe.pipeline, headframe.steps.stage
loaded = lambda: print([name for name in ("duckdb", "sqlglot") if name in sys.modules])
model = headframe.load("job", store=sys.argv[1])
loaded()
model.predict([{"shop": "a", "price": 2, "cost": 1}])
loaded()
"""
    assert subprocess.check_output([sys.executable, "-c", program, store], text=True) == "[]\n['duckdb']\n"


@pytest.mark.long
@pytest.mark.hadoop
def test_tasks_on_the_cluster_evaluate_it(tmp_path, hadoop_store):
    local = train_sales(tmp_path)
    (data := locate(hadoop_store) / "sales.csv").write_bytes(Path(tmp_path, "sales.csv").read_bytes())
    job = {"name": "job", "algorithm": "curve", "source": SALES | {"path": data.uri}, "promote": {"mode": "always"}}
    # Only staging runs SQL, so the rest of the run is left to this machine.
    run = open_run(
        checked := load_job(job | {"hadoop": ALL_ON_CLUSTER}),
        "v",
        locate(hadoop_store),
        "hadoop",
        data_time_of(checked),
    )
    stage(run)
    assert run.step.jobs[0]["id"] and run.load(STAGED).rows_filtered == 50
    result = headframe.run(job, store=hadoop_store)
    assert manifest(result)["reused"] and result.metrics == local.metrics
    assert len(parquet.read_table(locate(hadoop_store) / "job/current/coefficients")) == 3
