"""A run's last two steps. Either may be killed at any point and run again."""

from typing import Any

from headframe.mr_tasks.run import Run
from headframe.registry import workspace
from headframe.registry.catalog import Registry
from headframe.registry.gate import Verdict, weigh
from headframe.registry.history import Event
from headframe.registry.manifest import write_manifest
from headframe.report import render


def publish(run: Run[Any]) -> None:
    """Complete the draft, and make it a version by one rename."""
    registry = Registry(run.home)
    folder = registry.at(run.version).folder
    if folder.exists():
        return
    model = run.load("models")[-1]
    tables = model.to_tables()
    for name, table in tables.items():
        run.add_table(f"model/{name}", table)
    write_manifest(run, {name: table.num_rows for name, table in tables.items()})
    (run.draft / "report.html").write_bytes(render(run, model, tables, registry.versions()).encode())
    run.draft.rename(folder)


def promote(run: Run[Any]) -> None:
    """Record the verdict, move the champion if it passed, and apply retention."""
    registry = Registry(run.home)
    version = registry.resolve(run.version)
    verdict = Verdict(**version.manifest["verdict"])

    def recorded() -> Event | None:
        events = registry.history.newest_first(after=verdict.sequence)
        return next((event for event in events if event.version == run.version), None)

    def decide(latest: Event) -> Event | None:
        if recorded():
            return None
        final = verdict
        if latest.champion != verdict.champion:
            # Another run or a rollback has changed the champion since the gate met it.
            final = weigh(run, version, latest)
        if final.passed:
            return latest.crown("promoted", run.version, final.reason)
        return latest.then("refused", run.version, final.reason)

    registry.record(decide)
    outcome = recorded()
    assert outcome is not None
    run.save(
        "promotion", {"path": version.folder.uri, "promoted": outcome.champion == run.version, "reason": outcome.reason}
    )
    workspace.sweep(run.home)
    registry.retain(run.job.keep)
