"""The job file's `expect`, judged so that the answer is the one GX would give on the whole table."""

import json
import math
import operator
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial, reduce
from typing import Any

import pyarrow as pa

from headframe.core.run import Run
from headframe.ingest.spec import ColumnSpec
from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.expectations import Expectation
from headframe.schemas.validation import Finding
from headframe.steps.stage.records import ORIGINS, Staged
from headframe.steps.validate import gx
from headframe.steps.validate.boundary_values import prove
from headframe.steps.validate.jobs import Check, Group, JudgeGroups, JudgeSplits, Plan, refuse_large_group
from headframe.steps.validate.statistics import percent
from headframe.steps.validate.summaries import Counts, Distinct, Observation, figure_of, show
from headframe.steps.validate.views import View, basket_columns, layout_frame

BUCKET_ROWS = 2_000_000
_BOUNDS = ("min_value", "max_value", "strict_min", "strict_max")


def judge_expectations(run: Run[Any], staged: Staged) -> list[Finding]:
    of_baskets = run.dataset.target is None
    columns = basket_columns(run.job.source.item) if of_baskets else staged.columns
    answers: dict[int, Counts | Observation] = {}
    checks = []
    for position, expectation in enumerate(run.job.expect):
        try:
            gx.build(expectation)
        except HeadframeError as error:
            raise HeadframeError(f"expect.{position}: {error}") from None
        if answer := _answer_without_rows(expectation, columns, staged):
            answers[position] = answer
        else:
            checks.append(Check(position, expectation, View.of(expectation, columns, staged.digits, of_baskets)))
    answers |= prove(checks, staged)
    checks = [check for check in checks if check.position not in answers]
    summaries = _summarise(run, checks)
    for check in checks:
        answers[check.position] = _conclude(check, summaries[check.position])
    offenders = [row for answer in answers.values() if isinstance(answer, Counts) for row, _ in answer.samples]
    places = _places(run, offenders)
    return [_finding(run.job.expect[position], answers[position], places) for position in sorted(answers)]


def _answer_without_rows(expectation: Expectation, columns: Sequence[ColumnSpec], staged: Staged) -> Observation | None:
    import pandas as pd

    names = [column.name for column in columns]
    if absent := [name for name in expectation.columns if name not in names]:
        hint = (
            f"Staged baskets have only {' and '.join(names)}"
            if staged.columns[0].kind == "items"
            else suggest(absent[0], names)
        )
        return Observation(False, f"there is no column {absent[0]!r}. {hint.rstrip('.')}")
    if expectation.scope == "layout":
        frame = layout_frame(columns)
    elif expectation.scope == "figure" and not expectation.columns:
        frame = pd.DataFrame(index=range(max(profile.rows for profile in staged.profiles.values())))
    else:
        return None
    return Observation.of(gx.judge(frame, [expectation])[0])


def _summarise(run: Run[Any], checks: list[Check]) -> dict[int, list[Any]]:
    """Run the jobs that the checks need, if any."""
    buckets = math.ceil(run.dataset.rows / BUCKET_ROWS)
    keys = [check for check in checks if check.expectation.scope == "key" and buckets > 1]
    whole = [check for check in checks if check.expectation.scope in ("column", "key") and check not in keys]
    for check in whole:
        refuse_large_group(check.expectation, run.dataset.rows)

    summaries = defaultdict(list)
    if by_split := [check for check in checks if check not in whole]:
        plan = Plan(by_split, buckets, run.work / "keys")
        for position, summary in run.map_reduce(JudgeSplits, plan, run.dataset.file_ranges):
            summaries[position].append(summary)
    groups = [Group(check, list(run.dataset.file_ranges)) for check in whole]
    for check in keys:
        files = summaries.pop(check.position)
        groups += [Group(check, files, bucket) for bucket in range(buckets)]
    if groups:
        for position, summary in run.map_reduce(JudgeGroups, None, groups):
            summaries[position].append(summary)
    return summaries


def _conclude(check: Check, summaries: list[Any]) -> Counts | Observation:
    expectation = check.expectation
    if expectation.scope != "figure":
        whole = reduce(operator.add, summaries or [Counts()])
        return (
            Observation.of(check.view.judge(whole.values, [expectation])[0]) if isinstance(whole, Distinct) else whole
        )
    if (value := figure_of(summaries, expectation)) is None:
        return Observation(False, "the column has too few values to give this figure")
    # The maximum of a column of one value is that value, so GX applies the bounds to it.
    kwargs = {key: value for key, value in expectation.kwargs.items() if key in ("column", *_BOUNDS)}
    name, is_exact = kwargs["column"], isinstance(value, Decimal)
    view = View(((name, "float" if is_exact else "text"),))
    table = pa.table({name: [str(value) if is_exact else value]})
    [outcome] = view.judge(table, [Expectation(type="expect_column_max_to_be_between", kwargs=kwargs)])
    return replace(Observation.of(outcome), words=f"observed {show(value)}")


def _finding(expectation: Expectation, answer: Counts | Observation, places: dict[int, str]) -> Finding:
    finding = partial(
        Finding,
        "expect",
        expectation.type,
        ", ".join(expectation.columns) or None,
        "stop" if expectation.kwargs.get("severity", "critical").lower() == "critical" else "warn",
        expectation=expectation.type,
        kwargs=json.dumps(expectation.kwargs),
    )
    if isinstance(answer, Observation):
        words = answer.words or ("met" if answer.success else "not met")
        return finding(answer.success, f"{expectation.subject}: {words}.".replace("?.", "?"), observed=answer.number)
    met = (answer.judged - answer.unexpected) / answer.judged if answer.judged else 1.0
    words = f"{answer.unexpected:,} of {answer.judged:,} rows break it ({percent(1 - met)})"
    if answer.samples:
        words += f", such as {'; '.join(f'{value} in {places[row]}' for row, value in answer.samples)}"
    return finding(
        met >= float(expectation.kwargs.get("mostly", 1)),
        f"{expectation.subject}: {words}.",
        observed=met,
        element_count=answer.judged,
        unexpected_count=answer.unexpected,
        sample_values=[value for _, value in answer.samples],
        sample_rows=[row + 1 for row, _ in answer.samples],
    )


def _places(run: Run[Any], rows: list[int]) -> dict[int, str]:
    """Where these staged rows came from."""
    places, first = {row: f"{'row' if run.dataset.target else 'basket'} {row + 1:,}" for row in rows}, 0
    for origins in run.load(ORIGINS) if rows else ():
        # The source may have gone since it was staged.
        with suppress(HeadframeError, OSError):
            places |= {first + row: place for row, place in origins.places([row - first for row in rows]).items()}
        first += origins.rows
    return places
