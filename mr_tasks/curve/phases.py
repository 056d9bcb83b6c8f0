"""The phases of curve regression."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from headframe.core.arrays import numbers
from headframe.core.run import SAMPLE, Run, Saved
from headframe.infra.mapreduce import Pair
from headframe.mr_tasks.curve import choosing, findings
from headframe.mr_tasks.curve.candidates import VALIDATION_FOLDS, Candidate, curves_for
from headframe.mr_tasks.curve.curves import Curve
from headframe.mr_tasks.curve.jobs import FitSplits, Fitted, Plan, Refine, Validate, add_each, first_guess, open_trials
from headframe.mr_tasks.curve.params import CurveParams
from headframe.mr_tasks.curve.refining import Search
from headframe.mr_tasks.curve.terms import Categorical
from headframe.schemas.errors import HeadframeError

MAX_TERMS = 1000
FEW_ROWS = 10_000
"""Below this, one fifth is too little to compare families on, so each fifth takes a turn."""

CANDIDATES = Saved[list[Candidate]]("candidates")
TYPICAL = Saved[float]("typical")
FITTED = Saved[dict[int, Fitted]]("fitted")
SEARCHES = Saved[dict[int, Search]]("searches")
REFINED = Saved[dict[int, Search]]("refined")


def survey(run: Run[CurveParams]) -> None:
    """List the candidates."""
    features, target = run.dataset.features, run.dataset.target
    assert target is not None
    sample = run.fits[0].rows(run.load(SAMPLE).to_batches()[0])

    candidates = []
    for fit in run.fits:
        profiles = run.dataset.profiles(fit)
        curves = curves_for(run.params, features, target.name, profiles, sample)
        _check_size(curves[0])
        folds = range(0 if len(curves) == 1 else VALIDATION_FOLDS if run.dataset.rows < FEW_ROWS else 1)
        for curve in curves:
            if curve.width <= MAX_TERMS:
                candidates += [Candidate(curve, target.name, fit, fold) for fold in (None, *folds)]
    numeric = (column.name for column in features if column.kind == "numeric")
    if missing := [f"{name!r} in {count:,}" for name in numeric if (count := profiles[name].missing)]:
        run.note(f"Training rows take the column's mean where it is missing: {findings.listed(missing)}.")
    run.save(CANDIDATES, candidates)
    responses = numbers(sample.column(target.name))
    run.save(TYPICAL, float(np.median(responses)) if len(responses) else profiles[target.name].mean)


def fit(run: Run[CurveParams]) -> None:
    candidates = run.load(CANDIDATES)
    published = [index for index, one in enumerate(candidates) if one.fit == run.fits[-1] and one.validation is None]
    shards = _shards(run, len(candidates))
    plan = Plan(candidates, published, run.params.clusters, run.params.max_iterations, run.job.seed, shards)
    fitted: dict[int, Fitted] = _merged(run.map_reduce(FitSplits, plan, reducers=run.dataset.reducers), operator.add)
    if shards > 1:
        fitted = {index: whole.clustered(plan) for index, whole in fitted.items()}
    searches = {}
    for index, candidate in enumerate(candidates):
        whole = fitted[index]
        guesses = [first_guess(candidate, sums) for sums in (whole.linearised, whole.iterated) if sums]
        if choosing.fault_of(candidate.curve, whole.linearised, candidate.target):
            searches[index] = Search(guesses[0], trials=[])
        elif candidate.curve.refined:
            searches[index] = Search.starting_from(*guesses)
        else:
            searches[index] = Search(guesses[0], trials=[], sums=whole.linearised, converged=True)
    run.save(FITTED, fitted)
    run.save(SEARCHES.at(0), searches)


def refine(run: Run[CurveParams], iteration: int) -> bool:
    candidates = run.load(CANDIDATES)
    searches = run.load(SEARCHES.at(iteration - 1))
    if trials := open_trials(candidates, searches):
        pairs = run.map_reduce(
            Refine, (trials, _shards(run, len(trials))), run.dataset.file_ranges, run.dataset.reducers
        )
        for index, measured in _merged(pairs, add_each).items():
            searches[index] = searches[index].advance(candidates[index].curve, measured, run.params.max_iterations)
    done = not open_trials(candidates, searches)
    run.save(REFINED if done else SEARCHES.at(iteration), searches)
    return done


def choose(run: Run[CurveParams]) -> None:
    candidates = run.load(CANDIDATES)
    fitted = run.load(FITTED)
    searches = run.load(REFINED if run.has(REFINED) else SEARCHES.at(0))
    inner = {
        index: (candidates[index], search.parameters)
        for index, search in searches.items()
        if search.sums and candidates[index].validation is not None
    }
    runner = run.for_reading(run.dataset.size)
    validated = dict(runner.map_reduce(Validate, inner, run.dataset.file_ranges)) if inner else {}
    by_fit = [choosing.family_fits(fit, candidates, fitted, searches, validated) for fit in run.fits]
    winners = list(map(choosing.winner, by_fit))
    models = [
        winner.model(run.params.confidence, run.load(TYPICAL), run.dataset.profiles(fit)[winner.target].mean)
        for winner, fit in zip(winners, run.fits, strict=True)
    ]

    families, winner, splits = by_fit[-1], winners[-1], winners[-1].fitted.splits
    if run.params.family == "auto":
        passed_over = ", ".join(family.curve.title for family in families if family.fault)
        run.note(
            f"Chose {winner.curve.title}." + (f" These cannot take the data: {passed_over}." if passed_over else "")
        )
    elif run.params.family is None and winner.curve.family == "logistic":
        run.note("The target is 0 or 1, so the fit is logistic. `family: linear` gives a straight line.")
    notes = list(findings.notes_on_fit(models[-1], winner))
    # One split always gives one cluster, so say so only if the job asked for a number.
    if len(splits) > 1 or "clusters" in run.params.model_fields_set:
        notes += findings.notes_on_splits(splits, run.params.clusters)
    for note in notes:
        run.note(note)
    found = findings.cluster_tables(winner.curve, splits) | {"families": findings.families_table(families, winner)}
    run.save_models([*models[:-1], replace(models[-1], findings=found)])


def _shards(run: Run[CurveParams], candidates: int) -> int:
    """As few as give every reducer work, since the driver receives a factor for each."""
    return math.ceil(run.dataset.reducers / candidates)


def _merged(pairs: list[Pair], add: Callable[[Any, Any], Any]) -> dict[int, Any]:
    """Each candidate's shards, added in the same order on every engine."""
    totals: dict[int, Any] = {}
    for (index, _), share in sorted(pairs, key=lambda pair: pair[0]):
        totals[index] = add(totals[index], share) if index in totals else share
    return totals


def _check_size(curve: Curve) -> None:
    if not curve.design.names:
        raise HeadframeError("The curve has no terms. Give it a feature, or set `intercept: true`.")
    if curve.width > MAX_TERMS:
        widest = max(curve.design.predictors, key=lambda predictor: len(predictor.names))
        remedy = "Use fewer columns or a lower degree."
        if isinstance(widest, Categorical):
            remedy = f"{widest.column.name!r} gives {len(widest.names):,}: group its categories, or ignore it."
        raise HeadframeError(f"The curve would have {curve.width:,} terms, and the limit is {MAX_TERMS:,}. {remedy}")
