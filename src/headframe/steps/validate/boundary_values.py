"""Passing a row-level expectation from the column's profile, without reading rows.

A column's boundary values are its categories, or its minimum and maximum, and a missing value if it has any. If they
all meet the expectation, every row does. Otherwise a job must count the rows that break it.
"""

import numpy as np
import pyarrow as pa

from headframe.core.dataset import ITEMS
from headframe.core.profiles import Profile, merge
from headframe.steps.stage.records import Staged
from headframe.steps.validate.jobs import Check
from headframe.steps.validate.summaries import Counts
from headframe.steps.validate.views import SIZE, View

MAX_VALUES = 20_000

_OF_NULLS = ("expect_column_values_to_be_null", "expect_column_values_to_not_be_null")
_OF_RANGES = ("expect_column_values_to_be_between", *_OF_NULLS)


def prove(checks: list[Check], staged: Staged) -> dict[int, Counts]:
    """By position, the counts of the checks that all boundary values meet."""
    profiles = {check.position: profile for check in checks if (profile := _profile_for(check, staged))}
    provable = [check for check in checks if check.position in profiles]
    if not provable:
        return {}
    columns = {check.view.types[0]: _boundary_values(profiles[check.position]) for check in provable}
    # Repeat short columns to equal length, so that GX validates them in one call.
    rows = np.arange(max(map(len, columns.values())))
    table = pa.table({name: values.take(rows % len(values)) for (name, _), values in columns.items()})
    outcomes = View(tuple(columns)).judge(table, [check.expectation for check in provable])
    proven = {}
    for check, outcome in zip(provable, outcomes, strict=True):
        if outcome.result["unexpected_count"] == 0:
            profile = profiles[check.position]
            proven[check.position] = Counts(profile.rows - profile.missing * (check.expectation.type not in _OF_NULLS))
    return proven


def _profile_for(check: Check, staged: Staged) -> Profile | None:
    """Of the source and the test rows together, if its boundary values can stand for the rows in this check."""
    expectation = check.expectation
    if expectation.scope != "row" or "column" not in expectation.kwargs or expectation.kwargs.get("row_condition"):
        return None
    [(name, kind)] = check.view.types
    key = ITEMS if check.view.of_baskets else name
    if (
        kind == "date"
        or check.view.digits
        or not any(column.name == key and column.role != "ignored" for column in staged.columns)
    ):
        return None
    profile = merge(each[key] for each in (staged.profiles, staged.test_profiles) if key in each)
    if check.view.of_baskets and name == SIZE:
        profile = Profile(profile.rows, low=profile.low, high=profile.high)
    elif check.view.of_baskets:
        profile = Profile(sum(profile.categories.values()), categories=profile.categories)
    if profile.categories:
        return profile if len(profile.categories) <= MAX_VALUES else None
    return profile if profile.ends and expectation.type in _OF_RANGES else None


def _boundary_values(profile: Profile) -> pa.Array:
    values: list[str | float | None] = [*profile.categories] or [*profile.ends]
    return pa.array([*values, None] if profile.missing else values)
