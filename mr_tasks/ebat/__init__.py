"""E-Bat: a swarm of bats selects features in the mappers, and trains a network in the reducer."""

from headframe.mr_tasks.algorithm import Algorithm, Phase
from headframe.mr_tasks.ebat.params import EbatParams

ALGORITHM = Algorithm(
    name="ebat",
    params=EbatParams,
    learns="classes",
    phases=(
        Phase("encode", "Find each column's scale and categories.", "headframe.mr_tasks.network.phases:encode"),
        Phase("select_and_train", "Map: select features on each split. Reduce: fuse the choices, train the network."),
    ),
    model="headframe.mr_tasks.ebat.model:BatNetwork",
    gate_metric="accuracy",
)
