"""Staging a table: settle its columns, run the conversion, and put the tasks' reports together."""

from collections import Counter
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa

from headframe.core.profiles import Profile
from headframe.core.run import Run
from headframe.infra.location import Entry
from headframe.ingest.conform import find_name
from headframe.ingest.files import no_rows
from headframe.ingest.scoring import open_like
from headframe.ingest.spec import ColumnSpec
from headframe.ingest.survey import SurveyColumns, add_censuses
from headframe.ingest.table import Table, open_table
from headframe.schemas.checks import expected_columns
from headframe.schemas.errors import HeadframeError
from headframe.steps.stage.chunks import ChunkWriter
from headframe.steps.stage.columns import MANY_CATEGORIES, treat_columns
from headframe.steps.stage.convert import ConvertTable, check_categories
from headframe.steps.stage.gathering import convert_all
from headframe.steps.stage.records import REJECTED, Converted


def convert_source(run: Run[Any], files: list[Entry], writer: ChunkWriter, learns: str) -> Converted:
    source = run.job.source
    if source.item is not None:
        raise HeadframeError("source.basket and source.item are for the algorithm apriori. Remove them.")
    table = open_table(files, source)
    if table.head_is_all and not len(table.head):
        # Reading it reports the rows, if there are any, that fit no header.
        list(table.parts[0].batches())
        raise no_rows(source.path)
    surveyed = {}
    if not table.head_is_all and (blank := list(filter(table.is_blank, table.wanted()))):
        types = pa.schema((name, pa.string()) for name in blank).empty_table()
        surveyed = add_censuses(run.map_reduce(SurveyColumns, types, table.parts))
    columns = treat_columns(table, source, learns, surveyed)
    converted = _convert(run, table, columns, writer)
    notes = []
    if left_out := [f"{column.name!r} ({column.reason})" for column in columns if column.is_left_out]:
        notes.append(f"Left out {', '.join(left_out)}. To use one, list it under source.categorical or source.numeric.")
    for index, column in enumerate(columns):
        if column.role != "ignored" and column.kind == "categorical":
            categories = converted.profiles.get(column.name, Profile()).categories
            check_categories(column, len(categories))
            if len(categories) > MANY_CATEGORIES:
                notes.append(f"{column.name!r} has {len(categories):,} categories. If it is an id, ignore it.")
            if column.source_type == "integer" and not all(word.lstrip("-").isdigit() for word in categories):
                columns[index] = replace(column, source_type="float")
    return replace(converted, columns=columns, notes=[*table.notes, *notes])


def convert_test(run: Run[Any], files: list[Entry], writer: ChunkWriter, columns: list[ColumnSpec]) -> Converted:
    """The test data is read as the source was: nothing about the columns is learned from it."""
    source = run.job.source.model_copy(update={"path": run.job.evaluate.test})
    table = open_like(files, [asdict(column) for column in columns], source)
    for column in _staged(run, columns):
        if find_name(column.name, table.names) is None:
            raise HeadframeError(
                f"evaluate.test: {files[0].location} has no column {column.name!r}, as the source has."
            )
    renamed = {find_name(column.name, table.names): column.name for column in columns}
    return _convert(run, table.with_names([renamed.get(name, name) for name in table.names]), columns, writer)


def _staged(run: Run[Any], columns: list[ColumnSpec]) -> list[ColumnSpec]:
    expected = expected_columns(run.job.expect)
    return [column for column in columns if column.role != "ignored" or column.name in expected]


def _convert(run: Run[Any], table: Table, columns: list[ColumnSpec], writer: ChunkWriter) -> Converted:
    chunks, by_fold, outcomes = convert_all(run, ConvertTable, (_staged(run, columns), writer), table.parts)
    lines, rows, rejected = Counter[str](), Counter[str](), []
    for outcome in outcomes:
        before = lines[outcome.file]
        rejected += [{**fault._asdict(), "file": outcome.file, "line": before + fault.line} for fault in outcome.faults]
        lines[outcome.file] += outcome.lines
        rows[outcome.file] += outcome.rows
    return Converted(chunks, by_fold, columns, pa.Table.from_pylist(rejected, REJECTED), file_rows=dict(rows))
