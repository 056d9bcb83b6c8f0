"""Staging baskets."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from headframe.core.dataset import ITEMS
from headframe.core.run import Run
from headframe.infra.location import Entry
from headframe.infra.mapreduce import Pair
from headframe.ingest.baskets import BasketPart, read_baskets
from headframe.ingest.baskets_lines import LinesPart
from headframe.ingest.baskets_rows import GroupedPart
from headframe.ingest.baskets_split import clean, without_empty
from headframe.ingest.spec import ColumnSpec
from headframe.ingest.values import Spelling
from headframe.schemas.errors import HeadframeError
from headframe.steps.stage.chunks import ChunkWriter
from headframe.steps.stage.gathering import Conversion, convert_all, report
from headframe.steps.stage.records import REJECTED, Converted

MAX_ITEMS = 2_000_000
CHUNK_ITEMS = 3_000_000


def convert(run: Run[Any], files: list[Entry], writer: ChunkWriter) -> Converted:
    source = run.job.source
    if unusable := [
        key for key in ("target", "features", "categorical", "numeric") if getattr(source, key) not in (None, [])
    ]:
        raise HeadframeError(
            f"source.{unusable[0]} is for tables. For baskets, remove it, or use source.basket and source.item."
        )
    scratch = run.work / "baskets" / ("test" if writer.is_test else "source")
    found = read_baskets(files, source, run.map_reduce, scratch)
    if source.ignore and isinstance(next(iter(found.parts), None), LinesPart):
        raise HeadframeError(
            "source.ignore names columns, and a basket a line has none. "
            "To leave items out, list them in source.missing."
        )
    chunks, by_fold, _ = convert_all(run, ConvertBaskets, (Spelling.of(source), writer), list(enumerate(found.parts)))
    scratch.delete()
    if source.item is not None and found.parts and not chunks:
        raise HeadframeError(f"source.item, {source.item!r}, has no values. Check it, and the export.")
    _check_items(len({item for profile in by_fold.get(ITEMS, {}).values() for item in profile.categories}))
    rejected = pa.Table.from_pylist([{**fault._asdict(), "file": file} for file, fault in found.faults], REJECTED)
    columns = [ColumnSpec(ITEMS, "feature", "items", reason=found.layout)]
    return Converted(chunks, by_fold, columns, rejected, found.notes)


class ConvertBaskets(Conversion[tuple[Spelling, ChunkWriter]]):
    def mapper(self, _: None, task: tuple[int, BasketPart]) -> Iterator[Pair]:
        (spelling, writer), (index, part) = self.config, task
        for number, baskets in enumerate(_chunks(_clean_baskets(part, spelling))):
            _check_items(len(baskets.chunk(0).values.dictionary))
            yield from report(index, *writer.write(f"{index:05d}-{number}", {ITEMS: baskets}))


def _clean_baskets(part: BasketPart, spelling: Spelling) -> Iterator[pa.ListArray]:
    """An empty list is a basket in which nothing was bought. A blank line, or rows without an item, are none."""
    for rows in part.batches():
        baskets = rows[ITEMS] if isinstance(part, LinesPart) else clean(rows[ITEMS], spelling)
        yield without_empty(baskets) if isinstance(part, GroupedPart) else baskets


def _chunks(batches: Iterator[pa.ListArray]) -> Iterator[pa.ChunkedArray]:
    held: list[pa.ListArray] = []
    for baskets in filter(len, batches):
        held.append(baskets)
        if sum(len(each) + len(each.values) for each in held) >= CHUNK_ITEMS:
            yield pa.chunked_array(held).unify_dictionaries()
            held = []
    if held:
        yield pa.chunked_array(held).unify_dictionaries()


def _check_items(count: int) -> None:
    if count > MAX_ITEMS:
        raise HeadframeError(
            f"The baskets hold over {MAX_ITEMS:,} distinct items, the limit. Check the separator and source.item, "
            "and that no id or time is read as an item."
        )
