"""The `validate` step."""

import hashlib
import logging
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from importlib.metadata import version as package_version
from itertools import islice, takewhile
from typing import Any

import pyarrow as pa

from headframe.core.run import Run, Saved
from headframe.dates import is_backfill
from headframe.infra.codec import pack, unpack
from headframe.infra.location import Location
from headframe.mr_tasks import find_algorithm
from headframe.registry import Registry
from headframe.registry.history import Event
from headframe.registry.runs import RunRecord
from headframe.schemas.errors import HeadframeError
from headframe.schemas.promotion import LASTING_RUNS
from headframe.schemas.suites import BUILT_IN, drift_rules
from headframe.schemas.validation import DRIFT, PROFILE, VALIDATION, Finding
from headframe.steps.stage.records import STAGED, Staged
from headframe.steps.validate import built_in, drift
from headframe.steps.validate.expect import judge_expectations
from headframe.steps.validate.profile import Row, copies, digest, profile_rows, row_count
from headframe.steps.validate.statistics import SHOWN, count, finding_lines, judge_statistics

log = logging.getLogger(__name__)

FAILED = "_failed"
"""The folder that keeps the tables of stopped runs."""
USUAL_OF = 3
"""How many of the latest champions say what number of rows is usual."""
RECENT_RUNS = 20
"""How many runs are searched for that of a week ago."""
ALIKE = 2
"""Two short deliveries show the same change if neither is this many times the other."""
DIP = 1.25
"""A run's source had dipped if an earlier run had over this many times its rows."""
_LASTED = f"it has lasted for {LASTING_RUNS} runs on fresh data"


@dataclass(frozen=True)
class Arrival:
    """What validation tells the gate about the data."""

    data: str
    """A digest of its profile."""
    stops: list[str]
    """The drift that would have stopped the run, each as `rule` or `rule:column`."""
    lasted: bool
    """Whether the run goes on because that drift has lasted."""
    backfill: bool


ARRIVAL = Saved[Arrival]("arrival")


class DataFailed(HeadframeError):
    """Validation has stopped the run."""

    is_stale = False
    """Whether the champion now is."""


def validate(run: Run[Any]) -> None:
    """Write the tables `validation`, `profile` and `drift`, and raise if the data must not train."""
    staged, registry = run.load(STAGED), Registry(run.home)
    profile, latest = profile_rows(staged), registry.history.latest()
    findings = judge_data(run, staged)
    changes, comparisons, backfill = _compare_with_champion(run, staged, profile, latest)

    data = digest(profile)
    stops = [":".join(filter(None, (found.rule, found.column))) for found in comparisons if found.stops]
    earlier = registry.runs.on_other_data(latest.champion, data)
    # Deliveries that are short by very different amounts are separate faults.
    alike = takewhile(lambda record: 1 / ALIKE < record.source_rows / staged.rows_staged < ALIKE, earlier)
    lasted = bool(stops) and drift.lasting(stops, (one.changes for one in (alike if "rows_lost" in stops else earlier)))
    # Old data may well differ from the champion's, and the gate never promotes it.
    excuses = {"it is a backfill": backfill, "drift.accept is set": run.job.drift.accept, _LASTED: lasted}
    if stops and any(excuses.values()):
        run.note(f"Drift does not stop this run, since {next(why for why in excuses if excuses[why])}.")
        comparisons = [replace(finding, severity="warn") for finding in comparisons]
    findings += comparisons
    run.save(ARRIVAL, Arrival(data, stops, lasted, backfill))

    tables = {
        "validation": pa.Table.from_pylist([vars(finding) for finding in findings], VALIDATION),
        "profile": pa.Table.from_pylist(profile, PROFILE),
        "drift": pa.Table.from_pylist(changes, DRIFT),
    }
    for name, table in tables.items():
        run.add_table(name, table)
    _note_warnings(run, findings)
    if failures := [finding for finding in findings if finding.stops]:
        reason = f"{failures[0].rule}: {failures[0].message}"
        record = record_run(run, outcome="stopped", reason=reason, champion=latest.champion, changes=stops)
        error = DataFailed("\n".join(filter(None, [_explain(failures, _keep(run, list(tables))), record.warning])))
        error.is_stale = record.stale
        raise error


