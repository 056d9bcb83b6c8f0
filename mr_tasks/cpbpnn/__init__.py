"""CPBPNN: a cascade of ensembles of back-propagation networks, a class a round."""

from headframe.mr_tasks.algorithm import Algorithm, Phase
from headframe.mr_tasks.cpbpnn.params import CpbpnnParams
from headframe.mr_tasks.network.params import MAX_CLASSES

ALGORITHM = Algorithm(
    name="cpbpnn",
    params=CpbpnnParams,
    learns="classes",
    phases=(
        Phase("encode", "Find each column's scale and categories.", "headframe.mr_tasks.network.phases:encode"),
        Phase("train", "Train every round's voters at once: a mapper for each network, on its bootstrap sample."),
        Phase(
            "round",
            "Choose the next class and its threshold on validation rows, and pass the error set on.",
            "headframe.mr_tasks.cpbpnn.phases:add_round",
            when=lambda job: job.params.cascade,
            max_iterations=MAX_CLASSES,
        ),
    ),
    model="headframe.mr_tasks.cpbpnn.model:Cascade",
    gate_metric="accuracy",
)
