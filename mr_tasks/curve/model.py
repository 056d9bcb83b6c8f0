"""The fit of all rows: the model that predicts."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.arrays import numbers
from headframe.core.dataset import Column
from headframe.core.model import Model, TableReader, Tally
from headframe.core.ranking import Histograms, entropy, ranking_metrics
from headframe.mr_tasks.curve import tables
from headframe.mr_tasks.curve.curves import Curve
from headframe.mr_tasks.curve.families import log_losses
from headframe.schemas.metrics import Metric


@dataclass(frozen=True)
class CurveModel(Model):
    curve: Curve
    parameters: np.ndarray
    root: np.ndarray
    """The parameters' covariance is variance * root @ root.T."""
    target: str
    variance: float
    """Of a row about the curve, on the scale that was fitted; NaN if there were no more rows than parameters."""
    confidence: float
    quantile: float
    """How many standard errors an interval reaches to either side."""
    typical: float
    """The median response. Sums of squares are taken about it, so that a large offset costs no digits."""
    mean: float
    """Of the training responses: the baseline's prediction."""
    p_values: np.ndarray
    """One for each of the curve's `names`; NaN where there is no test."""
    findings: dict[str, pa.Table]
    """`split_fits`, `clusters` and `families`: published, but no part of predicting."""

    @property
    def inputs(self) -> list[Column]:
        return [predictor.column for predictor in self.curve.design.predictors]

    def predict(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        values = np.hstack([self._with_interval(part) for part in self.curve.design.slices(rows)])
        undefined = ~np.isfinite(values[0])
        prediction, lower, upper = (pa.array(line, mask=undefined | ~np.isfinite(line)) for line in values)
        imputed = np.zeros(len(rows), bool)
        for column in self.inputs:
            if (given := rows.column(column.name)).null_count:
                imputed |= given.is_null().to_numpy(zero_copy_only=False)
        return {
            "prediction": prediction,
            "lower": lower,
            "upper": upper,
            "covered": pa.array(~undefined),
            "missing_value": pa.array(imputed),
            "unseen_category": pa.array(self.curve.design.unseen(rows)),
            "out_of_range": self.curve.design.out_of_range(rows),
        }

    def tally(self, rows: pa.RecordBatch) -> Tally:
        design, link = self.curve.design, self.curve.link_at(self.parameters)
        eta = np.concatenate([self._line(design.matrix(part)) for part in design.slices(rows)])
        y, predicted = numbers(rows.column(self.target)), link.response(eta)
        covered = np.isfinite(predicted)
        # Leaving such rows out would flatter a curve that cannot take them.
        errors = y - (predicted if covered.all() else np.where(covered, predicted, self.typical))
        offsets, deviations = y - self.typical, y - self.mean
        tally: Tally = {
            "rows": len(y),
            "covered": np.count_nonzero(covered),
            "unseen": np.count_nonzero(design.unseen(rows)),
            "squared_error": errors @ errors,
            "absolute_error": np.abs(errors).sum(),
            "offset": offsets.sum(),
            "baseline_squared_error": deviations @ deviations,
            "baseline_absolute_error": np.abs(deviations).sum(),
            "squared_offset": offsets @ offsets,
        }
        if link.shape == "probability":
            tally |= {"log_loss": log_losses(eta, y).sum(), "correct": np.count_nonzero((eta > 0) == y)}
            histograms = Histograms(1)
            histograms.add(np.nan_to_num(predicted).astype(np.float32)[:, None], np.where(y == 1, 0, -1))
            [tally["ranking"]] = histograms.rankings()
        return tally

    def metrics(self, tally: Tally) -> list[Metric]:
        rows = tally["rows"]
        spread, metrics = tally["squared_offset"] - tally["offset"] ** 2 / rows, []
        for whose in ("", "baseline_"):
            squared, absolute = tally[f"{whose}squared_error"], tally[f"{whose}absolute_error"]
            metrics += [Metric(f"{whose}rmse", math.sqrt(squared / rows)), Metric(f"{whose}mae", absolute / rows)]
            if spread > 1e-12 * tally["squared_offset"]:
                metrics.append(Metric(f"{whose}r2", 1 - squared / spread))
        if "ranking" in tally:
            counts = tally["ranking"].counts.sum(axis=1)
            metrics += [
                *ranking_metrics({"1": tally["ranking"]}, "1"),
                Metric("log_loss", tally["log_loss"] / counts.sum()),
                Metric("baseline_log_loss", entropy(counts)),
                Metric("accuracy", tally["correct"] / counts.sum()),
                Metric("baseline_accuracy", counts.max() / counts.sum()),
            ]
        return [
            *metrics,
            Metric("coverage", tally["covered"] / rows),
            Metric("rows", rows),
            Metric("unseen_category_rows", tally["unseen"]),
        ]

    def summary(self) -> list[Metric]:
        summary = [Metric("terms", int(self.root.any(axis=1).sum()))]
        if self.findings:
            summary.append(Metric("clusters", len(self.findings["clusters"].column("cluster").unique())))
        return summary

    def to_tables(self) -> dict[str, pa.Table]:
        errors = self.curve.standard_errors(self.root, self.variance)
        settings = {name: getattr(self, name) for name in tables.MODEL_SETTINGS}
        return {
            "coefficients": tables.coefficients(
                self.curve, self.curve.in_data_units(self.parameters), errors, self.p_values
            ),
            **self.findings,
            **tables.write_curve(self.curve, self.parameters, self.root, settings),
        }

    @classmethod
    def from_tables(cls, read: TableReader) -> Self:
        p_values = tables.read_p_values(read)
        curve, parameters, root, settings = tables.read_curve(read)
        return cls(
            curve,
            parameters,
            root,
            **settings,
            p_values=p_values,
            findings={name: read(name) for name in tables.FINDINGS},
        )

    def _line(self, matrix: np.ndarray) -> np.ndarray:
        eta = self.curve.line(self.parameters, matrix)
        for undefined in self.curve.design.undefined(matrix).values():
            eta[undefined] = np.nan
        return eta

    @np.errstate(all="ignore")
    def _with_interval(self, rows: pa.RecordBatch) -> np.ndarray:
        """(3, rows): the prediction and its bounds, on the scale that was fitted."""
        curve, link = self.curve, self.curve.link_at(self.parameters)
        matrix = curve.design.matrix(rows, spare=curve.fits_ceiling)
        eta = self._line(matrix)
        is_probability = link.shape == "probability"
        on_original_scale = curve.refined and not is_probability
        if on_original_scale:
            curve.differentiate(self.parameters, eta, matrix)
        whitened = self.root.T @ matrix
        leverage = np.einsum("ij,ij->j", whitened, whitened)
        # An outcome of 0 or 1 has no useful interval, so that of its probability is given.
        reach = self.quantile * np.sqrt(self.variance * (leverage + (not is_probability)))
        centre = link.response(eta)
        if on_original_scale:
            return np.array([centre, centre - reach, centre + reach])
        ends = link.response(eta - reach), link.response(eta + reach)
        return np.array([centre, np.minimum(*ends), np.maximum(*ends)])
