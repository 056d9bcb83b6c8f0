"""Staging and the curve's own phases, without the steps around them."""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from headframe import pipeline
from headframe.core.run import MODELS, STEPS
from headframe.jobs import load_job
from headframe.mr_tasks.curve import ALGORITHM
from headframe.steps import steps_of
from tests.ingest.reading import conform


@dataclass
class Outcome:
    run: object

    @property
    def model(self):
        return self.run.load(MODELS)[-1]

    @property
    def notes(self):
        return " ".join(note for step in self.run.load(STEPS) for note in step.notes)

    @property
    def jobs(self):
        return [job["name"] for step in self.run.load(STEPS)[1:] for job in step.jobs]

    def rows(self, table):
        return self.model.to_tables()[table].to_pylist()

    def column(self, name="estimate", table="coefficients"):
        return np.array([row[name] for row in self.rows(table)], float)

    def predict(self, **columns):
        return pa.table(self.model.predict(conform(pa.record_batch(columns), self.model.inputs))).to_pydict()


def fit(folder, columns, *, splits=3, shuffle=True, seed=0, evaluate=None, source=None, **params):
    """Fit `y` on the other columns, on every row unless `evaluate` says otherwise."""
    name = uuid.uuid4().hex
    if isinstance(columns, dict):
        pq.write_table(pa.table(columns), columns := folder / f"{name}.parquet")
    job = {
        "name": name,
        "algorithm": "curve",
        "source": {"path": str(columns), "target": "y", **(source or {})},
        "params": params,
        "splits": splits,
        "shuffle": shuffle,
        "seed": seed,
        "evaluate": evaluate or {"holdout": 0},
    }
    run = pipeline.open_run(load_job(job), "v", folder / "store", "local", datetime.now(UTC))
    for step in steps_of(ALGORITHM):
        if step.name == "stage" or step.name in [phase.name for phase in ALGORITHM.phases]:
            iteration = 1
            while step.when(run.job) and not pipeline.run_step(run, step, iteration):
                iteration += 1
    return Outcome(run)
