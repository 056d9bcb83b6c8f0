"""Chi's phases. Classifying is `headframe.core.measure`, which every algorithm shares.

Each fit of a run chooses its rule base on its own training rows, so results are kept under the fits' indices.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from headframe.core.calibration import Calibration
from headframe.core.dataset import Fit
from headframe.core.decision import DecisionRule, check_classes
from headframe.core.run import SAMPLE, Run, Saved, by_key
from headframe.core.splits import Split, validation_draws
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
SAMPLED_ROWS = 100_000_000
"""The most that a job reads for its sample. Every task sends its reducer some, so there must not be thousands."""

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
    rows = fit.rows(run.load(SAMPLE).to_batches()[0])
    rows = rows.take(np.random.default_rng(run.job.seed).permutation(len(rows)))
    return CrossValidation(rows, validation_draws(rows), model, run.params).calibrated(model)[0]


def search(run: Run[ChiParams]) -> None:
    trainings = run.load(EVEN).values()
    samplings = [_sampling(run, each, compact.quotas(each.model.class_rows, len(each.columns))) for each in trainings]
    config = compact.Searching([CompactModel.without_rules(each.model) for each in trainings], samplings, run.params)
    run.save(SEARCHED, by_key(run.map_reduce(compact.Search, config, _sampled_splits(run), len(trainings))))


def select(run: Run[ChiParams]) -> None:
    trainings = [*run.load(EVEN).values()]
    rivals: list[choice.Figures | None] = [None] * len(trainings)
    if run.params.tries_compact:
        rivals = [each.figures for each in run.load(SEARCHED)]
    samplings = [_sampling(run, each, grid.quotas(each.model.class_rows, len(each.columns))) for each in trainings]
    config = grid.Selection(trainings, samplings, [*map(run.dataset.profiles, run.fits)], run.params, rivals)
    found: list[grid.Selected] = by_key(run.map_reduce(grid.Select, config, _sampled_splits(run), len(trainings)))
    if run.params.tries_compact:
        run.note(choice.sentence(found[-1].figures, rivals[-1]))
    if (published := found[-1].training) and published.proposing < 1:
        rows = published.proposing * sum(published.model.class_rows)
        run.note(f"Rules from every row would be too many, so about {rows:,.0f} rows propose them. All weigh them.")
    run.save(SELECTED, {index: each.training for index, each in enumerate(found) if each.training})


def _sampled_splits(run: Run[ChiParams]) -> list[Split]:
    dataset = run.dataset
    return dataset.enough_splits(SAMPLED_ROWS / dataset.rows) if dataset.rows > SAMPLED_ROWS else [*dataset.file_ranges]


def _sampling(run: Run[ChiParams], training: grid.Training, quotas: np.ndarray) -> sample.Sampling:
    """`quotas` are the rows wanted of each class."""
    read = np.multiply(training.model.class_rows, len(_sampled_splits(run)) / run.dataset.split_count)
    profiles, size = run.dataset.profiles(training.fit), round(quotas.sum())
    return sample.Sampling.of(training.fit, training.columns, profiles, quotas / read, size, run.job.seed)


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
        for index, sums in run.map_reduce(compact.Gradient, unsettled, run.dataset.file_ranges, len(unsettled)):
            fittings[index] = fittings[index].after(sums, searched[index].inverses)
    if iteration < FIT_PASSES and not all(each.is_settled for each in fittings.values()):
        run.save(DESCENTS.at(iteration), fittings)
        return False
    models: dict[int, ChiModel] = {**grids, **{index: each.result for index, each in fittings.items()}}
    if len(run.fits) - 1 in fittings and not len(models[len(run.fits) - 1].consequents):
        run.note("No rule helped on validation rows, so every row gets the most common class.")
    run.save_models([models[index] for index in sorted(models)])
    return True
