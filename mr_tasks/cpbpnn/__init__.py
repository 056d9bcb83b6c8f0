"""CPBPNN: a cascade of ensembles of back-propagation networks, a class a round."""

from typing import TYPE_CHECKING

from headframe.core.algorithm import Algorithm, Implementation, Phase
from headframe.mr_tasks.cpbpnn.params import CpbpnnParams
from headframe.mr_tasks.network.params import MAX_CLASSES

if TYPE_CHECKING:
    from headframe.core.model import Model


def _load() -> Implementation:
    from headframe.mr_tasks.cpbpnn import phases, picture
    from headframe.mr_tasks.network.phases import encode

    return Implementation({"encode": encode, "train": phases.train, "round": phases.add_round}, picture.picture)


def _load_model() -> "type[Model]":
    from headframe.mr_tasks.cpbpnn.model import Cascade

    return Cascade


ALGORITHM = Algorithm(
    name="cpbpnn",
    params=CpbpnnParams,
    learns="classes",
    phases=(
        Phase("encode", "Find each column's scale, quantiles and categories."),
        Phase("train", "Train every round's voters at once: a mapper for each network, on its bootstrap sample."),
        Phase(
            "round",
            "Choose the next class and its threshold on validation rows, and pass the error set on.",
            when=lambda job: job.params.cascade,
            max_iterations=MAX_CLASSES,
        ),
    ),
    load=_load,
    load_model=_load_model,
    gate_metric="auc",
    lower_is_better=frozenset({"log_loss"}),
)
