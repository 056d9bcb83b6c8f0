"""Curve regression: a fit per split, k-means of those fits, and the exact fit of all rows.

phases.py and jobs.py follow the paper, and split_fits.py holds its map and reduce algorithms. The mathematics is in
families.py (the linearisations), qr.py and least_squares.py (fitting), and refining.py (Gauss-Newton steps).
"""

from typing import TYPE_CHECKING, Any

from headframe.core.algorithm import Algorithm, Implementation, Phase
from headframe.mr_tasks.curve.params import MAX_ITERATIONS, CurveParams
from headframe.schemas.job import Job

if TYPE_CHECKING:
    from headframe.core.model import Model


def _may_iterate(job: Job[Any]) -> bool:
    return job.params.family not in ("linear", "logarithmic", "reciprocal")


def _load() -> Implementation:
    from headframe.mr_tasks.curve import phases, picture

    return Implementation(
        {"survey": phases.survey, "fit": phases.fit, "refine": phases.refine, "choose": phases.choose}, picture.picture
    )


def _load_model() -> "type[Model]":
    from headframe.mr_tasks.curve.model import CurveModel

    return CurveModel


ALGORITHM = Algorithm(
    name="curve",
    params=CurveParams,
    learns="numbers",
    phases=(
        Phase("survey", "Make the curve's terms from each column's range or categories."),
        Phase("fit", "Map: linearise and fit each split. Reduce: cluster the fits, and merge their QR factors."),
        Phase(
            "refine",
            "Take one Gauss-Newton step on the original scale.",
            when=_may_iterate,
            max_iterations=MAX_ITERATIONS,
        ),
        Phase("choose", "Settle on a family, and state its coefficients in the data's units."),
    ),
    load=_load,
    load_model=_load_model,
    gate_metric="rmse",
    lower_is_better=frozenset({"rmse", "mae", "log_loss"}),
)
