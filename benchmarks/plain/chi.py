"""Chi's exact rule base for poker hands, with three labels. It is told the ranges, which saves it a job."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from mrjob.job import MRJob

HIGHEST = (4, 13) * 5


class Chi(MRJob):
    def mapper(self, _: None, line: str) -> Iterator[Any]:
        *cards, hand = map(int, line.split(","))
        positions = [2 * (card - 1) / (highest - 1) for card, highest in zip(cards, HIGHEST, strict=True)]
        own = tuple(math.ceil(position - 0.5) for position in positions)
        fired = [[(label, 1 - abs(at - label)) for label in range(3) if abs(at - label) < 1] for at in positions]
        for choice in itertools.product(*fired):
            labels, memberships = zip(*choice, strict=True)
            degree = math.prod(memberships)
            yield labels, (degree * (1 - hand), degree * hand, (labels == own) * (1 - hand), (labels == own) * hand)

    def combiner(self, labels: Any, sums: Iterable[Any]) -> Iterator[Any]:
        yield labels, [sum(column) for column in zip(*sums, strict=True)]

    def reducer(self, labels: Any, sums: Iterable[Any]) -> Iterator[Any]:
        [(_, (nothing, pair, *proposers))] = self.combiner(labels, sums)
        if proposers[pair > nothing]:
            yield labels, abs(nothing - pair) / (nothing + pair)


if __name__ == "__main__":
    Chi.run()
