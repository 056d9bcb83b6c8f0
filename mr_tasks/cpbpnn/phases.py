"""CPBPNN's phases. No round's training depends on another's, so one job trains them all."""

import logging
from dataclasses import replace

from headframe.core.run import Run, Saved
from headframe.mr_tasks.cpbpnn.cascade import Round, Validation, next_round
from headframe.mr_tasks.cpbpnn.jobs import Seat, TrainVoters
from headframe.mr_tasks.cpbpnn.model import Cascade
from headframe.mr_tasks.cpbpnn.params import CpbpnnParams
from headframe.mr_tasks.network.classifier import learning_curve_table
from headframe.mr_tasks.network.phases import Plan

log = logging.getLogger(__name__)

ENSEMBLES = Saved[list[Cascade]]("ensembles")
VALIDATIONS = Saved[tuple[list[Validation], list[str]]]("validations")
ROUNDS = Saved[list[list[Round]]]("rounds")


def train(run: Run[CpbpnnParams]) -> None:
    params, plan = run.params, Plan[CpbpnnParams].of(run)
    labels: list[str | None] = [None]
    if params.cascade and not params.share_hidden:
        # The published fit trains on every row that another does.
        labels = [*plan.training_sets[-1].classes]
    seats = [Seat(voter, label) for voter in range(params.voters) for label in labels]
    by_fit = dict(run.map_reduce(TrainVoters, plan, seats))

    ensembles = []
    for fit, training_set in enumerate(plan.training_sets):
        networks, curves = map(list, zip(*by_fit[fit][0], strict=True))
        ensembles.append(
            Cascade(
                training_set.target,
                training_set.classes,
                by_fit[fit][2],
                training_set.decision,
                training_set.encoding,
                networks,
                learning_curve_table(curves),
                share_hidden=labels == [None],
                rounds=[],
            )
        )
    if params.cascade:
        run.save(ENSEMBLES, ensembles)
        run.save(VALIDATIONS, ([by_fit[fit][1] for fit in range(len(ensembles))], ensembles[-1].classes))
    else:
        run.save_models(ensembles)


def add_round(run: Run[CpbpnnParams], number: int) -> bool:
    """Add a round to each fit's cascade, from the scores that `train` left: it runs no job."""
    validations, classes = run.load(VALIDATIONS)
    cascades: list[list[Round]] = run.load(ROUNDS.at(number - 1)) if number > 1 else [[] for _ in validations]
    for validation, rounds in zip(validations, cascades, strict=True):
        if number <= len(validation.majority):
            rounds.append(next_round(validation, rounds))
    run.save(ROUNDS.at(number), cascades)

    label, threshold, rows_in, accepted, correct = cascades[-1][-1]
    log.info(
        "  class %r at %g: %d validation rows in, %d accepted, %d correct, %d passed on",
        *(classes[label], threshold, rows_in, accepted, correct, rows_in - accepted),
    )
    if number < len(classes):
        return False
    run.save_models(
        [replace(model, rounds=rounds) for model, rounds in zip(run.load(ENSEMBLES), cascades, strict=True)]
    )
    return True
