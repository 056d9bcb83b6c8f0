"""Exported SQL, held against `predict` on every row."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from sqlglot import exp

import headframe
from headframe import HeadframeError
from headframe.cli import main
from headframe.export import model_sql, query
from headframe.export.inputs import Inputs
from headframe.infra.storage import locate
from headframe.ingest.account import Account
from headframe.ingest.files import find_files
from headframe.ingest.table import open_with_sql
from headframe.registry import Registry
from headframe.schemas.source import Source
from tests.support import public, train

COMPACT = {"rule_base": "compact"}
ODD = 'it\'s "odd" `too`; --'
KINDS = ["O'Brien", 'say "hi"', "back\\slash", "${env:HOME}", "a; DROP TABLE t --", "crème", "two words"]


def assert_agrees(engine, folder, rows):
    pq.write_table(rows, folder / "rows.parquet")
    engine.view("new rows", folder / "rows.parquet")
    expected = headframe.load("job", store=folder / "store").predict(rows)["prediction"].to_pylist()
    assert len(set(expected)) > 1
    for dialect in engine.dialects:
        found = engine.run(model_sql("job", "new rows", dialect, store=folder / "store"))
        assert found.column_names == [*rows.column_names, "prediction"]
        assert_same(found["prediction"].to_pylist(), expected, dialect)


def assert_same(found, expected, title):
    def differ(one, other):
        return one != (pytest.approx(other, rel=1e-9, abs=1e-9) if isinstance(other, float) else other)

    pairs = [(row, *pair) for row, pair in enumerate(zip(found, expected, strict=True)) if pair[0] != pair[1]]
    assert [pair for pair in pairs if differ(*pair[1:])][:5] == [], title


def spoilt(rows, target, dates=None):
    """The rows, and then the same with a tenth of each column missing and a tenth of each category new."""
    random, columns = np.random.default_rng(0), {}
    for name in (name for name in rows.column_names if name != target):
        draws, values = random.random(len(rows)), rows[name]
        if pa.types.is_string(values.type) and name != dates:
            values = pc.if_else(draws > 0.9, "never met", values)
        columns[name] = pa.chunked_array([*rows[name].chunks, *pc.if_else(draws < 0.1, None, values).chunks])
    return pa.table(columns)


PUBLIC = {
    "classification/adult-train.csv.gz": (
        "chi",
        {"target": -1, "derive": {"net": "column_10 - column_11", "wed": "column_5 LIKE 'Married%'"}},
        COMPACT | {"threshold": 0.3},
    ),
    "classification/breast-cancer.arff": ("chi", {"target": "Class"}, COMPACT | {"class_weight": "balanced"}),
    "classification/processed.cleveland.data": ("chi", {"target": -1, "categorical": [2, 12]}, COMPACT),
    "classification/hepatitis.data": ("chi", {"target": 0}, COMPACT),
    "classification/pendigits.arff": ("chi", {"target": "class"}, COMPACT),
    "regression/UniversalBank.csv": (
        "curve",
        {
            "target": "Income",
            "categorical": ["Education"],
            "derive": {"each": "CCAvg / Family", "zip": "left(zip_code, 2)"},
        },
        {"family": "polynomial"},
    ),
}


@pytest.fixture(scope="module", params=PUBLIC)
def on_public_table(request, tmp_path_factory):
    (algorithm, source, params), folder = PUBLIC[request.param], tmp_path_factory.mktemp("public")
    path = public(request.param)
    train(folder, algorithm, path, source=source, params=params, promote={"mode": "always"})
    # Scoring writes the file's own columns out, in the types that a warehouse would give them.
    scored = pq.read_table(headframe.score("job", path, folder / "scores", store=folder / "store").path)
    rows = scored.select(range(scored.column_names.index("prediction")))
    return folder, spoilt(rows, Registry(locate(folder / "store/job")).champion().target.name)


@pytest.mark.long
@pytest.mark.xdist_group("spark")
def test_public_tables(engine, on_public_table):
    assert_agrees(engine, *on_public_table)


def awkward(rows=1500):
    random = np.random.default_rng(0)
    kind, code, grade = (random.integers(size, size=rows) for size in (len(KINDS), 4, 3))
    x, flag, days = random.uniform(1, 9, rows).round(2), random.random(rows) < 0.5, random.integers(700, size=rows)
    level = x / 3 + kind % 3 + code % 2 + (grade == 1) + flag + days / 300
    return pa.table(
        {
            ODD: pa.array(np.array(KINDS)[kind], mask=random.random(rows) < 0.05),
            "select": np.where(random.random(rows) < 0.05, -999, x),
            "code": np.array(["007", "012", "100", "000"])[code],
            "grade": np.array([0.5, 2, 1e-4])[grade],
            "flag": flag,
            "joined": [f"{date(2025, 1, 1) + timedelta(int(day)):%d/%m/%Y}" for day in days],
            "level": level + random.normal(0, 0.1, rows),
        }
    )


AWKWARD = {"categorical": ["grade"], "missing": [-999], "derive": {"age": "DATE '2027-01-01' - joined"}}


def unusual_spellings(rows):
    some = rows.slice(0, 6).to_pydict() | {
        ODD: [" O'Brien ", "cre\u0300me", "two\r\nwords", "?", "NULL", "o'brien"],
        "select": [np.nan, 0, -1, 1e300, -999, 5],
        "code": ["7", "12.0", "0", "100.0", "-999", "1000"],
    }
    return pa.concat_tables([rows, pa.table(some, rows.schema)])


def test_chi_keeps_names_and_categories_as_text(engine, tmp_path):
    params = {"positive": "it's 1", "threshold": 0.2, "class_weight": {"it's 2": 3}}
    source = AWKWARD | {"target": "band", "ignore": "level"}
    source["derive"] = AWKWARD["derive"] | {"band": "'it''s ' || least(floor(level / 2.5), 2)::INT"}
    train(tmp_path, "chi", awkward(), source=source, params=COMPACT | params | {"max_rules": 30})
    assert len(headframe.load("job", store=tmp_path / "store").inputs) == 6
    assert_agrees(engine, tmp_path, unusual_spellings(spoilt(awkward(), "level", "joined")))


@pytest.mark.parametrize("family", ["polynomial", "power", "reciprocal", "logistic"])
def test_a_curve_of_each_transform_and_shape(engine, tmp_path, family):
    train(tmp_path, "curve", awkward(), source=AWKWARD | {"target": "level"}, params={"family": family})
    assert_agrees(engine, tmp_path, unusual_spellings(spoilt(awkward(), "level", "joined")))


EXPRESSIONS = [
    *("n / m", "n // m", "n % m", "x / m", "coalesce(x / m, 0)", "-x ^ 2", "power(x, 2)", "abs(x) + sign(x)"),
    *("ln(x)", "log(x)", "log2(x)", "sqrt(x)", "exp(x)", "round(x)", "round(x, 1)", "floor(x) + ceil(x)"),
    *(
        "x::INT",
        "(e0 * 1.0)::INT",
        "coalesce(ln(x), sqrt(x), 9)",
        "log(2, x)",
        "TRY_CAST(s AS DOUBLE)",
        "try(ln(x))",
        "greatest(x, n, 0)",
        "least(x, m)",
        "nullif(m, 2)",
        "x > 0 AND b",
    ),
    *("CASE WHEN x > 1 THEN 'hi' WHEN x IS NULL THEN 'none' END", "if(b, 1, 0)", "b::INT", "NOT b OR n IN (7, 8)"),
    *("x BETWEEN 0 AND 2", "s IS NOT DISTINCT FROM 'Ab_c'", "s LIKE 'A%'", "s ILIKE 'a_\\%'", "s NOT LIKE '%c'"),
    *("s || '-' || n", "concat(s, n)", "concat_ws('-', s, n)", "upper(s) || lower(s)", "length(s)", "trim(s, 'A')"),
    *(
        "left(s, 2) || right(s, 1)",
        "substr(s, 2, 2)",
        "replace(s, 'b', '$')",
        "contains(s, 'b')",
        "starts_with(s, 'A')",
    ),
    *("ends_with(s, 'c')", "regexp_matches(s, '\\d+')", "split_part(s, '_', 2)", "regexp_extract(s, '\\d+')"),
    *("regexp_replace(s, '^[a-z]', '')", "regexp_replace(s, '([a-z])', '$\\1', 'g')"),
    *("year(d) + quarter(d) + month(d) + day(d)", "dayofyear(d) + dayofmonth(d)", "dayofweek(d)", "isodow(d)"),
    *("extract(dow FROM d)", "extract(month FROM t)", "date_part('year', d)", "hour(t) + minute(t)", "t::DATE - d"),
    *("date_diff('day', d, t)", "date_diff('month', d, t)", "date_diff('year', d, t)", "d + 30 > DATE '2026-12-31'"),
    *("d + INTERVAL 1 MONTH > t", "strftime(d, '%Y-%m')", "monthname(d) || dayname(d)"),
]


def test_derived_columns_mean_the_same_in_every_dialect(engine, tmp_path):
    rows = {
        "x": [2.5, -3.5, 0, None, 1.26],
        "n": [7, -7, 0, 3, None],
        "m": [2, 2, 0, None, -3],
        "s": ["Ab_c", "12", "ab\\x7", None, " é "],
        "b": [True, False, None, True, False],
        "d": [date(2026, 12, 31), date(2026, 1, 4), None, date(2024, 2, 29), date(2027, 1, 9)],
        "t": ["2027-01-01 00:30:00", "2026-01-03 23:59:00", "2027-01-01 10:00:00", None, "2027-02-08 01:02:03"],
    }
    pq.write_table(pa.table(rows), path := tmp_path / "rows.parquet")
    engine.view("operands", path)
    derive = {f"e{number}": sql for number, sql in enumerate(EXPRESSIONS)}
    table = open_with_sql(find_files(str(path)), Source(path="", derive=derive))
    [ours] = (batch.came.to_pydict() for batch in table.start(table.spec).batches(Account()))
    for dialect in engine.dialects:
        inputs = Inputs(query.Query(dialect), table.spec)
        values = [exp.cast(inputs.value(name), "TEXT") for name in derive]
        array = exp.Array(expressions=values)
        found = engine.run(inputs.query.select(array, "operands"))["prediction"].to_pylist()
        wrong = {}
        for (name, sql), texts in zip(derive.items(), zip(*found, strict=True), strict=True):
            theirs = pa.array(texts, pa.string()).cast(pa.array(ours[name]).type).to_pylist()
            if theirs != [pytest.approx(each) if isinstance(each, float) else each for each in ours[name]]:
                wrong[sql] = theirs, ours[name]
        assert not wrong, "\n".join([dialect, *map(str, wrong.items())])


def test_what_cannot_be_exported_is_refused_with_the_reason(tmp_path, store, capsys, monkeypatch):
    def refusal(*options):
        assert main(["export", "job", "--store", str(store), "--format", "sql", "--table", "t", *options]) == 1
        output = capsys.readouterr()
        assert not output.out
        return output.err

    settings = {"promote": {"mode": "always"}, "source": {"target": "flag", "features": ["level", "select"]}}
    train(tmp_path, "chi", awkward(300), params={"labels": 3, "select": False}, **settings)
    assert "params.rule_base: compact" in refusal()

    settings["source"] = {"target": "level", "features": ["close"], "derive": {"close": "jaccard(code, '01')"}}
    train(tmp_path, "curve", awkward(300), **settings)
    assert "source.derive.close uses jaccard()" in refusal("--dialect", "spark")
    assert "JACCARD" in model_sql("job", "t", store=store)
    with pytest.raises(HeadframeError, match="not the name of a table"):
        model_sql("job", "a..b", store=store)
    monkeypatch.setattr(query, "MAX_TERMS", 1)
    assert "too large for SQL: it has 2 terms" in refusal()