def record_run(run: Run[Any], **outcome: Any) -> RunRecord:
    """Add the run's row to the `runs` table, whether validation stopped it or the gate judged it."""
    arrival, gate = run.load(ARRIVAL), run.job.promote
    data, rows = None if arrival.backfill else arrival.data, run.load(STAGED).rows_staged
    record = RunRecord(version=run.version, data_time=run.data_time, source_rows=rows, data=data, **outcome)
    return Registry(run.home).runs.add(record, gate.stale_after, counts=not arrival.backfill and gate.mode != "never")


def judge_data(run: Run[Any], staged: Staged) -> list[Finding]:
    """The built-in suite and `expect`. The last answer is kept, since the same rows and rules would give it again."""
    rules = BUILT_IN[find_algorithm(run.job.algorithm).learns]
    versions = [package_version(name) for name in ("headframe", "great-expectations")]
    question = pack([staged.key, rules, run.job.expect, versions])
    memo = run.home / "_validated"
    # The answer is kept under a digest of itself and the question, so a damaged one is never used.
    kept = memo.read_bytes() if memo.exists() else b""
    if kept[:32] == hashlib.sha256(question + kept[32:]).digest():
        log.info("  These rows were judged by these expectations before.")
        return unpack(kept[32:])
    findings = judge_statistics("built_in", rules, built_in.read_figures(run.dataset, staged))
    findings += judge_expectations(run, staged)
    answer = pack(findings)
    memo.write_bytes(hashlib.sha256(question + answer).digest() + answer)
    return findings


def _compare_with_champion(
    run: Run[Any], staged: Staged, profile: list[Row], latest: Event
) -> tuple[list[Row], list[Finding], bool]:
    """The rows of `drift`, the findings on them, and whether the run is a backfill."""
    if latest.champion is None:
        return [], [], False
    registry = Registry(run.home)
    champion = registry.at(latest.champion)
    try:
        before, backfill = champion.table("profile").to_pylist(), is_backfill(run.data_time, champion.data_time)
    except HeadframeError as error:
        run.note(f"The data was not compared with the champion's. {error}")
        return [], [], False
    usual = _usual_rows(run, before, latest)
    if champion.manifest["format"] < 3 and drift.repeats(before, profile):
        usual = row_count(profile)
    changes, statistics = drift.compare(before, profile_rows(staged, before), usual)
    changes = [{**change, "champion": champion.name} for change in changes]
    staged_then = row_count(before) / (champion.manifest["rows_read"] - champion.manifest.get("rows_filtered", 0))
    staged_now = row_count(profile) / (staged.rows_read - staged.rows_filtered)
    statistics.append(lost := drift.targets_lost(1 - staged_then, 1 - staged_now))
    if digest(profile) == digest(before) and not lost.value and not any("change" in change for change in changes):
        return changes, [], backfill
    return changes, judge_statistics("champion", drift_rules(run.job.drift), statistics), backfill


def _usual_rows(run: Run[Any], champion_profile: list[Row], latest: Event) -> int:
    """The fewest of the latest champions' rows, so that one large delivery does not make the next look short.

    If the source is smaller on some days of the week, the run of a week ago counts too.
    """
    registry, sizes = Registry(run.home), [row_count(champion_profile) // copies(champion_profile)]
    for version in map(registry.at, latest.lineage[-USUAL_OF:]):
        with suppress(HeadframeError):
            sizes.append(version.manifest["rows_staged"] // version.manifest["verdict"].get("deliveries", 1))
    week_ago, recent = run.data_time - timedelta(weeks=1), list(islice(registry.runs.newest_first(), RECENT_RUNS))
    for place, record in enumerate(recent):
        # A source that has only grown since then has no weekly pattern.
        has_dipped = any(DIP * record.source_rows < older.source_rows for older in recent[place:])
        if has_dipped and abs(record.data_time - week_ago) < timedelta(hours=12):
            sizes.append(record.source_rows)
    return min(sizes)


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
    failed = run.home / FAILED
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
    lines += [f"  {line}" for line in finding_lines(failures)]
    if any(failure.suite == "champion" for failure in failures):
        lines.append(
            f"Check that the source was delivered whole. The change is accepted once {_LASTED}. To accept it now, "
            "run once with `--set drift.accept=true`, or tick drift.accept in Airflow's trigger form."
        )
    return "\n".join([*lines, f"Every result is kept as Parquet in {kept / 'validation'}."])
