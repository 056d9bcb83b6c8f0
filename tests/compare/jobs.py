"""In a module of its own, since a combined job finds its members by name."""

from headframe import HeadframeError
from headframe.infra.mapreduce import ArrayJob


class Multiples(ArrayJob[int]):
    def mapper(self, _, task):
        if not self.config:
            raise HeadframeError("No multiples of 0.")
        yield task % 2, task * self.config

    def reducer(self, key, values):
        yield key, sum(values)
