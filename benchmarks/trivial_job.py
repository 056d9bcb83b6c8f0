"""plain/count.py as a Headframe job. This file alone travels to the tasks."""

from collections.abc import Iterator

from headframe.infra.mapreduce import ArrayJob, Pair


class CountLines(ArrayJob[None]):
    def mapper(self, _: None, line: str) -> Iterator[Pair]:
        yield "lines", 1

    def reducer(self, key: str, counts: Iterator[int]) -> Iterator[Pair]:
        yield key, sum(counts)
