"""Chi's phases. Classifying is `headframe.mr_tasks.measure`, which every algorithm shares."""

from dataclasses import replace
from typing import Any

import numpy as np

from headframe.infra.mapreduce import ArrayJob
from headframe.mr_tasks.chi import rules
from headframe.mr_tasks.chi.jobs import Build, Select, Training, Weigh
from headframe.mr_tasks.chi.model import ChiModel
from headframe.mr_tasks.chi.params import PAPER_LABELS, ChiParams
from headframe.mr_tasks.chi.partitions import even_partition, varies
from headframe.mr_tasks.chi.rules import Rules
from headframe.mr_tasks.run import Run
from headframe.mr_tasks.tabular.domains import find_domains
from headframe.schemas.errors import HeadframeError

MAX_COLUMNS = 1_000
"""A row matches its own rule by at least 0.5 in each column, and 0.5 ** 1000 is near the smallest float."""


def domains(run: Run[ChiParams]) -> None:
    target, features = run.dataset.target, run.dataset.features
    assert target is not None
    if len(features) > MAX_COLUMNS and not run.params.select:
        raise HeadframeError(
            f"Chi's rules can hold {MAX_COLUMNS:,} columns, not {len(features):,}. "
            "Use `select: true`, or list fewer in `source.features`."
        )
    found, trainings = find_domains(run), []
    for fit, domain in zip(run.fits, found, strict=True):
        class_rows = np.array(list(domain[target.name].categories.values()))
        weights = class_rows.mean() / class_rows if run.params.class_weight == "balanced" else np.ones(len(class_rows))
        partitions = [
            even_partition(column, domain[column.name], run.params.labels or PAPER_LABELS)
            for column in features
            if varies(domain[column.name])
        ]
        trainings.append(Training(fit, target, list(domain[target.name].categories), weights, partitions))
    if constant := [column.name for column in features if not varies(found[-1][column.name])]:
        run.note(f"Left out, being constant in the training rows: {', '.join(constant)}.")
    run.save("domains", found)
    run.save("even", trainings)


def select(run: Run[ChiParams]) -> None:
    trainings = run.load("even")
    config = trainings, run.load("domains"), run.params, run.job.seed
    chosen = dict(run.map_reduce(Select, config, reducers=len(trainings)))
    run.save("selected", [replace(training, partitions=chosen[fit]) for fit, training in enumerate(trainings)])


def build(run: Run[ChiParams]) -> None:
    rule_bases = [rules.union(shares) for shares in _shares_by_fit(run, Build, (_trainings(run), run.params.fusion))]
    if run.params.fusion == "exact":
        run.save("unweighed", rule_bases)
    else:
        _finish(run, rule_bases)


def weigh(run: Run[ChiParams]) -> None:
    trainings, unweighed = _trainings(run), run.load("unweighed")
    sums = map(np.concatenate, _shares_by_fit(run, Weigh, (trainings, unweighed)))
    _finish(run, list(map(rules.weigh, unweighed, sums, (training.class_weights for training in trainings))))


def _finish(run: Run[ChiParams], rule_bases: list[Rules]) -> None:
    models = [
        ChiModel(
            training.target,
            training.classes,
            list(domain[training.target.name].categories.values()),
            training.partitions,
            rules.ranked(rule_base, training.class_weights, run.params.max_rules),
        )
        for training, domain, rule_base in zip(_trainings(run), run.load("domains"), rule_bases, strict=True)
    ]
    if not models[-1].rules:
        run.note("No rule has a positive weight, so every row gets the most common class. Try more `labels`.")
    run.save_models(models)


def _trainings(run: Run[ChiParams]) -> list[Training]:
    return run.load("selected" if run.params.select else "even")


def _shares_by_fit(run: Run[ChiParams], job: type[ArrayJob[Any]], config: tuple[Any, ...]) -> list[list[Any]]:
    fits, shares = len(run.fits), run.dataset.reducers
    found = dict(run.map_reduce(job, (*config, shares), reducers=fits * shares))
    return [[found[fit, share] for share in range(shares)] for fit in range(fits)]
