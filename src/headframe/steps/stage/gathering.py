"""Running a job that writes chunks, and putting its tasks' reports together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from headframe.core.profiles import ByFold, merge_by_fold
from headframe.core.run import Run
from headframe.infra.mapreduce import MAX_REDUCERS, ArrayJob, Config, Pair, reducers_for
from headframe.steps.stage.records import Chunk


class Conversion(ArrayJob[Config]):
    """Mappers yield `report`s, and ("outcome", task) pairs of their own. Reducers only thin out the profiles."""

    def reducer(self, key: tuple[Any, ...], values: Iterable[Any]) -> Iterator[Pair]:
        for value in [merge_by_fold(values)] if key[0] == "profile" else values:
            yield key, value


class Reports(NamedTuple):
    chunks: list[Chunk]
    by_fold: dict[str, ByFold]
    outcomes: list[Any]


def report(task: int, chunk: Chunk, profiles: dict[str, ByFold]) -> Iterator[Pair]:
    yield ("chunk", task), chunk
    for position, (name, folds) in enumerate(profiles.items()):
        yield ("profile", position, name, task % MAX_REDUCERS), folds


def convert_all(run: Run[Any], job: type[Conversion[Config]], config: Config, tasks: Sequence[Any]) -> Reports:
    """In the order of the input. The driver can merge the profiles of a few tasks, and that saves the reducers."""
    pairs = run.map_reduce(job, config, tasks, reducers_for(len(tasks)) if len(tasks) > MAX_REDUCERS else 0)
    found: dict[str, list[Any]] = defaultdict(list)
    profiles: dict[str, list[ByFold]] = defaultdict(list)
    for key, value in sorted(pairs, key=lambda pair: pair[0]):
        (profiles[key[2]] if key[0] == "profile" else found[key[0]]).append(value)
    return Reports(found["chunk"], {name: merge_by_fold(parts) for name, parts in profiles.items()}, found["outcome"])
