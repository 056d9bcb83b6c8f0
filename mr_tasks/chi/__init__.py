"""Chi-FRBCS-BigData, a classifier of linguistic fuzzy rules (del Río, López, Benítez and Herrera, 2015)."""

from typing import TYPE_CHECKING

from headframe.core.algorithm import Algorithm, Implementation, Phase
from headframe.mr_tasks.chi.params import ChiParams

if TYPE_CHECKING:
    from headframe.core.model import Model

FIT_PASSES = 6


def _load() -> Implementation:
    from headframe.mr_tasks.chi import phases, picture

    return Implementation(
        {
            "domains": phases.domains,
            "search": phases.search,
            "select": phases.select,
            "build": phases.build,
            "weigh": phases.weigh,
            "fit": phases.fit,
        },
        picture.picture,
    )


def _load_model() -> "type[Model]":
    from headframe.mr_tasks.chi.model import ChiModel

    return ChiModel


ALGORITHM = Algorithm(
    name="chi",
    params=ChiParams,
    learns="classes",
    phases=(
        Phase("domains", "Find the classes, and each column's range or categories."),
        Phase("search", "Compact: search a sample for short rules.", when=lambda job: job.params.tries_compact),
        Phase(
            "select",
            "Grid: choose columns and their labels on validation rows.",
            when=lambda job: job.params.tries_grid and job.params.select,
        ),
        Phase("build", "Grid: build a rule base per split, and fuse them.", when=lambda job: job.params.tries_grid),
        Phase(
            "weigh",
            "Grid: weigh every rule on all rows.",
            when=lambda job: job.params.tries_grid and job.params.fusion == "exact",
        ),
        Phase(
            "fit",
            "Compact: fit the rules' weights together, on all rows.",
            when=lambda job: job.params.tries_compact,
            max_iterations=FIT_PASSES,
        ),
    ),
    load=_load,
    load_model=_load_model,
    gate_metric="auc",
    lower_is_better=frozenset({"log_loss"}),
)
