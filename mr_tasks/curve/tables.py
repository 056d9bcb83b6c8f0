"""The tables under a curve's `model/` folder. docs/outputs.md describes each column."""

from typing import Any

import numpy as np
import pyarrow as pa

from headframe.core.dataset import Column
from headframe.core.model import TableReader
from headframe.mr_tasks.curve.curves import Curve
from headframe.mr_tasks.curve.families import Link
from headframe.mr_tasks.curve.terms import Categorical, Design, Numeric

FINDINGS = ("split_fits", "clusters", "families")
MODEL_SETTINGS = ("target", "variance", "confidence", "quantile", "typical", "mean")

_TEXT, _NUMBER, _SMALL, _COUNT, _FLAG = pa.string(), pa.float64(), pa.int32(), pa.int64(), pa.bool_()
_ESTIMATES = {"term": _TEXT, "estimate": _NUMBER, "std_error": _NUMBER, "linearised": _NUMBER}

COEFFICIENTS = pa.schema(_ESTIMATES)
SPLIT_FITS = pa.schema({"split": _SMALL, "cluster": _SMALL, "rows": _COUNT, "status": _TEXT, **_ESTIMATES})
CLUSTERS = pa.schema({"cluster": _SMALL, "splits": _SMALL, "rows": _COUNT, **_ESTIMATES})
FAMILIES = pa.schema({"family": _TEXT, "degree": _SMALL, "chosen": _FLAG, "validation_rmse": _NUMBER, "fault": _TEXT})

_NUMERIC = {"transform": _TEXT, "degree": _SMALL, **dict.fromkeys(["centre", "scale", "fill", "low", "high"], _NUMBER)}
_CATEGORICAL = {"categories": pa.list_(_TEXT), "has_missing": _FLAG, "has_baseline": _FLAG}
PREDICTORS = pa.schema({"name": _TEXT, "kind": _TEXT, "source_type": _TEXT, **_NUMERIC, **_CATEGORICAL})


def estimate_rows(curve: Curve, linearised: np.ndarray, errors: np.ndarray, **labels: Any) -> list[dict[str, Any]]:
    """A row per term, given its coefficient in the linearised equation. What is not finite is null."""
    columns = *curve.stated(linearised, errors), linearised[: len(curve.design.names)]
    estimates, errors_, lines = ([value if np.isfinite(value) else None for value in column] for column in columns)
    return [
        {**labels, "term": term, "estimate": estimate, "std_error": error, "linearised": line}
        for term, estimate, error, line in zip(curve.names, estimates, errors_, [*lines, None], strict=False)
    ]


def coefficients(curve: Curve, linearised: np.ndarray, errors: np.ndarray, p_values: np.ndarray) -> pa.Table:
    table = pa.Table.from_pylist(estimate_rows(curve, linearised, errors), COEFFICIENTS)
    return table.append_column("p_value", pa.array(p_values, mask=np.isnan(p_values)))


def read_p_values(read: TableReader) -> np.ndarray:
    """Formats 1 and 2 have none."""
    table = read("coefficients")
    return table["p_value"].to_numpy() if "p_value" in table.column_names else np.full(len(table), np.nan)


def write_curve(
    curve: Curve, parameters: np.ndarray, root: np.ndarray, settings: dict[str, Any]
) -> dict[str, pa.Table]:
    """The model as it computes, with centred terms: scoring from `coefficients` would lose digits."""
    about = {
        "family": curve.family,
        "degree": curve.degree,
        "intercept": curve.design.intercept,
        "refined": curve.refined,
        "shape": curve.link.shape,
        "height": curve.link.height,
    }
    predictors = [{**vars(predictor.column), **vars(predictor)} for predictor in curve.design.predictors]
    return {
        "settings": pa.Table.from_pylist([about | settings]),
        "predictors": pa.Table.from_pylist(predictors, PREDICTORS),
        "parameters": pa.table({"term": curve.names[: curve.width], "value": parameters, "root": root.tolist()}),
    }


def read_curve(read: TableReader) -> tuple[Curve, np.ndarray, np.ndarray, dict[str, Any]]:
    [about], fitted = read("settings").to_pylist(), read("parameters").to_pydict()
    about.setdefault("mean", about["typical"])  # Stored since format 3.
    design = Design(about["intercept"], [_predictor(row) for row in read("predictors").to_pylist()])
    curve = Curve(about["family"], about["degree"], design, Link(about["shape"], about["height"]), about["refined"])
    return curve, np.array(fitted["value"]), np.array(fitted["root"]), {name: about[name] for name in MODEL_SETTINGS}


def _predictor(row: dict[str, Any]) -> Numeric | Categorical:
    column = Column(row["name"], row["kind"], row["source_type"])
    if column.kind == "numeric":
        return Numeric(column, **{name: row[name] for name in _NUMERIC if name in row})
    return Categorical(column, **{name: row[name] for name in _CATEGORICAL})
