"""One phase of k-phase Apriori: extend the frequent itemsets in each basket by an item, and count."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mrjob.job import MRJob


class Phase(MRJob):
    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg("--length", type=int)
        self.add_passthru_arg("--threshold", type=int)
        self.add_file_arg("--frequent")

    def mapper_init(self) -> None:
        self.frequent = set(map(tuple, json.loads(Path(self.options.frequent).read_text())))

    def mapper(self, _: None, line: str) -> Iterator[Any]:
        items, found = sorted(line.split()), [()]
        for length in range(self.options.length):
            found = [
                (*prefix, item)
                for prefix in found
                if not length or prefix in self.frequent
                for item in items
                if not length or (item > prefix[-1] and (*prefix[1:], item) in self.frequent)
            ]
        for itemset in found:
            yield itemset, 1

    def combiner(self, itemset: Any, counts: Iterable[Any]) -> Iterator[Any]:
        yield itemset, sum(counts)

    def reducer(self, itemset: Any, counts: Iterable[Any]) -> Iterator[Any]:
        if (count := sum(counts)) >= self.options.threshold:
            yield itemset, count


if __name__ == "__main__":
    Phase.run()
