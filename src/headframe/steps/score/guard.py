"""Comparing scoring input with the model's training data, and its predictions with those of earlier scoring runs."""

import logging
import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.profiles import profile_of
from headframe.infra.location import Location
from headframe.ingest.scoring import conform, for_scoring
from headframe.ingest.spec import ReadSpec
from headframe.registry import Version
from headframe.schemas.checks import Drift
from headframe.schemas.errors import HeadframeError
from headframe.schemas.promotion import LASTING_RUNS
from headframe.schemas.source import Reading
from headframe.schemas.suites import drift_rules
from headframe.schemas.validation import Finding, Suite
from headframe.steps.score.partitions import baselines, partition_of
from headframe.steps.score.runs import ScoringLog
from headframe.steps.score.sample import PREDICTION, UNREAD, Sample
from headframe.steps.validate import drift
from headframe.steps.validate.profile import Row, bin_numbers, digest, profile_row
from headframe.steps.validate.statistics import Statistic, count, finding_lines, findings_of

log = logging.getLogger(__name__)

MIN_ROWS = 100
"""A scoring run of fewer rows says too little about what is usual."""
COMPARED_RUNS = 7
_LASTED = f"it has lasted for {LASTING_RUNS} scoring runs on fresh data"


def training_profile(version: Version) -> dict[str, Row]:
    try:
        return {row["column"]: row for row in version.table("profile").to_pylist() if row["rows"]}
    except HeadframeError as error:
        log.warning("The input is not compared with the training data. %s", error)
        return {}


def segment_columns(training: dict[str, Row], inputs: Collection[str]) -> list[str]:
    """The features that the model does not read, but that tell where its inputs are missing."""
    found = {each["column"] for name in inputs if name in training for each in training[name].get("missing_by") or ()}
    return sorted(found.difference(inputs))


def guard(
    home: Location, version: Version, training: dict[str, Row], path: str, sample: Sample, limits: Drift
) -> tuple[list[str], str | None]:
    """Record the findings, and raise if the scores must not be written. Return the warnings, and the findings' file."""
    fixed = partition_of(path, training)
    now = {name: _profile(sample, training[name]) for name in sample.table.column_names if name in training}
    pairs = baselines(training, now | dict(_unread_profiles(version, training, sample, now, fixed)), fixed)
    changes = [found for before, row in pairs if row["column"] in now for found in _compare(before, row)]
    findings = _judge("champion", changes, limits)

    target, partition = version.target, "/".join(map("=".join, fixed.items()))
    predictions = _profile(sample, {"column": PREDICTION, "kind": target.kind if target else "categorical"})
    data, runs = digest(list(now.values()) or [predictions]), ScoringLog(home, partition)
    earlier = list(_on_other_data(runs.recent(), data))
    usual = [run for run in earlier if run["outcome"] != "stopped" and run["rows"] >= MIN_ROWS][:COMPARED_RUNS]
    # A new champion may rightly predict differently.
    is_new = all(run["version"] != version.name for run in usual)
    for found in _judge("predictions", _compare_predictions(sample, predictions["kind"], usual), limits):
        findings.append(replace(found, severity="warn") if is_new and found.rule == "shift" else found)

    stops = [f"{found.rule}:{found.column}" for found in findings if found.stops]
    lasted = drift.lasting(stops, (run["changes"] for run in earlier))
    outcome = "scored" if not stops else "accepted" if limits.accept or lasted else "stopped"
    if outcome == "accepted":
        log.warning("Drift does not stop scoring, since %s.", _LASTED if lasted else "drift.accept is set")
        findings = [replace(found, severity="warn") for found in findings]
    record = {"version": version.name, "input": path, "partition": partition, "outcome": outcome, "data": data}
    counted = {"created": datetime.now(UTC), "rows": sample.rows, "changes": stops}
    file = runs.add(record | counted | {"predictions": predictions | {"column": "prediction"}}, findings)

    failed = [found for found in findings if (found.stops if outcome == "stopped" else not found.success)]
    lines = finding_lines(failed)
    if outcome == "stopped":
        raise HeadframeError(
            "\n  ".join([f"The input failed {count(len(failed), 'check')}, so no scores were written.", *lines])
            + f"\nCheck that it was delivered whole. The change is accepted once {_LASTED}. To accept it now, score "
            "with `--set drift.accept=true`, or tick drift.accept in Airflow's trigger form."
            + (f"\nEvery result is kept as Parquet in {file}." if file else "")
        )
    for line in lines:
        log.warning("%s", line)
    return lines, file


