"""The statements that declare a job's Parquet folders as tables. Dropping such a table leaves its files alone."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from sqlglot import exp

from headframe.export.query import Dialect, known_dialect, written
from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Location
from headframe.registry import Registry
from headframe.registry.current import CURRENT
from headframe.registry.history import HISTORY
from headframe.registry.runs import RUNS
from headframe.schemas.scoring import SCORE_DATE, SCORE_RUN, Scoring
from headframe.steps.score.scheduled import scores_folder
from headframe.store import job_home

log = logging.getLogger(__name__)

_PLAIN_TYPES = {
    "BOOLEAN": [pa.bool_()],
    "TINYINT": [pa.int8()],
    "SMALLINT": [pa.int16(), pa.uint8()],
    "INT": [pa.int32(), pa.uint16(), pa.null()],
    "BIGINT": [pa.int64(), pa.uint32()],
    "DECIMAL(20, 0)": [pa.uint64()],
    "FLOAT": [pa.float32()],
    "DOUBLE": [pa.float64()],
    "STRING": [pa.string(), pa.large_string(), pa.string_view()],
    "BINARY": [pa.binary(), pa.large_binary()],
    "DATE": [pa.date32(), pa.date64()],
}


def table_statements(
    name: str, dialect: Dialect = "hive", *, store: str | Path | None = None, database: str | None = None
) -> list[str]:
    """For `runs`, `history`, each table of `current/`, and the scheduled scores if there are any."""
    registry, statements = Registry(job_home(name, store)), []
    for table, folder, schema in _tables(registry):
        title = written(
            exp.table_(re.sub(r"\W", "_", f"{name}_{table}"), database, quoted=True), known_dialect(dialect)
        )
        is_scores = table == "scores"
        if dialect == "duckdb":
            files = exp.Literal.string(re.sub(r"[*?\[]", r"[\g<0>]", folder.uri) + "/*/*" * is_scores + "/*.parquet")
            options = ", hive_partitioning = true, union_by_name = true" * is_scores
            statements.append(
                f"CREATE OR REPLACE VIEW {title} AS FROM read_parquet({written(files, dialect)}{options})"
            )
            continue
        storage = ["USING PARQUET" if dialect == "spark" else "STORED AS PARQUET"]
        if is_scores:
            storage.insert(dialect == "spark", f"PARTITIONED BY ({SCORE_DATE} DATE, {SCORE_RUN} STRING)")
        uri = exp.Literal.string("file:" * isinstance(folder, LocalLocation) + folder.uri)
        columns = ",\n".join(f"  {column}" for column in _columns(schema, dialect))
        lines = [f"CREATE EXTERNAL TABLE IF NOT EXISTS {title} (\n{columns}\n)", *storage]
        statements.append("\n".join([*lines, f"LOCATION {written(uri, dialect)}"]))
        statements += [f"MSCK REPAIR TABLE {title}"] * is_scores
    return statements


def _tables(registry: Registry) -> Iterator[tuple[str, Location, pa.Schema]]:
    home, newest = registry.home, (registry.versions() or [registry.resolve()])[-1]
    yield "runs", home / "runs", RUNS
    yield "history", home / "history", HISTORY
    for entry in (home / CURRENT).children():
        if schema := _schema_in(entry.location):
            yield entry.location.name, entry.location, schema
    scores = scores_folder(Scoring.model_validate(newest.manifest["job"].get("score") or {}), home)
    days = [entry.location for entry in scores.children() if entry.location.name.startswith(f"{SCORE_DATE}=")]
    runs = (run.location for day in reversed(days) for run in reversed(day.children()))
    if schema := next(filter(None, (_schema_in(run) for run in runs if run.name.startswith(SCORE_RUN))), None):
        yield "scores", scores, schema


def _schema_in(folder: Location) -> pa.Schema | None:
    for entry in folder.children():
        if entry.location.name.endswith(".parquet"):
            with entry.location.open() as file:
                return pq.read_schema(file)
    return None


def _columns(schema: pa.Schema, dialect: Dialect) -> Iterator[str]:
    for column in schema:
        try:
            yield f"{_quoted(column.name, dialect)} {_type(column.type, dialect)}"
        except KeyError:
            log.warning("Left out the column %r, since %s has no type %s.", column.name, dialect.title(), column.type)


def _type(kind: pa.DataType, dialect: Dialect) -> str:
    if pa.types.is_dictionary(kind):
        return _type(kind.value_type, dialect)
    if pa.types.is_map(kind):
        return f"MAP<{_type(kind.key_type, dialect)}, {_type(kind.item_type, dialect)}>"
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return f"ARRAY<{_type(kind.value_type, dialect)}>"
    if pa.types.is_struct(kind):
        return f"STRUCT<{', '.join(f'{_quoted(each.name, dialect)}: {_type(each.type, dialect)}' for each in kind)}>"
    if pa.types.is_decimal128(kind):
        return f"DECIMAL({kind.precision}, {kind.scale})"
    if pa.types.is_timestamp(kind) and kind.unit != "ns":
        return "TIMESTAMP"
    return {each: name for name, kinds in _PLAIN_TYPES.items() for each in kinds}[kind]


def _quoted(name: str, dialect: Dialect) -> str:
    return written(exp.to_identifier(name, quoted=True), dialect)
