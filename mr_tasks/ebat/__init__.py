"""E-Bat: a swarm of bats selects features in the mappers, and trains a network in the reducer."""

from headframe.core.algorithm import Algorithm, Implementation, Phase
from headframe.mr_tasks.ebat.params import EbatParams


def _load() -> Implementation:
    from headframe.mr_tasks.ebat import model, phases, picture
    from headframe.mr_tasks.network.phases import encode

    return Implementation(
        {"encode": encode, "select_and_train": phases.select_and_train}, model.BatNetwork, picture.picture
    )


ALGORITHM = Algorithm(
    name="ebat",
    params=EbatParams,
    learns="classes",
    phases=(
        Phase("encode", "Find each column's scale and categories."),
        Phase("select_and_train", "Map: select features on each split. Reduce: fuse the choices, train the network."),
    ),
    load=_load,
    gate_metric="auc",
    lower_is_better=frozenset({"log_loss"}),
)
