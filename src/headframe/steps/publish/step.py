"""The `publish` step. It may be killed at any point and run again."""

from typing import Any

import pyarrow as pa

from headframe.core.measure import with_parts
from headframe.core.run import MODELS, Run
from headframe.registry.catalog import Registry
from headframe.report import render
from headframe.steps.evaluate import TALLIES
from headframe.steps.publish.manifest import write_manifest


def publish(run: Run[Any]) -> None:
    """Complete the draft, and make it a version by one rename."""
    registry = Registry(run.home)
    folder = registry.at(run.version).folder
    if folder.exists():
        return
    *tested, model = run.load(MODELS)
    tables = with_parts(model, run.load(TALLIES)).to_tables()
    tested_tables = tested[0].to_tables() if tested and not run.job.evaluate.folds else {}
    write_manifest(run, _add_tables(run, "model", tables), _add_tables(run, "tested_model", tested_tables))
    (run.draft / "report.html").write_bytes(render(run, model, tables, registry.versions()).encode())
    # The history will name this version, so it must reach the disk first.
    run.draft.sync()
    run.draft.rename(folder)
    folder.sync()


def _add_tables(run: Run[Any], folder: str, tables: dict[str, pa.Table]) -> dict[str, int]:
    """Returns the rows of each."""
    for name, table in tables.items():
        run.add_table(f"{folder}/{name}", table)
    return {name: table.num_rows for name, table in tables.items()}
