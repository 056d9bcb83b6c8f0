"""Chi's phases. Classifying is `headframe.core.measure`, which every algorithm shares.

Each fit of a run chooses its rule base on its own training rows, so results are kept under the fits' indices.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from headframe.core.calibration import Calibration
from headframe.core.dataset import Fit
from headframe.core.decision import DecisionRule, check_classes
from headframe.core.profiles import Profiles
from headframe.core.run import SAMPLE, Run, Saved, by_key
from headframe.core.splits import ROW_GROUPS, Split, Splits, validation_draws
from headframe.infra.mapreduce import ArrayJob
from headframe.mr_tasks.chi import FIT_PASSES, choice, sample
from headframe.mr_tasks.chi.compact import jobs as compact
from headframe.mr_tasks.chi.compact.model import CompactModel
from headframe.mr_tasks.chi.grid import jobs as grid
from headframe.mr_tasks.chi.grid import rules
from headframe.mr_tasks.chi.grid.cross_validation import CrossValidation
from headframe.mr_tasks.chi.grid.model import GridModel
from headframe.mr_tasks.chi.grid.partitions import even_partition
from headframe.mr_tasks.chi.model import ChiModel
from headframe.mr_tasks.chi.params import PAPER_LABELS, ChiParams
from headframe.schemas.errors import HeadframeError

MAX_COLUMNS = 1_000
"""A row matches its own rule by at least 0.5 in each column, and 0.5 ** 1000 is near the smallest float."""
FEWEST_READ, MOST_READ = 250_000, 50_000_000
"""Rows that a job reads for its sample. Every task sends its reducer some, so there must not be thousands."""

EVEN = Saved[dict[int, grid.Training]]("even")
SEARCHED = Saved[list[compact.Searched]]("searched")
SELECTED = Saved[dict[int, grid.Training]]("selected")
UNWEIGHED = Saved[dict[int, grid.Training]]("unweighed")
GRIDS = Saved[dict[int, GridModel]]("grids")
DESCENTS = Saved[dict[int, compact.Fitting]]("descents")


def domains(run: Run[ChiParams]) -> None:
    target, features = run.dataset.target, run.dataset.features
    assert target is not None
    if len(features) > MAX_COLUMNS and not run.params.select:
        raise HeadframeError(
            f"Chi's rules can hold {MAX_COLUMNS:,} columns, not {len(features):,}. "
            "Use `select: true`, or list fewer in `source.features`."
        )
    trainings, reasoning = {}, run.params.reasoning or "winner"
    for index, each in enumerate(run.fits):
        profiles = run.dataset.profiles(each)
        classes = profiles[target.name].categories
        partitions = [
            even_partition(column, profiles[column.name], run.params.labels or PAPER_LABELS)
            for column in features
            if profiles[column.name].varies
        ]
        decision, calibration = DecisionRule.of(run.params, classes), Calibration.identity(len(classes))
        model = GridModel(
            target, [*classes], calibration, decision, [*classes.values()], partitions, rules.Rules.none(), reasoning
        )
        trainings[index] = grid.Training(each, model if run.params.select else _calibrated(run, each, model))
    check_classes(run, classes)
    if constant := [column.name for column in features if not profiles[column.name].varies]:
        run.note(f"Left out, being constant in the training rows: {', '.join(constant)}.")
    run.save(EVEN, trainings)


def _calibrated(run: Run[ChiParams], fit: Fit, model: GridModel) -> GridModel:
    """On staging's sample, since without `select` no job draws one."""
    rows = _staged_sample(run, fit)
    return CrossValidation(rows, validation_draws(rows), model, run.params).calibrated(model)[0]


def _staged_sample(run: Run[ChiParams], fit: Fit) -> pa.RecordBatch:
    rows = fit.rows(run.load(SAMPLE).to_batches()[0])
    return rows.take(np.random.default_rng(run.job.seed).permutation(len(rows)))


def search(run: Run[ChiParams]) -> None:
    trainings = [*run.load(EVEN).values()]
    profiles = [run.dataset.profiles(each.fit) for each in trainings]
    splits, samplings = _samplings(run, trainings, profiles, compact.quotas)
    config = compact.Searching([CompactModel.without_rules(each.model) for each in trainings], samplings, run.params)
    run.save(SEARCHED, by_key(run.map_reduce(compact.Search, config, splits, len(trainings))))


def select(run: Run[ChiParams]) -> None:
    trainings = [*run.load(EVEN).values()]
    searched = run.load(SEARCHED) if run.params.tries_compact else []
    profiles = [run.dataset.profiles(each.fit) for each in trainings]
    splits, samplings = _samplings(run, trainings, profiles, grid.quotas)
    found, selections = dict[int, grid.Selected](), dict[int, grid.Selection]()
    for index, (training, sampling) in enumerate(zip(trainings, samplings, strict=True)):
        rival = searched[index].figures if searched else None
        selection = grid.Selection(training, sampling, profiles[index], run.params, rival)
        if rival and (figures := _lost_trial(run, selection, rival, searched[index].rules)):
            found[index] = grid.Selected(None, figures)
        else:
            selections[index] = selection
    found |= run.map_reduce(grid.Select, selections, splits, len(selections)) if selections else {}
    last = found[len(trainings) - 1]
    if searched:
        run.note(choice.sentence(last.figures, searched[-1].figures))
    if last.training and last.training.proposing < 1:
        rows = last.training.proposing * sum(last.training.model.class_rows)
        run.note(f"Rules from every row would be too many, so about {rows:,.0f} rows propose them. All weigh them.")
    run.save(SELECTED, {index: each.training for index, each in sorted(found.items()) if each.training})


