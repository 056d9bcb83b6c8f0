"""Running the `stage` step alone."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from headframe.core.run import Run
from headframe.core.splits import DRAW, ROW
from headframe.jobs import load_job
from headframe.pipeline import open_run
from headframe.steps import new_version
from headframe.steps.stage import stage
from headframe.steps.stage.records import STAGED, Staged


@dataclass
class Outcome:
    run: Run
    staged: Staged
    splits: list[pa.Table]

    @property
    def rows(self):
        """In the order of the source."""
        return pa.concat_tables(self.splits).sort_by(ROW)

    @property
    def values(self):
        return self.rows.select([each.name for each in self.staged.columns if each.role != "ignored"]).to_pydict()

    @property
    def kinds(self):
        return {column.name: (column.role, column.kind) for column in self.staged.columns}


def new_run(folder, data, *, algorithm="chi", store=None, engine="local", source=None, **settings):
    """`data` is a path, an Arrow table, or a file's text or bytes."""
    path = data if isinstance(data, Path) else folder / "data"
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(data, pa.Table):
        pq.write_table(data, path)
    elif not isinstance(data, Path):
        path.write_bytes(data.encode() if isinstance(data, str) else data)
    source = {"path": str(path), "target": -1, **(source or {})}
    job = load_job({"name": "job", "algorithm": algorithm, "source": source, **settings})
    return open_run(job, new_version(), store or folder / "store", engine, datetime.now(UTC))


def staged(folder, data, **settings):
    run = new_run(folder, data, **settings)
    stage(run)
    record = run.load(STAGED)
    splits = [pa.Table.from_batches(split.batches([*record.profiles, ROW, DRAW])) for split in run.dataset.splits]
    return Outcome(run, record, splits)
