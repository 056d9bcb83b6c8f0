"""The job that counts the kinds of value in whole columns, where their first rows cannot settle a type."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.ingest.census import Census, census_of
from headframe.ingest.parts import Part


class SurveyColumns(ArrayJob[pa.Table]):
    """The configuration is an empty table of the likely types, since a block that fits them parses fastest."""

    def mapper(self, _: None, part: Part) -> Iterator[Pair]:
        types = {column.name: column.type for column in self.config.schema}
        totals = dict.fromkeys(types, Census())
        for reader, segment in part.readers():
            for block in part.form.blocks(reader, segment, types):
                for name in types:
                    totals[name] += census_of(block.rows.column(name), part.form.spelling)
        yield from totals.items()


def add_censuses(pairs: Iterable[Pair]) -> dict[str, Census]:
    totals: dict[str, Census] = {}
    for name, census in pairs:
        totals[name] = totals.get(name, Census()) + census
    return totals
