"""From raw invoice lines to a dashboard's queries, with nothing but a job file."""

from collections import Counter
from datetime import datetime
from pathlib import Path

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest

import headframe
from headframe import HeadframeError

JOB = """
name: shop
algorithm: apriori
source:
  path: invoices/{{ ds }}.csv
  basket: InvoiceNo
  item: product
  item_label: Description
  where: InvoiceNo NOT LIKE 'C%' AND Quantity > 0
  derive: {product: upper(StockCode)}
params: {min_support: 0.05, min_confidence: 0.5}
evaluate: {holdout: 0.3, refit: true}
promote: {floor: 0.5}
keep: 1
"""
NAMES = {f"{code}A": f"PRODUCT {code}" for code in range(22000, 22040)} | {
    "85123A": 'TEAPOT, 6" <blue>',
    "85099B": "TEA COSY",
}
TOP_RULE = """
SELECT rules.text, rules.count, runs.outcome, runs.value = metrics.value
FROM 'store/shop/current/rules/*.parquet' AS rules
JOIN 'store/shop/runs/*.parquet' AS runs USING (version)
JOIN 'store/shop/current/metrics/*.parquet' AS metrics USING (version, metric)
WHERE antecedent = ['85123A'] AND consequent = ['85099B'] AND part = 'test'
"""
RUNS = "SELECT day(data_time AT TIME ZONE 'UTC'), outcome, value FROM 'store/shop/runs/*.parquet' ORDER BY created"


def write_invoices(day, is_random=False):
    """Sets of products that sell together. Counts the sales of teapot and cosy, and the lines to leave out."""
    random, codes = np.random.default_rng(day), list(NAMES)
    lines, counts = ["InvoiceNo,StockCode,Description,Quantity"], Counter()
    for invoice in range(day * 10_000, day * 10_000 + 900):
        first = random.choice([0, 2, 4, 6, 8, 40])
        basket = {*random.choice(codes, 3)} if is_random else {*codes[first : first + 2]}
        is_cancelled = invoice % 90 == 89
        basket = {"85123A", "85099B"} if is_cancelled else basket
        counts["filtered" if is_cancelled else "both"] += 2 if is_cancelled else basket >= {"85123A", "85099B"}
        for code in sorted(basket):
            name = "damaged" if invoice % 25 == 0 else NAMES[code].replace('"', '""')
            lines.append(f'{"C" * is_cancelled}{invoice},{code.lower() if invoice % 7 else code},"{name}",2')
        if invoice % 100 == 0:
            lines.append(f"{invoice},POST,,-1")
            counts["filtered"] += 1
    Path(f"invoices/2027-01-0{day}.csv").write_text("\n".join(lines))
    return counts


def test_a_dashboard_follows_promotion_refusal_rollback_and_retention(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("invoices").mkdir()
    Path("shop.yaml").write_text(JOB)
    counts = {day: write_invoices(day, is_random=day == 4) for day in (1, 2, 3, 4, 6)}
    assert len({each["both"] for each in counts.values()}) == 5

    def run(day):
        return headframe.run("shop.yaml", store="store", data_time=datetime(2027, 1, day))

    def assert_shows(day):
        text = 'TEAPOT, 6" <blue> => TEA COSY'
        assert duckdb.sql(TOP_RULE).fetchall() == [(text, counts[day]["both"], "promoted", True)]

    results = {}
    for day in (1, 2, 3):
        results[day] = run(day)
        assert_shows(day)
    assert f"left out {counts[3]['filtered']} rows" in Path(results[3].path, "manifest.json").read_text()
    assert "TEA COSY" in Path(results[3].path, "report.html").read_text()

    results[4] = run(4)
    assert_shows(3)
    with pytest.raises(HeadframeError, match="No file"):
        run(5)
    assert headframe.rollback("shop", store="store") == results[2].version
    assert_shows(2)
    results[6] = run(6)
    assert_shows(6)

    assert {path.name for path in Path("store/shop/versions").iterdir()} == {results[day].version for day in (2, 6)}
    values = {day: result.metrics["hit_rate"] for day, result in results.items()}
    outcomes = {4: "refused", 5: "stopped"}
    assert duckdb.sql(RUNS).fetchall() == [(day, outcomes.get(day, "promoted"), values.get(day)) for day in range(1, 7)]

    # New invoices need neither descriptions nor quantities, and cancellations are scored too.
    Path("new.csv").write_text("InvoiceNo,StockCode\nC1,85123a\n")
    [scored] = pq.read_table(headframe.score("shop", "new.csv", "scores", store="store").path).to_pylist()
    assert (scored["InvoiceNo"], scored["prediction"][0], scored["prediction_labels"][0]) == (
        "C1",
        "85099B",
        "TEA COSY",
    )
    assert scored["rule_text"][0] == 'TEAPOT, 6" <blue> => TEA COSY'
