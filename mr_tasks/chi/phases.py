"""Chi's phases. Classifying is `headframe.core.measure`, which every algorithm shares."""

from dataclasses import replace
from typing import Any

import numpy as np

from headframe.core.calibration import Calibration
from headframe.core.dataset import Fit
from headframe.core.decision import DecisionRule, check_classes
from headframe.core.run import SAMPLE, Run, Saved, by_key
from headframe.core.splits import validation_draws
from headframe.infra.mapreduce import ArrayJob
from headframe.mr_tasks.chi import rules
from headframe.mr_tasks.chi.cross_validation import CrossValidation
from headframe.mr_tasks.chi.jobs import Build, Plan, Select, Selection, Training, Weigh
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
UNWEIGHED = Saved[list[Training]]("unweighed")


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
        model = ChiModel(
            target, [*classes], calibration, decision, [*classes.values()], partitions, Rules.none(), reasoning
        )
        trainings.append(Training(fit, model if run.params.select else _calibrated(run, fit, model)))
    check_classes(run, classes)
    if constant := [column.name for column in features if not profiles[column.name].varies]:
        run.note(f"Left out, being constant in the training rows: {', '.join(constant)}.")
    run.save(EVEN, trainings)


def _calibrated(run: Run[ChiParams], fit: Fit, model: ChiModel) -> ChiModel:
    """On staging's sample, since without `select` no job draws one."""
    rows = fit.rows(run.load(SAMPLE).to_batches()[0])
    rows = rows.take(np.random.default_rng(run.job.seed).permutation(len(rows)))
    return CrossValidation(rows, validation_draws(rows), model, run.params).calibrated(model)


def select(run: Run[ChiParams]) -> None:
    trainings, dataset = run.load(EVEN), run.dataset
    read = (
        dataset.enough_splits(SELECTION_ROWS / dataset.rows) if dataset.rows > SELECTION_ROWS else dataset.file_ranges
    )
    profiles = list(map(dataset.profiles, run.fits))
    config = Selection(trainings, profiles, run.params, run.job.seed, len(read) / dataset.split_count)
    chosen = by_key(run.map_reduce(Select, config, read, reducers=len(trainings)))
    if (share := chosen[-1].proposing) < 1:
        rows = share * sum(trainings[-1].model.class_rows)
        run.note(f"Rules from every row would be too many, so about {rows:,.0f} rows propose them. All weigh them.")
    run.save(SELECTED, chosen)


def build(run: Run[ChiParams]) -> None:
    trainings = []
    for training, shards in _run(run, Build, run.load(SELECTED if run.params.select else EVEN)):
        trainings.append(replace(training, model=replace(training.model, rules=rules.union(shards))))
    if run.params.fusion == "exact":
        run.save(UNWEIGHED, trainings)
    else:
        _finish(run, [training.model for training in trainings])


def weigh(run: Run[ChiParams]) -> None:
    models = []
    for training, shards in _run(run, Weigh, run.load(UNWEIGHED)):
        model = training.model
        models.append(replace(model, rules=rules.weigh(model.rules, np.concatenate(shards), model.decision.weights)))
    _finish(run, models)


def _finish(run: Run[ChiParams], models: list[ChiModel]) -> None:
    if not models[-1].rules:
        run.note("No rule has a positive weight, so every row gets the most common class. Try more `labels`.")
    limit = run.params.max_rules
    run.save_models([replace(each, rules=rules.ranked(each.rules, each.decision.weights, limit)) for each in models])


def _run(run: Run[ChiParams], job: type[ArrayJob[Plan]], trainings: list[Training]) -> list[tuple[Training, list[Any]]]:
    """Each training, with what the job gives for each of its shards."""
    plan = Plan(trainings, run.params.fusion, run.dataset.reducers)
    tasks = run.dataset.file_ranges if plan.fusion == "exact" else run.dataset.splits
    found = dict(run.map_reduce(job, plan, tasks, reducers=len(trainings) * plan.shards))
    return [(each, [found[fit, shard] for shard in range(plan.shards)]) for fit, each in enumerate(trainings)]
