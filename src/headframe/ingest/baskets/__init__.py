"""Baskets as users have them: a basket a line, a column of lists, a column an item, or an item a row.

Each layout is a `Table` whose batches hold an `items` column of lists.
"""

from dataclasses import replace

import pyarrow as pa

from headframe.core.dataset import ITEMS
from headframe.infra.location import Location
from headframe.ingest.account import Account
from headframe.ingest.baskets.layout import PUNCTUATION, has_hive_arrays, matrix_header
from headframe.ingest.baskets.lines import Lines
from headframe.ingest.baskets.matrix import Matrix
from headframe.ingest.baskets.rows import ItemRows, RunJob
from headframe.ingest.convert import BASKET, LABEL
from headframe.ingest.files import SourceFile
from headframe.ingest.formats import open_file
from headframe.ingest.formats.arff import is_arff
from headframe.ingest.formats.jsonl import is_json
from headframe.ingest.formats.text import TextRange
from headframe.ingest.names import find_name, loose
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.sql.expression import needed_for, renamed_for, sources_of
from headframe.ingest.table import Table, open_table, open_with_sql, with_columns
from headframe.ingest.types import Types
from headframe.ingest.values import HIVE_ITEMS, NULL_WORDS, is_list
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import Source


def open_baskets(files: list[SourceFile], source: Source, run_job: RunJob, scratch: Location) -> Table:
    if source.item is None:
        return open_unnamed(files, source, [])
    return _by_columns(open_with_sql(files, source), run_job, scratch)


def open_baskets_like(
    files: list[SourceFile], trained: ReadSpec, path: str, run_job: RunJob, scratch: Location, known: list[str]
) -> Table:
    """For scoring: in the layout of training if they have its columns, and else in any other."""
    source = trained.source.model_copy(update={"path": path, "item_label": None, "derive": {}})
    named = [name for name in (source.basket, source.item) if isinstance(name, str)]
    saved = needed_for(trained.expressions, [find_name(name, list(trained.derived)) or name for name in named])
    read = [name for name in named if not find_name(name, list(trained.derived))] + sources_of(saved)
    if source.item is None or not _has_columns(files, source, read):
        return open_unnamed(files, source.model_copy(update={"basket": None, "item": None}), known)
    table = open_table(files, source)
    made = [each.column for each in saved if each.column]
    expressions = renamed_for(saved, [name for name in table.spec.names if name not in made], "The model")
    spec = with_columns(replace(table.spec, expressions=expressions), made)
    # With `derive` back, the first rows show the derived columns too.
    spec = replace(spec, source=source.model_copy(update={"derive": trained.source.derive}))
    if made:
        # One batch shows their types.
        next(table.start(spec).batches(Account(declared=table.declared)), None)
    return _by_columns(replace(table, spec=spec), run_job, scratch)


def _by_columns(table: Table, run_job: RunJob, scratch: Location) -> Table:
    files, source = table.files, table.spec.source
    assert source.item is not None
    spec, item = table.spec, table.spec.resolve(source.item, "source.item")
    if source.basket is None:
        return _in_column(table, item)
    basket = spec.resolve(source.basket, "source.basket")
    if basket == item or pa.types.is_nested(table.declared.by_name.get(item, pa.null())):
        raise HeadframeError(
            f"source.item, {item!r}, must be a column other than source.basket, with one item in each row. "
            "If it holds whole baskets, remove source.basket."
        )
    extras = {
        BASKET: ColumnSpec(basket, "ignored", "categorical", missing=[*NULL_WORDS, "NA", "N/A", "None"]),
        ITEMS: ColumnSpec(item, "feature", "categorical", reason=f"grouped by {basket!r}", missing=NULL_WORDS),
    }
    if source.item_label is not None:
        label = spec.resolve(source.item_label, "source.item_label")
        extras[LABEL] = ColumnSpec(label, "ignored", "categorical", missing=NULL_WORDS)
    return ItemRows(files, replace(spec, extras=extras), Types(), run_job, scratch)


def open_unnamed(files: list[SourceFile], source: Source, known: list[str]) -> Table:
    """Baskets for which the job file names no column. `known` are the items of a model that is to score them."""
    if (head := text_head(files[0], source)) is not None and not has_hive_arrays(head):
        if (header := matrix_header(head, source.delimiter)) is None:
            if source.has_sql:
                raise HeadframeError(
                    "source.where and source.derive need columns, and a basket a line has none. "
                    "If the file has an item a row, set source.basket and source.item."
                )
            return Lines.open(files, source, known)
        source = source.model_copy(update={"header": header if source.header is None else source.header})
    table = open_with_sql(files, source)
    if column := (table.lists[0] if len(table.lists) == 1 else find_name(ITEMS, table.lists)):
        return _in_column(table, column)
    if matrix := Matrix.of(table):
        return matrix
    raise HeadframeError(
        f"{files[0].location} has {len(table.lists)} columns of lists among {', '.join(table.spec.names)[:200]}. Name "
        "the one that holds the baskets in source.item or, if it has an item a row, set source.basket and source.item."
    )


def _has_columns(files: list[SourceFile], source: Source, names: list[str]) -> bool:
    if (head := text_head(files[0], source)) is None:
        table = open_table(files, source)
        return len(table.spec.find(names)) == len(names) and (source.basket is None or not table.lists)
    return all(loose(name) in loose(head[:4096].decode(errors="replace")) for name in names)


def text_head(file: SourceFile, source: Source) -> bytes | None:
    """None for a format that declares its columns."""
    text = open_file(file, source)
    return head if isinstance(text, TextRange) and not is_json(head := text.head()) and not is_arff(head) else None


def _in_column(table: Table, column: str) -> Table:
    spec = replace(
        table.spec, extras={ITEMS: ColumnSpec(column, "feature", "items", reason=f"in the column {column!r}")}
    )
    if is_list(table.declared.by_name[column]):
        return replace(table, spec=spec)
    cells = table.head[column].drop_null().to_pylist()
    mark = (
        HIVE_ITEMS if column in table.lists else max(PUNCTUATION, key=lambda mark: sum(mark in cell for cell in cells))
    )
    is_rare = mark != HIVE_ITEMS and 5 * sum(mark in cell for cell in cells) <= len(cells)
    if is_rare or not any(mark in cell for cell in cells) or any(cell.startswith("[") for cell in cells):
        raise HeadframeError(
            f"The column {column!r} holds neither lists nor text such as `tea,jam`. If it has an item a row, "
            "set source.basket to the column that names each row's basket."
        )
    return replace(table, spec=replace(spec, item_separator=mark))
