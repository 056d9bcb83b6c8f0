"""The `validate` step."""

import hashlib
import logging
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version as package_version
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
from headframe.steps.validate.statistics import count, judge_statistics

log = logging.getLogger(__name__)

SHOWN = 10
"""How many failures an error message spells out."""
USUAL_OF = 3
"""How many of the latest champions say what number of rows is usual."""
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


def validate(run: Run[Any]) -> None:
    """Write the tables `validation`, `profile` and `drift`, and raise if the data must not train."""
    staged, registry = run.load(STAGED), Registry(run.home)
    profile, latest = profile_rows(staged), registry.history.latest()
    findings = _judge_data(run, staged)
    changes, comparisons, backfill = _compare_with_champion(run, staged, profile, latest)

    data = digest(profile)
    stops = [":".join(filter(None, (found.rule, found.column))) for found in comparisons if found.stops]
    earlier = (record.changes for record in registry.runs.on_other_data(latest.champion, data))
    lasted = bool(stops) and drift.lasting(stops, earlier)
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
        record = RunRecord(
            version=run.version,
            data_time=run.data_time,
            outcome="stopped",
            reason=f"{failures[0].rule}: {failures[0].message}",
            champion=latest.champion,
            data=None if backfill else data,
            changes=stops,
        )
        counts = not backfill and run.job.promote.mode != "never"
        warning = registry.runs.add(record, run.job.promote.stale_after, counts).warning
        raise HeadframeError("\n".join(filter(None, [_explain(failures, _keep(run, list(tables))), warning])))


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
    # One unusually large delivery, such as a file sent twice, must not make the usual size look like a loss.
    sizes = [row_count(before) // copies(before)]
    for name in latest.lineage[-USUAL_OF:-1]:
        with suppress(HeadframeError):
            sizes.append(row_count(registry.at(name).table("profile").to_pylist()))
    changes, statistics = drift.compare(before, profile_rows(staged, before), min(sizes))
    changes = [{**change, "champion": champion.name} for change in changes]
    if digest(profile) == digest(before) and not any("change" in change for change in changes):
        return changes, [], backfill
    return changes, judge_statistics("champion", drift_rules(run.job.drift), statistics), backfill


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
        lines.append(
            f"Check that the source was delivered whole. The change is accepted once {_LASTED}. To accept it now, "
            "run once with `--set drift.accept=true`, or tick drift.accept in Airflow's trigger form."
        )
    return "\n".join([*lines, f"Every result is kept as Parquet in {kept / 'validation'}."])
