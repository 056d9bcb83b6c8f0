"""Chi-FRBCS-BigData, a classifier of linguistic fuzzy rules (del Río, López, Benítez and Herrera, 2015)."""

from headframe.core.algorithm import Algorithm, Implementation, Phase
from headframe.mr_tasks.chi.params import ChiParams


def _load() -> Implementation:
    from headframe.mr_tasks.chi import model, phases, picture

    return Implementation(
        {"domains": phases.domains, "select": phases.select, "build": phases.build, "weigh": phases.weigh},
        model.ChiModel,
        picture.picture,
    )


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
    gate_metric="auc",
    lower_is_better=frozenset({"log_loss"}),
)
