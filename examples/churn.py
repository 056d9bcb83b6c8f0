"""Customers of a subscription, and whether each has left. `python -m examples.churn` writes the tutorial's files."""

import numpy as np
import pyarrow as pa
from pyarrow.csv import write_csv

CHOICES = {
    "plan": {"monthly": 0.5, "annual": 0.35, "two_year": 0.15},
    "payment": {"card": 0.55, "invoice": 0.25, "direct_debit": 0.2},
    "region": {"north": 0.3, "south": 0.3, "east": 0.2, "west": 0.2},
}


def customers(rows: int, seed: int = 0) -> pa.Table:
    """The new and the idle leave, as do those who keep calling or pay late. The region and age say nothing."""
    random = np.random.default_rng(seed)
    kinds = {name: random.choice(list(shares), rows, p=list(shares.values())) for name, shares in CHOICES.items()}
    tenure, idle = random.integers(1, 73, rows), random.exponential(12, rows).round()
    calls, late = random.poisson(1.1, rows), random.poisson(0.4, rows)
    spend = random.lognormal(3.7, 0.5, rows).round(2)
    risk = (
        -4.4
        + 2.4 * (kinds["plan"] == "monthly") * np.exp(-tenure / 18)
        + 2.6 / (1 + np.exp((30 - idle) / 4))
        + 0.9 * np.maximum(calls - 1, 0)
        + 1.2 * late * (kinds["payment"] == "invoice")
        + 0.5 * np.log(spend / 40)
    )
    return pa.table(
        {
            "customer_id": np.arange(rows) + 1 + seed * rows,
            **kinds,
            "age": pa.array(random.integers(18, 80, rows), mask=random.random(rows) < 0.08),
            "tenure_months": tenure,
            "monthly_spend": spend,
            "days_since_login": idle,
            "support_calls": calls,
            "late_payments": late,
            "churned": np.where(random.random(rows) < 1 / (1 + np.exp(-risk)), "yes", "no"),
        }
    )


if __name__ == "__main__":
    write_csv(customers(30_000), "customers.csv")
    write_csv(customers(2_000, seed=100).drop_columns("churned"), "today.csv")
