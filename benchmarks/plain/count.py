"""The least that a job can do."""

from collections.abc import Iterable, Iterator
from typing import Any

from mrjob.job import MRJob


class CountLines(MRJob):
    def mapper(self, _: None, line: str) -> Iterator[Any]:
        yield "lines", 1

    def reducer(self, key: Any, counts: Iterable[Any]) -> Iterator[Any]:
        yield key, sum(counts)


if __name__ == "__main__":
    CountLines.run()
