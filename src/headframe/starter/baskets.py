"""Telling baskets from a table, and choosing a support at which to mine them."""

import math
import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from headframe.core.dataset import ITEMS
from headframe.ingest.account import Account
from headframe.ingest.baskets import open_unnamed, text_head
from headframe.ingest.baskets.lines import Lines, open_lines
from headframe.ingest.files import SourceFile
from headframe.ingest.formats.dialect import Dialect
from headframe.ingest.table import Table
from headframe.ingest.values import HIVE_ITEMS, is_list
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import Source

SAMPLE_BASKETS = 2_000
SUPPORTS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
MAX_LENGTH = 3
QUICK_ITEMSETS = 100_000

_BASKET_NAME = re.compile(r"(?i)(basket|order|invoice|transaction|receipt|ticket|cart|bill)[ _]?(id|no|num(ber)?)?|tid")
_ITEM_NAME = re.compile(r"(?i)(item|product|article|stock|sku)[ _]?(id|no|code|name|description)?")
_LIST_NAME = re.compile(r"(?i)items|products|basket")
_FRACTION = re.compile(r"-?\d*[.,]\d+")


class Found(NamedTuple):
    source: dict[str, str]
    sample: list[set[str]]


def baskets_in_lines(files: list[SourceFile], source: Source, insist: bool) -> Found | None:
    """A basket a line. To `insist` is to take for baskets whatever can be read as such, a matrix of flags included."""
    try:
        table = open_unnamed(files[:1], source, []) if insist or text_head(files[0], source) is not None else None
    except HeadframeError:
        return None
    if insist and table and not isinstance(table, Lines):
        batch = next(table.parts(table.spec)[0].batches(Account()), None)
        named = {"item": table.spec.extras[ITEMS].name} if table.spec.extras and table.spec.layout.has_header else {}
        return batch and Found(named, [set(items) for items in batch.values[ITEMS][:SAMPLE_BASKETS].to_pylist()])
    if not isinstance(table, Lines):
        return None
    text, layout = open_lines(files[0], source, set())
    head = text.head()
    rows = [row.cells for row in Dialect(layout.separator).rows(head, SAMPLE_BASKETS) if row.line > layout.skip]
    baskets = [items for cells in rows if (items := [cell.strip() for cell in cells if cell.strip()])]
    if not baskets or not (insist or _look_like_baskets(baskets)):
        return None
    return Found({}, [set(items) for items in baskets])


def baskets_in_table(table: Table) -> Found | None:
    """An item a row, or a column that lists each basket's items."""
    basket, item, listing = (
        next((name for name in table.spec.names if pattern.fullmatch(name)), None)
        for pattern in (_BASKET_NAME, _ITEM_NAME, _LIST_NAME)
    )
    lists = table.lists
    if lists and (listing in lists or len(table.spec.names) <= 3):
        column = listing if listing and listing in lists else lists[0]
        batch = table.first_batch(table.spec)
        cells = batch.came[column][:SAMPLE_BASKETS].drop_null().to_pylist() if batch else []
        is_typed = is_list(table.declared.by_name[column])
        named = {"item": column} if table.spec.layout.has_header else {}
        return Found(named, [set(items if is_typed else items.split(HIVE_ITEMS)) for items in cells])
    if basket and item:
        grouped = defaultdict(set)
        for row in table.head.select([basket, item]).drop_null().to_pylist():
            grouped[row[basket]].add(row[item])
        if len(grouped) < 0.9 * len(table.head):
            return Found({"basket": basket, "item": item}, list(grouped.values()))
    if listing:
        sample = [set(re.split(r" *[,;|] *", cell)) for cell in table.head[listing].drop_null().to_pylist()]
        if 2 * sum(len(items) > 1 for items in sample) > len(sample):
            return Found({"item": listing}, sample)
    return None


def mining_params(sample: list[set[str]]) -> dict[str, Any]:
    """The lowest support at which the sample bounds the itemsets to a quick run."""
    counts = Counter(item for basket in sample for item in basket)
    for support in SUPPORTS:
        least = support * len(sample)
        frequent = {item for item, count in counts.items() if count >= least}
        # An itemset is made of frequent items, and is a subset of at least `least` baskets.
        subsets = sum(math.comb(len(basket & frequent), MAX_LENGTH) for basket in sample)
        if least >= 2 and min(math.comb(len(frequent), MAX_LENGTH), subsets / least) <= QUICK_ITEMSETS:
            break
    return {"min_support": support, "max_length": MAX_LENGTH}


def _look_like_baskets(rows: list[list[str]]) -> bool:
    """A table keeps each kind of value in its column. Baskets vary in length, and an item may stand anywhere."""
    cells = [cell for row in rows for cell in row]
    if 10 * sum(bool(_FRACTION.fullmatch(cell)) for cell in cells) > len(cells):
        return False
    if 10 * sum(len(set(row)) for row in rows) < 9 * len(cells):
        return False
    [(width, of_that_width)] = Counter(map(len, rows)).most_common(1)
    if of_that_width < 0.9 * len(rows):
        later = {cell for row in rows for cell in row[1:]}
        second = {row[1] for row in rows if row[1:]}
        return 5 * sum(row[0] in later or not second.isdisjoint(row[2:]) for row in rows) >= len(rows)
    # Dense benchmark files give every basket one length, and list its item numbers in order.
    return width >= 10 and all(map(str.isdecimal, cells)) and all(row == sorted(row, key=int) for row in rows)
