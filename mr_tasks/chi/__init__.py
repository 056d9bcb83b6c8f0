"""Chi-FRBCS-BigData, a classifier of linguistic fuzzy rules (del Río, López, Benítez and Herrera, 2015)."""

from typing import TYPE_CHECKING

from headframe.core.algorithm import Algorithm, Implementation, Phase
from headframe.mr_tasks.chi.params import ChiParams

if TYPE_CHECKING:
    from headframe.core.model import Model


def _load() -> Implementation:
    from headframe.mr_tasks.chi import phases, picture

    return Implementation(
        {"domains": phases.domains, "select": phases.select, "build": phases.build, "weigh": phases.weigh},
        picture.picture,
    )


def _load_model() -> type[Model]:
    from headframe.mr_tasks.chi.model import ChiModel

    return ChiModel


ALGORITHM = Algorithm(
    name="chi",
    params=ChiParams,
    learns="classes",
    phases=(
        Phase("domains", "Divide each column's range or categories into labels."),
        Phase("select", "Choose columns and their labels on validation rows.", when=lambda job: job.params.select),
        Phase("build", "Build a rule base per split, and fuse them."),
        Phase("weigh", "Weigh every rule on all rows.", when=lambda job: job.params.fusion == "exact"),
    ),
    load=_load,
    load_model=_load_model,
    gate_metric="auc",
    lower_is_better=frozenset({"log_loss"}),
)