def _lost_trial(
    run: Run[ChiParams], selection: grid.Selection, rival: choice.Figures, rule_count: int
) -> choice.Figures | None:
    """The grid's figures, if a short trial is enough to decide against it."""
    rows = sum(selection.training.model.class_rows)
    if not (choice.needs_few_rules(rule_count, run.params.compact_rules, rows) or choice.is_unbeatable(rival)):
        return None
    figures = selection.trial(_staged_sample(run, selection.training.fit))
    return None if choice.is_promising(figures, rival) else figures


def _samplings(
    run: Run[ChiParams],
    trainings: list[grid.Training],
    profiles: list[Profiles],
    quotas_of: Callable[[list[int], int], np.ndarray],
) -> tuple[list[Split], list[sample.Sampling]]:
    """The splits to read, and how to draw each training's quotas of the classes from them."""
    dataset, quotas = run.dataset, [quotas_of(each.model.class_rows, len(each.columns)) for each in trainings]
    shares = [wanted / each.model.class_rows for wanted, each in zip(quotas, trainings, strict=True)]
    needed = min(max(FEWEST_READ / dataset.rows, *(each.max() for each in shares)), MOST_READ / dataset.rows)
    splits = [*dataset.file_ranges]
    if dataset.shuffled and needed < 0.5:
        # Not the job's own splits, so that their number changes no model.
        count = max(ROW_GROUPS, dataset.rows // FEWEST_READ)
        splits = Splits(dataset.inputs, count, alike=True)[: math.ceil(needed * count)]
    read = sum(split.rows for split in splits) / dataset.rows
    return splits, [
        sample.Sampling.of(each.fit, each.columns, own, share / read, round(wanted.sum()), run.job.seed)
        for each, own, share, wanted in zip(trainings, profiles, shares, quotas, strict=True)
    ]


def build(run: Run[ChiParams]) -> None:
    trainings = run.load(SELECTED if run.params.select else EVEN)
    for index, shards in _shards(run, grid.Build, trainings).items():
        trainings[index] = replace(trainings[index], model=replace(trainings[index].model, rules=rules.union(shards)))
    if run.params.fusion == "exact":
        run.save(UNWEIGHED, trainings)
    else:
        _finish_grids(run, {index: training.model for index, training in trainings.items()})


def weigh(run: Run[ChiParams]) -> None:
    trainings, models = run.load(UNWEIGHED), {}
    for index, shards in _shards(run, grid.Weigh, trainings).items():
        model = trainings[index].model
        models[index] = replace(model, rules=rules.weigh(model.rules, np.concatenate(shards), model.decision.weights))
    _finish_grids(run, models)


def _shards(
    run: Run[ChiParams], job: type[ArrayJob[grid.Plan]], trainings: dict[int, grid.Training]
) -> dict[int, list[Any]]:
    """What the job gives for each shard of each training. No job runs if every fit chose the compact base."""
    plan = grid.Plan(trainings, run.params.fusion, run.dataset.reducers)
    tasks = run.dataset.file_ranges if plan.fusion == "exact" else run.dataset.splits
    found = dict(run.map_reduce(job, plan, tasks, reducers=len(trainings) * plan.shards) if trainings else [])
    return {index: [found[index, shard] for shard in range(plan.shards)] for index in trainings}


def _finish_grids(run: Run[ChiParams], models: dict[int, GridModel]) -> None:
    if (published := models.get(len(run.fits) - 1)) and not published.rules:
        run.note("No rule has a positive weight, so every row gets the most common class. Try more `labels`.")
    for index, model in models.items():
        models[index] = replace(model, rules=rules.ranked(model.rules, model.decision.weights, run.params.max_rules))
    if run.params.tries_compact:
        run.save(GRIDS, models)
    else:
        run.save_models([*models.values()])


def fit(run: Run[ChiParams], iteration: int) -> bool:
    """A pass over all rows for each step of the descent, unless the search's sample held them all."""
    searched, grids = run.load(SEARCHED), run.load(GRIDS) if run.params.tries_grid else {}
    first = {index: each.fitting for index, each in enumerate(searched) if index not in grids}
    fittings = run.load(DESCENTS.at(iteration - 1)) if iteration > 1 else first
    if unsettled := {index: each.trial for index, each in fittings.items() if not each.is_settled}:
        runner = run.for_reading(run.dataset.size)
        for index, sums in runner.map_reduce(compact.Gradient, unsettled, run.dataset.file_ranges, len(unsettled)):
            fittings[index] = fittings[index].after(sums, searched[index].inverses)
    if iteration < FIT_PASSES and not all(each.is_settled for each in fittings.values()):
        run.save(DESCENTS.at(iteration), fittings)
        return False
    models: dict[int, ChiModel] = {**grids, **{index: each.result for index, each in fittings.items()}}
    if len(run.fits) - 1 in fittings and not len(models[len(run.fits) - 1].consequents):
        run.note("No rule helped on validation rows, so every row gets the most common class.")
    run.save_models([models[index] for index in sorted(models)])
    return True
