"""SQL for those who run none of our code: a model as one SELECT, and the statements that declare a job's tables.

A model is built once, as sqlglot expressions, and written out in each dialect.

query.py       the SELECT, and the values that it computes on the way
inputs.py      a table's columns as the model takes them
derived.py     `source.derive` in each dialect
chi.py         a compact rule base
curve.py       a curve
tables.py      CREATE EXTERNAL TABLE
"""

from pathlib import Path

from headframe.export.chi import chi_prediction
from headframe.export.curve import curve_prediction
from headframe.export.inputs import Inputs
from headframe.export.query import Dialect, Query
from headframe.export.tables import table_statements
from headframe.mr_tasks.chi.compact.model import CompactModel
from headframe.mr_tasks.chi.grid.model import GridModel
from headframe.mr_tasks.curve.model import CurveModel
from headframe.schemas.errors import HeadframeError
from headframe.steps.score import load

__all__ = ["model_sql", "table_statements"]


def model_sql(
    name: str, table: str, dialect: Dialect = "duckdb", *, store: str | Path | None = None, version: str | None = None
) -> str:
    """One SELECT that gives the table's columns and `prediction`, by a job's champion or the given version."""
    published, query = load(name, store=store, version=version), Query(dialect)
    model, inputs = published.model, Inputs(query, published.spec)
    if isinstance(model, CompactModel):
        prediction = chi_prediction(model, inputs)
    elif isinstance(model, CurveModel):
        prediction = curve_prediction(model, inputs)
    elif isinstance(model, GridModel):
        raise HeadframeError(
            f"{name} {published.version} is a grid of {len(model.consequents):,} rules, and grids grow too large for "
            "SQL. Train with `params.rule_base: compact`, or use `headframe score`."
        )
    else:
        raise HeadframeError(
            f"{name} {published.version} is neither a compact Chi nor a curve, which alone are small enough for SQL. "
            "Use `headframe score`."
        )
    return query.select(prediction, table).replace("SELECT", f"SELECT /* {name} {published.version} */", 1)
