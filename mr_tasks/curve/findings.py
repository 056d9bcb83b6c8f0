"""What a run tells its reader beside the model: the splits' fits and clusters, and notes on anything set aside."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from headframe.mr_tasks.curve import tables
from headframe.mr_tasks.curve.choosing import FamilyFit
from headframe.mr_tasks.curve.curves import Curve
from headframe.mr_tasks.curve.model import CurveModel
from headframe.mr_tasks.curve.split_fits import SplitFit

_SPLIT_NOTES = {
    "too few rows": "have fewer rows than terms, and are in no cluster. Their rows count in the fit of all rows.",
    "not converged": "have no settled fit, and are in no cluster. Their rows count in the fit of all rows.",
    "partly fitted": "cannot fit every term, such as a category that they lack, and take those from the other splits.",
}


def cluster_tables(curve: Curve, fits: list[SplitFit]) -> dict[str, pa.Table]:
    split_tables, members = [], defaultdict(list)
    for fit in fits:
        unknown = np.full(curve.width, np.nan)
        linearised, errors = (curve.in_data_units(fit.parameters), fit.errors) if fit.is_usable else (unknown, unknown)
        labels = {"split": fit.split, "cluster": fit.cluster, "rows": fit.rows, "status": fit.status}
        estimated = tables.estimate_rows(curve, linearised, errors, **labels)
        split_tables.append(pa.Table.from_pylist(estimated, tables.SPLIT_FITS))
        if fit.cluster is not None:
            members[fit.cluster].append((linearised, errors, fit.rows))
    cluster_rows = []
    for cluster, group in members.items():
        estimates, errors, rows = map(np.array, zip(*group, strict=True))
        centre, error = estimates.mean(axis=0), np.hypot.reduce(errors, axis=0) / len(group)
        cluster_rows += tables.estimate_rows(curve, centre, error, cluster=cluster, splits=len(group), rows=rows.sum())
    return {
        "split_fits": pa.concat_tables([tables.SPLIT_FITS.empty_table(), *split_tables]).combine_chunks(),
        "clusters": pa.Table.from_pylist(cluster_rows, tables.CLUSTERS),
    }


def families_table(families: list[FamilyFit], winner: FamilyFit) -> pa.Table:
    rows = [
        {**vars(one.curve), "chosen": one is winner, "validation_rmse": one.validation_rmse, "fault": one.fault}
        for one in families
    ]
    return pa.Table.from_pylist(rows, tables.FAMILIES)


def listed(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")


def notes_on_fit(model: CurveModel, winner: FamilyFit) -> Iterator[str]:
    curve, linearised, search = model.curve, winner.fitted.linearised, winner.search
    if left_out := [name for name, line in zip(curve.names, model.root, strict=False) if not line.any()]:
        shown = listed([*map(repr, left_out)])
        yield f"Left out as constant, or collinear with earlier terms: {shown}. The estimate is given as 0."
    if linearised.unlinearised:
        fate = "The refined fit uses them." if curve.refined else "Set `refine: true` to use them."
        yield (
            f"The linearised fit leaves out {linearised.unlinearised:,} rows where {model.target!r} is 0 or of the "
            f"opposite sign to the curve, and so has no logarithm. {fate}"
        )
    if not search.converged:
        cause = {
            "probability": "A predictor may separate the 0s from the 1s, which sends its coefficient to infinity.",
            "growth": "The data may show no ceiling.",
        }.get(curve.link.shape, "The family may not suit the data.")
        yield f"Refining had not converged after {search.passes} passes; the best fit so far is published. {cause}"
    if np.isnan(model.variance):
        yield "There are only as many rows as coefficients, so there are no standard errors or intervals."
    has_factor = curve.link.shape == "exponential" and curve.design.intercept
    if has_factor and abs(curve.in_data_units(model.parameters)[0]) > np.log(np.finfo(float).max):
        yield "The intercept is beyond what a float can hold. Its logarithm is in the column `linearised`."


def notes_on_splits(fits: list[SplitFit], wanted: int) -> Iterator[str]:
    for status, count in Counter(fit.status for fit in fits).items():
        if status in _SPLIT_NOTES:
            yield f"{count} of {len(fits)} splits {_SPLIT_NOTES[status]}"
    found = len({fit.cluster for fit in fits} - {None})
    if found < wanted:
        models = "1 distinct model" if found == 1 else f"{found} distinct models"
        yield f"The splits gave {models}, so the clusters number {found} rather than {wanted}."
