"""Chi's phases. Classifying is `headframe.core.measure`, which every algorithm shares."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from headframe.core.calibration import Calibration
from headframe.core.decision import DecisionRule, check_classes
from headframe.core.run import SAMPLE, Run, Saved
from headframe.core.splits import DRAW, validation_draws
from headframe.infra.mapreduce import ArrayJob
from headframe.mr_tasks.chi import rules
from headframe.mr_tasks.chi.jobs import Build, Select, Selection, Training, Weigh
from headframe.mr_tasks.chi.model import ChiModel
from headframe.mr_tasks.chi.params import PAPER_LABELS, ChiParams
from headframe.mr_tasks.chi.partitions import even_partition
from headframe.mr_tasks.chi.rules import Rules
from headframe.schemas.errors import HeadframeError

MAX_COLUMNS = 1_000
"""A row matches its own rule by at least 0.5 in each column, and 0.5 ** 1000 is near the smallest float."""
SELECTION_ROWS = 100_000_000
"""The most that `select` reads for its sample. Every task sends its reducer some, so there must not be thousands."""

EVEN = Saved[list[Training]]("even")
SELECTED = Saved[list[Training]]("selected")
UNWEIGHED = Saved[list[Rules]]("unweighed")


def domains(run: Run[ChiParams]) -> None:
    target, features = run.dataset.target, run.dataset.features
    assert target is not None
    if len(features) > MAX_COLUMNS and not run.params.select:
        raise HeadframeError(
            f"Chi's rules can hold {MAX_COLUMNS:,} columns, not {len(features):,}. "
            "Use `select: true`, or list fewer in `source.features`."
        )
    trainings, reasoning = [], run.params.reasoning or "winner"
    for fit in run.fits:
        profiles = run.dataset.profiles(fit)
        classes = profiles[target.name].categories
        partitions = [
            even_partition(column, profiles[column.name], run.params.labels or PAPER_LABELS)
            for column in features
            if profiles[column.name].varies
        ]
        decision, calibration = DecisionRule.of(run.params, classes), Calibration.identity(len(classes))
        training = Training(fit, target, [*classes], [*classes.values()], decision, calibration, partitions, reasoning)
        trainings.append(training if run.params.select else _calibrated(run, training))
    check_classes(run, classes)
    if constant := [column.name for column in features if not profiles[column.name].varies]:
        run.note(f"Left out, being constant in the training rows: {', '.join(constant)}.")
    run.save(EVEN, trainings)


def _calibrated(run: Run[ChiParams], training: Training) -> Training:
    """On staging's sample, since without `select` no job draws one."""
    rows = run.load(SAMPLE).to_batches()[0]
    if DRAW not in rows.schema.names:
        rows = rows.append_column(DRAW, np.arange(len(rows)))
    rows = training.fit.rows(rows)
    trials = training.trials(rows.take(np.argsort(validation_draws(rows), stable=True)), run.params)
    return replace(training, calibration=trials.calibrate(training.partitions))


def select(run: Run[ChiParams]) -> None:
    trainings, dataset = run.load(EVEN), run.dataset
    read = (
        dataset.enough_splits(SELECTION_ROWS / dataset.rows) if dataset.rows > SELECTION_ROWS else dataset.file_ranges
    )
    profiles = list(map(dataset.profiles, run.fits))
    config = Selection(trainings, profiles, run.params, run.job.seed, len(read) / dataset.split_count)
    chosen = dict(run.map_reduce(Select, config, read, reducers=len(trainings)))
    if (share := chosen[len(trainings) - 1].proposing) < 1:
        rows = share * sum(trainings[-1].class_rows)
        run.note(f"Rules from every row would be too many, so about {rows:,.0f} rows propose them. All weigh them.")
    run.save(SELECTED, [chosen[fit] for fit in range(len(trainings))])


def build(run: Run[ChiParams]) -> None:
    trainings = _trainings(run)
    rule_bases = [rules.union(shares) for shares in _shares_by_fit(run, Build, (trainings, run.params.fusion))]
    if run.params.fusion == "exact":
        run.save(UNWEIGHED, rule_bases)
    else:
        _finish(run, trainings, rule_bases)


def weigh(run: Run[ChiParams]) -> None:
    trainings, unweighed = _trainings(run), run.load(UNWEIGHED)
    sums = map(np.concatenate, _shares_by_fit(run, Weigh, (trainings, unweighed)))
    weights = (training.decision.weights for training in trainings)
    _finish(run, trainings, map(rules.weigh, unweighed, sums, weights))


def _finish(run: Run[ChiParams], trainings: list[Training], rule_bases: Iterable[Rules]) -> None:
    models = [
        ChiModel(
            training.target,
            training.classes,
            training.calibration,
            training.decision,
            training.class_rows,
            training.partitions,
            rules.ranked(rule_base, training.decision.weights, run.params.max_rules),
            training.reasoning,
        )
        for training, rule_base in zip(trainings, rule_bases, strict=True)
    ]
    if not models[-1].rules:
        run.note("No rule has a positive weight, so every row gets the most common class. Try more `labels`.")
    run.save_models(models)


def _trainings(run: Run[ChiParams]) -> list[Training]:
    return run.load(SELECTED if run.params.select else EVEN)


def _shares_by_fit(run: Run[ChiParams], job: type[ArrayJob[Any]], config: tuple[Any, ...]) -> list[list[Any]]:
    fits, shares = len(run.fits), run.dataset.reducers
    tasks = run.dataset.file_ranges if run.params.fusion == "exact" else run.dataset.splits
    found = dict(run.map_reduce(job, (*config, shares), tasks, reducers=fits * shares))
    return [[found[fit, share] for share in range(shares)] for fit in range(fits)]
