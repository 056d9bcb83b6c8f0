"""What a MapReduce job is, and what an engine promises when it runs one."""

import math
from base64 import b64decode, b64encode
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from mrjob.job import MRJob
from mrjob.step import MRStep

from headframe.infra.codec import pack, unpack
from headframe.infra.location import Location

Config = TypeVar("Config")

Key = Any
"""An int, a string, or a tuple of them."""
Pair = tuple[Key, Any]

TASKS_PER_REDUCER = 32
MAX_REDUCERS = 64


def reducers_for(tasks: int) -> int:
    """For a job in which every mapper emits about a model's worth."""
    return min(math.ceil(tasks / TASKS_PER_REDUCER), MAX_REDUCERS)


def reducers_if_many(tasks: int) -> int:
    """The driver can merge the results of a few tasks, and that saves starting a reducer."""
    return reducers_for(tasks) if tasks > MAX_REDUCERS else 0


class Place(NamedTuple):
    """A byte of a file."""

    file: Location
    offset: int


class PackedProtocol:
    """For mrjob's own runners: a line is a key and a value, each packed by `codec` and then in base 64."""

    def read(self, line: bytes) -> Pair:
        key, value = line.split(b"\t")
        return unpack(b64decode(key)), unpack(b64decode(value))

    def write(self, key: Key, value: Any) -> bytes:
        return b64encode(pack(key)) + b"\t" + b64encode(pack(value))


class ArrayJob(MRJob, Generic[Config]):
    """An mrjob job whose input lines name work, usually a split, rather than hold rows.

    Define `mapper(self, _, task)` and, unless the job is map-only, `reducer(self, key, values)`, as generators
    of pairs. Tasks, values and `config` are anything that `codec` carries.

    - A reducer gets its values once, in task order, so that floating-point sums agree on every engine.
    - Mappers emit totals of a whole split, which leaves nothing for a combiner to do.
    - Threads share the instance: keep no state on it.
    - A task may run twice. Give a side file a name that follows from the task, and the retry replaces it.
    - A task that has a `place`, or is a tuple whose last member has, runs near that `Place` if it can.
    - A `HeadframeError` raised in a task reaches the user as it is.
    """

    INPUT_PROTOCOL = INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = PackedProtocol

    reducer_threads = 1
    """How many threads a reducer may use without taking cores from other tasks. Its result must not depend on it."""

    def configure_args(self) -> None:
        super().configure_args()
        self.add_file_arg("--config", help="a file that holds the job's packed `config`")
        self.add_passthru_arg("--map-only", action="store_true", help="leave out the reducer")

    def steps(self) -> list[MRStep]:
        return [MRStep(mapper=self.mapper)] if self.options.map_only else super().steps()

    @cached_property
    def config(self) -> Config:
        """Headframe's engines set it, and mrjob's runners pass it as a file."""
        return unpack(Path(self.options.config).read_bytes())


class JobResult(NamedTuple):
    pairs: list[Pair]
    """In task order from a map-only job; otherwise in no promised order."""
    shuffle_bytes: int | None = 0
    """What mappers sent to reducers. None if nothing watched the job to its end."""
    result_bytes: int = 0
    """What came back to the driver."""
    job_id: str | None = None
    url: str | None = None
    """The YARN application's page."""


class JobSubmitted(BaseException):
    """The engine does not wait for this job. Leave the step's work as it is: the step will be replayed."""

    def __init__(self, application: str, tag: str) -> None:
        super().__init__(application)
        self.application, self.tag = application, tag


class Engine(Protocol):
    name: str

    @property
    def replaying(self) -> bool:
        """Whether the next job has run already, so that the files which it wrote must stay."""

    def run(
        self, job: type[ArrayJob[Config]], config: Config, tasks: Sequence[Any], scratch: Location, reducers: int
    ) -> JobResult:
        """Run one mapper per task, and with 0 `reducers` nothing more.

        `scratch` is a folder of this job's own, the same on a retry.
        """

    def cancel(self) -> None:
        """Stop the running job. Safe to call from another thread or a signal handler."""
