"""Generated business tables, as CSV."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench

BLOCK = 1_000_000


def customers_file(bench: Bench, rows: int) -> Path:
    """The example's customers, with 13 more columns that say nothing. Our speed was tuned on this table."""
    return _file(bench, f"customers-{rows}.csv", rows, _customers)


def loans_file(bench: Bench, rows: int, seed: int = 0) -> Path:
    """Defaults that follow ratios and products of columns, with gaps and text ids. Nothing was tuned on this table."""
    return _file(bench, f"loans-{rows}-{seed}.csv", rows, lambda number, size: _loans([seed, number], size))


def _file(bench: Bench, name: str, rows: int, block: Callable[[int, int], Any]) -> Path:
    from pyarrow.csv import WriteOptions, write_csv

    def write(path: Path) -> None:
        with path.open("wb") as file:
            for start in range(0, rows, BLOCK):
                options = WriteOptions(include_header=not start, quoting_style="none")
                write_csv(block(start // BLOCK, min(BLOCK, rows - start)), file, options)

    return bench.file(name, write)


def _customers(number: int, size: int) -> Any:
    import numpy as np

    from examples.churn import customers

    random, table = np.random.default_rng([1, number]), customers(size, seed=number)
    for index in range(10):
        table = table.append_column(f"amount_{index}", [random.lognormal(3, 1, size).round(2)])
    for name, count in {"channel": 5, "device": 12, "branch": 60}.items():
        table = table.append_column(name, _words(name, count).take(random.integers(0, count, size)))
    return table


def _loans(seed: list[int], size: int) -> Any:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    random, effects = np.random.default_rng([2, *seed]), np.random.default_rng(2)
    income, score = random.lognormal(10.8, 0.6, size).round(), random.normal(690, 55, size).round()
    amount, term = (income**0.5 * random.lognormal(4, 0.7, size)).round(-1), random.choice([12, 36, 60], size)
    rate, used = (24 - score / 45 + random.normal(0, 2, size)).round(2), random.beta(2, 3, size).round(3)
    years, inquiries = random.exponential(6, size).round(1), random.poisson(1.2, size)
    ratios = random.normal(size=(8, size)).round(3)
    counts = {"purpose": 14, "state": 50, "home": 4, "employer_kind": 25, "product": 8, "office": 300}
    codes = {name: (count * random.random(size) ** 2).astype(int) for name, count in counts.items()}
    odds = -4.3 + 0.7 * np.log(amount / term / income * 140) + (690 - score) / 80 + 3 * used**2 * (inquiries > 1)
    odds += 0.5 * ratios[0] * ratios[1] + 0.4 * np.sin(2 * ratios[2]) + 0.8 * (years < 1) * (codes["home"] == 0)
    odds += sum(effects.normal(0, 0.3, counts[name])[codes[name]] for name in ("purpose", "state"))
    ids = pa.array(random.integers(10**11, 10**12, size)).cast(pa.string())
    return pa.table(
        {
            "loan_id": pc.binary_join_element_wise("LN", ids, "-"),
            "income": pa.array(income, mask=random.random(size) < 0.03),
            "years_employed": pa.array(years, mask=random.random(size) < 0.1),
            "credit_score": score,
            "amount": amount,
            "term": term,
            "rate": rate,
            "credit_used": used,
            "inquiries": inquiries,
            **{f"ratio_{index}": values for index, values in enumerate(ratios)},
            **{name: _words(name, counts[name]).take(found) for name, found in codes.items()},
            "defaulted": np.where(random.random(size) < 1 / (1 + np.exp(-odds)), "yes", "no"),
        }
    )


def _words(name: str, count: int) -> Any:
    import pyarrow as pa

    return pa.array([f"{name}_{each}" for each in range(count)])
