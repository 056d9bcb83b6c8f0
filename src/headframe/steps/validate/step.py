"""The `validate` step."""

import hashlib
import logging
from collections import defaultdict
from dataclasses import replace
from importlib.metadata import version as package_version
from typing import Any

import pyarrow as pa

from headframe.core.run import Run
from headframe.infra.codec import pack, unpack
from headframe.infra.location import Location
from headframe.mr_tasks import find_algorithm
from headframe.registry import Registry
from headframe.schemas.errors import HeadframeError
from headframe.schemas.suites import BUILT_IN, drift_rules
from headframe.schemas.validation import DRIFT, VALIDATION, Finding
from headframe.steps.stage.records import STAGED, Staged
from headframe.steps.validate import built_in, drift
from headframe.steps.validate.expect import judge_expectations
from headframe.steps.validate.profile import profile_table
from headframe.steps.validate.statistics import count, judge_statistics

log = logging.getLogger(__name__)

SHOWN = 10
"""How many failures an error message spells out."""
_ACCEPT = "run once with `--set drift.accept=true`, or tick drift.accept in Airflow's trigger form."


def validate(run: Run[Any]) -> None:
    """Write the tables `validation`, `profile` and `drift`, and raise if the data must not train."""
    staged = run.load(STAGED)
    profile = profile_table(staged)
    findings = _judge_data(run, staged)
    changes, comparisons = _compare_with_champion(run, staged, profile)
    findings += comparisons
    tables = {
        "validation": pa.Table.from_pylist([vars(finding) for finding in findings], VALIDATION),
        "profile": profile,
        "drift": pa.Table.from_pylist(changes, DRIFT),
    }
    for name, table in tables.items():
        run.add_table(name, table)
    _note_warnings(run, findings)
    if failures := [finding for finding in findings if finding.stops]:
        raise HeadframeError(_explain(failures, _keep(run, list(tables))))


def _judge_data(run: Run[Any], staged: Staged) -> list[Finding]:
    """The built-in suite and `expect`. The last answer is kept, since the same rows and rules would give it again."""
    rules = BUILT_IN[find_algorithm(run.job.algorithm).learns]
    versions = [package_version(name) for name in ("headframe", "great-expectations")]
    question = hashlib.sha256(pack([staged.key, rules, run.job.expect, versions])).digest()
    memo = run.home / "_validated"
    if memo.exists() and (kept := memo.read_bytes()).startswith(question):
        log.info("  These rows were judged by these expectations before.")
        return unpack(kept.removeprefix(question))
    findings = judge_statistics("built_in", rules, built_in.read_figures(run.dataset, staged))
    findings += judge_expectations(run, staged)
    memo.write_bytes(question + pack(findings))
    return findings


def _compare_with_champion(run: Run[Any], staged: Staged, profile: pa.Table) -> tuple[list[drift.Row], list[Finding]]:
    if (champion := Registry(run.home).champion()) is None:
        return [], []
    try:
        before, backfill = champion.table("profile").select(profile.column_names), run.data_time < champion.data_time
    except HeadframeError as error:
        if not run.job.drift.accept:
            raise HeadframeError(
                f"The data cannot be compared with the champion's. {error} To train without the comparison, {_ACCEPT}"
            ) from None
        run.note(f"The data was not compared with the champion's. {error}")
        return [], []
    changes, statistics = drift.compare(staged, before)
    changes = [{**change, "champion": champion.name} for change in changes]
    if profile.equals(before):
        return changes, []
    findings = judge_statistics("champion", drift_rules(run.job.drift), statistics)
    # Old data may well differ from the champion's, and the gate never promotes it.
    if (backfill or run.job.drift.accept) and any(finding.stops for finding in findings):
        run.note(f"Drift does not stop this run, since {'it is a backfill' if backfill else 'drift.accept is set'}.")
        findings = [replace(finding, severity="warn") for finding in findings]
    return changes, findings


def _note_warnings(run: Run[Any], findings: list[Finding]) -> None:
    """A note per rule, however many columns break it."""
    by_rule = defaultdict(list)
    for position, finding in enumerate(findings):
        if not finding.success and not finding.stops:
            by_rule[position if finding.suite == "expect" else finding.rule].append(finding)
    for first, *others in by_rule.values():
        names = ", ".join(repr(finding.column) for finding in others[:SHOWN])
        more = f" and {len(others) - SHOWN} more" if len(others) > SHOWN else ""
        run.note(f"{first.rule}: {first.message}" + (f" Likewise {names}{more}." if others else ""))


def _keep(run: Run[Any], tables: list[str]) -> Location:
    """Move the tables out of the run's scratch space, which is about to go."""
    failed = run.home / "_failed"
    kept = failed / run.version
    kept.delete()
    for name in tables:
        (run.draft / name).rename(kept / name)
    earlier = [entry.location for entry in failed.children() if entry.location != kept]
    for folder in earlier[: max(0, len(earlier) + 1 - run.job.keep)]:
        folder.delete()
    return kept


def _explain(failures: list[Finding], kept: Location) -> str:
    lines = [f"The data failed {count(len(failures), 'check')}, so nothing was trained."]
    lines += [f"  {failure.rule}: {failure.message}" for failure in failures[:SHOWN]]
    if len(failures) > SHOWN:
        lines.append(f"  ... and {len(failures) - SHOWN} more.")
    if any(failure.suite == "champion" for failure in failures):
        lines.append(f"Check that the source was delivered whole. If the change is meant, {_ACCEPT}")
    return "\n".join([*lines, f"Every result is kept as Parquet in {kept / 'validation'}."])
