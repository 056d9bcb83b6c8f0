"""One training run, as its phases see it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import pyarrow as pa

from headframe.core.dataset import Dataset, Fit, fits_for
from headframe.core.model import Model
from headframe.infra import parquet
from headframe.infra.codec import pack, unpack
from headframe.infra.local_engine import LocalEngine
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Config, Engine, Pair
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Job, Params

log = logging.getLogger(__name__)


@dataclass
class StepRecord:
    """What one step did, for the manifest and the report."""

    name: str
    seconds: float = 0.0
    jobs: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


Value = TypeVar("Value")


@dataclass(frozen=True)
class Saved(Generic[Value]):
    """The name and type of a result that one step saves for later ones."""

    name: str

    def at(self, iteration: int) -> Self:
        """The result of one iteration of a loop."""
        return type(self)(f"{self.name}-{iteration}")


DATASET = Saved[Dataset]("dataset")
SAMPLE = Saved[pa.Table]("sample")
"""A seeded, uniform sample of a table's rows, in their staged types and with `FOLD` and `DRAW`."""
MODELS = Saved[list[Model]]("models")
STEPS = Saved[list[StepRecord]]("steps")


def by_key(pairs: list[Pair]) -> list[Any]:
    """A job's values in the order of their keys, which is the same on every engine."""
    return [value for _, value in sorted(pairs, key=lambda pair: pair[0])]


@dataclass
class Run(Generic[Params]):
    job: Job[Params]
    version: str
    home: Location
    """The job's folder in the store."""
    engine: Engine
    data_time: datetime
    """The moment that the data stands for: the logical date of a backfill, otherwise the start of the run."""
    step: StepRecord = field(default_factory=lambda: StepRecord("run"))

    @property
    def params(self) -> Params:
        return self.job.params

    @property
    def work(self) -> Location:
        """Scratch space, removed when the run ends."""
        return self.home / "_work" / self.version

    @property
    def draft(self) -> Location:
        """The version's folder in the making, which one rename publishes."""
        return self.work / "draft"

    @cached_property
    def dataset(self) -> Dataset:
        return self.load(DATASET)

    @property
    def fits(self) -> list[Fit]:
        return fits_for(self.job.evaluate)

    def map_reduce(
        self,
        job: type[ArrayJob[Config]],
        config: Config,
        tasks: Sequence[Any] | None = None,
        reducers: int = 1,
    ) -> list[Pair]:
        """Run a job with a mapper per task; by default, per split."""
        scratch = self.work / "jobs" / f"{self.step.name}-{len(self.step.jobs)}"
        result = self.engine.run(job, config, self.dataset.splits if tasks is None else tasks, scratch, reducers)
        moved = {"shuffle_bytes": result.shuffle_bytes, "result_bytes": result.result_bytes}
        self.step.jobs.append({"name": job.__name__, "id": result.job_id, "url": result.url, **moved})
        return result.pairs

    def for_reading(self, size: int) -> Self:
        """The run, but with the local engine if reading so many bytes here is quicker than starting a cluster job."""
        is_small = self.engine.name != "local" and size <= self.job.hadoop.driver_mb << 20
        return replace(self, engine=LocalEngine()) if is_small else self

    def save(self, key: Saved[Value], value: Value) -> None:
        """Keep a value for later phases."""
        (self.work / "state" / key.name).write_bytes(pack(value))

    def has(self, key: Saved[Any]) -> bool:
        return (self.work / "state" / key.name).exists()

    def load(self, key: Saved[Value]) -> Value:
        try:
            return unpack((self.work / "state" / key.name).read_bytes(), self.home.connection)
        except FileNotFoundError:
            raise HeadframeError(
                f"Run {self.version} has no {key.name!r} from an earlier step: that step has not run, or the run "
                "has ended and its work was removed. Start a new run."
            ) from None

    def save_models(self, models: Sequence[Model]) -> None:
        """Hand over a model for each of `fits`, to be measured; the last is published."""
        self.save(MODELS, list(models))

    def add_table(self, path: str, table: pa.Table) -> None:
        """Publish a table at `path` in the version's folder."""
        version = pa.repeat(pa.scalar(self.version), table.num_rows)
        parquet.write_table(self.draft / path, table.append_column("version", version))

    def note(self, message: str) -> None:
        """Tell the user something about this run, in the log, the manifest and the report."""
        log.warning("  %s", message)
        self.step.notes.append(message)
