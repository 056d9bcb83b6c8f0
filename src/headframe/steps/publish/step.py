"""The `publish` step. It may be killed at any point and run again."""

from typing import Any

from headframe.core.run import MODELS, Run
from headframe.registry.catalog import Registry
from headframe.report import render
from headframe.steps.publish.manifest import write_manifest


def publish(run: Run[Any]) -> None:
    """Complete the draft, and make it a version by one rename."""
    registry = Registry(run.home)
    folder = registry.at(run.version).folder
    if folder.exists():
        return
    model = run.load(MODELS)[-1]
    tables = model.to_tables()
    for name, table in tables.items():
        run.add_table(f"model/{name}", table)
    write_manifest(run, {name: table.num_rows for name, table in tables.items()})
    (run.draft / "report.html").write_bytes(render(run, model, tables, registry.versions()).encode())
    # The history will name this version, so it must reach the disk first.
    run.draft.sync()
    run.draft.rename(folder)
    folder.sync()
