"""CPBPNN's phases. No round's training depends on another's, so one job trains them all."""

import logging
from dataclasses import replace

from headframe.core.run import Run, Saved, by_key
from headframe.mr_tasks.cpbpnn.cascade import Round, next_round
from headframe.mr_tasks.cpbpnn.jobs import Ensemble, NetworkTask, TrainVoters
from headframe.mr_tasks.cpbpnn.params import CpbpnnParams
from headframe.mr_tasks.network.phases import Plan

log = logging.getLogger(__name__)

ENSEMBLES = Saved[list[Ensemble]]("ensembles")
ROUNDS = Saved[list[list[Round]]]("rounds")


def train(run: Run[CpbpnnParams]) -> None:
    params, plan = run.params, Plan[CpbpnnParams].of(run)
    training_sets = [replace(each, encoding=each.encoding.bounded()) for each in plan.training_sets]
    plan = replace(plan, training_sets=training_sets)
    # The last fit trains on every row that another does, so it has every class.
    labels = [None] if params.shares_hidden else plan.training_sets[-1].classes
    tasks = [NetworkTask(voter, label) for voter in range(params.voters) for label in labels]
    ensembles: list[Ensemble] = by_key(run.map_reduce(TrainVoters, plan, tasks))
    if params.cascade:
        run.save(ENSEMBLES, ensembles)
    else:
        run.save_models([ensemble.model for ensemble in ensembles])


def add_round(run: Run[CpbpnnParams], number: int) -> bool:
    """Add a round to each fit's cascade, from the scores that `train` left: it runs no job."""
    ensembles = run.load(ENSEMBLES)
    classes = ensembles[-1].model.classes
    cascades: list[list[Round]] = run.load(ROUNDS.at(number - 1)) if number > 1 else [[] for _ in ensembles]
    for (model, validation), rounds in zip(ensembles, cascades, strict=True):
        if number <= len(model.classes):
            rounds.append(next_round(validation, rounds))
    run.save(ROUNDS.at(number), cascades)

    label, threshold, rows_in, accepted, correct = cascades[-1][-1]
    log.info(
        "  class %r at %g: %d validation rows in, %d accepted, %d correct, %d passed on",
        *(classes[label], threshold, rows_in, accepted, correct, rows_in - accepted),
    )
    if number < len(classes):
        return False
    run.save_models([replace(each.model, rounds=rounds) for each, rounds in zip(ensembles, cascades, strict=True)])
    return True