def _profile(sample: Sample, like: Row) -> Row:
    """A row of `profile` for the same column as `like`, with numbers binned by its edges if it has any."""
    name, kind = like["column"], like["kind"]
    values = sample.table[name].combine_chunks()
    if pa.types.is_list(values.type):
        # A basket counts by its items, and a list of recommendations by its first.
        values = values.flatten() if kind == "items" else pc.binary_join(pc.list_slice(values, 0, 1), "")
    values = values.cast(pa.float64()) if kind == "numeric" else values.cast(pa.string()).dictionary_encode()
    missing = int(sample.missing[sample.table.schema.get_field_index(name)])
    row = profile_row(name, "feature", kind, profile_of(values)) | {"rows": sample.rows, "missing": missing}
    return row | bin_numbers(values, like.get("edges")) if kind == "numeric" else row


def _unread_profiles(
    version: Version, training: dict[str, Row], sample: Sample, inputs: Collection[str], fixed: dict[str, str]
) -> Iterator[tuple[str, Row]]:
    """Of the `segment_columns`. Scoring does not need them, so one that is absent or unreadable is left out."""
    spec = for_scoring(ReadSpec.from_manifest(version.manifest), Reading())
    for name in segment_columns(training, inputs):
        with suppress(HeadframeError, KeyError):
            came = [fixed[name]] if name in fixed else sample.table[UNREAD + name].combine_chunks()
            table = pa.table(conform(pa.record_batch({name: came}), spec, {name: spec.outputs[name]}))
            own = replace(sample, rows=len(table), missing=np.array([table[name].null_count]), table=table)
            yield name, _profile(own, training[name])


def _compare(before: Row, now: Row) -> Iterator[tuple[Statistic, float]]:
    """Each figure of drift, with the largest value that chance may give so few rows. Row counts are left out."""
    values = max(min(int(np.sum(row.get("counts") or 0)) for row in (before, now)), 1)
    # Each is about three standard errors or more, since a wide table has many figures.
    chance = {
        "missing_gained": max(9 / now["rows"], 1.5 / math.sqrt(now["rows"])),
        "new_categories": 9 / max(int(np.sum(now.get("counts", 0))), 1),
        "shift": 30 / values,
    }
    return ((found, chance[found.rule]) for found in drift.compare([before], [now])[1] if found.rule in chance)


def _compare_predictions(sample: Sample, kind: str, runs: list[Row]) -> list[tuple[Statistic, float]]:
    """Each figure against the nearest of the last few runs, since weekdays and weekends may well differ."""
    profiles = [run["predictions"] | {"column": PREDICTION} for run in runs]
    found = [each for row in profiles if row["kind"] == kind for each in _compare(row, _profile(sample, row))]
    wording = {
        "missing_gained": "The share of rows without a prediction has risen by {:.1%} since recent scoring runs.",
        "shift": "The predictions have moved by {:.2f} (population stability index) since recent scoring runs.",
    }
    nearest = {each.rule: (each, chance) for each, chance in sorted(found, key=lambda pair: -pair[0].value)}
    return [
        (Statistic(rule, "prediction", each.value, wording[rule].format(max(each.value, 0))), chance)
        for rule, (each, chance) in nearest.items()
        if rule in wording
    ]


def _judge(suite: Suite, changes: list[tuple[Statistic, float]], limits: Drift) -> list[Finding]:
    """By a plain comparison, since importing Great Expectations would take longer than most scoring runs."""
    chance = {(found.rule, found.column): allowed for found, allowed in changes}
    return findings_of(
        suite,
        drift_rules(limits),
        [found for found, _ in changes],
        lambda rule, found: found.value > max(rule.max_value or 0, chance[found.rule, found.column]),
    )


def _on_other_data(runs: Iterator[Row], data: str) -> Iterator[Row]:
    """Leave out runs that repeat the data of another, and small ones that passed."""
    seen = {data}
    for run in runs:
        if run["data"] not in seen and (run["changes"] or run["rows"] >= MIN_ROWS):
            seen.add(run["data"])
            yield run
