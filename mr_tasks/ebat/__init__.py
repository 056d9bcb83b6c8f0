"""E-Bat: a swarm of bats selects features in the mappers, and trains a network in the reducer."""

from typing import TYPE_CHECKING

from headframe.core.algorithm import Algorithm, Implementation, Phase
from headframe.mr_tasks.ebat.params import EbatParams

if TYPE_CHECKING:
    from headframe.core.model import Model


def _load() -> Implementation:
    from headframe.mr_tasks.ebat import phases, picture
    from headframe.mr_tasks.network.phases import encode

    return Implementation({"encode": encode, "select_and_train": phases.select_and_train}, picture.picture)


def _load_model() -> "type[Model]":
    from headframe.mr_tasks.ebat.model import BatNetwork

    return BatNetwork


ALGORITHM = Algorithm(
    name="ebat",
    params=EbatParams,
    learns="classes",
    phases=(
        Phase("encode", "Find each column's scale, quantiles and categories."),
        Phase("select_and_train", "Map: select features on each split. Reduce: fuse the choices, train the network."),
    ),
    load=_load,
    load_model=_load_model,
    gate_metric="auc",
    lower_is_better=frozenset({"log_loss"}),
)
