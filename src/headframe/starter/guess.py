"""Guessing what to learn from a file, by its first rows."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow.compute as pc

from headframe.ingest import Table, open_table
from headframe.ingest.files import find_files
from headframe.ingest.spec import ColumnSpec
from headframe.mr_tasks import find_algorithm
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import ColumnRef, Source
from headframe.starter.baskets import baskets_in_lines, baskets_in_table, mining_params
from headframe.steps.stage.columns import treat_columns

FEW_VALUES = 20
"""Up to this many distinct whole numbers are taken for classes."""

_TARGET_NAME = re.compile(r"(?i)y|(.*[\W_])?(target|label|class|outcome|response|churn(ed)?|survived|diagnosis)")


@dataclass(frozen=True)
class Guess:
    algorithm: str
    source: dict[str, Any]
    """The keys of `source` beside the path."""
    params: dict[str, Any] = field(default_factory=dict)
    columns: list[ColumnSpec] = field(default_factory=list)
    """Empty for baskets."""


def guess_job(given: Source, algorithm: str | None = None, target: str | None = None) -> Guess:
    """What is given is kept: how to read the source, the algorithm and the target."""
    learns = find_algorithm(algorithm).learns if algorithm else None
    if learns == "baskets" and target is not None:
        raise HeadframeError(f"{algorithm} learns from baskets, which have no target. Leave out --target.")
    path, settings = given.path, given.model_dump(exclude_unset=True, exclude={"path"})
    files, insist = find_files(path), learns == "baskets"
    may_be_baskets = insist or (learns is None and target is None)
    found = baskets_in_lines(files[0], given, insist) if may_be_baskets else None
    if found is None:
        table = open_table(files, given.model_copy(update={"target": target}))
        found = baskets_in_table(table) if may_be_baskets else None
        if found is None and not insist:
            guess = _guess_table(table, path, algorithm, learns, target)
            return replace(guess, source=guess.source | settings)
    if found is None:
        raise HeadframeError(
            f"Cannot tell where the baskets are in {path}. Write the job file by hand, with source.basket "
            "and source.item naming the columns: see docs/apriori.md."
        )
    return Guess(algorithm or "apriori", found.source | settings, mining_params(found.sample))


def _guess_table(table: Table, path: str, algorithm: str | None, learns: str | None, target: str | None) -> Guess:
    columns = treat_columns(table, Source(path=path))
    if target is None:
        chosen = _likely_target(table, columns, learns)
    else:
        is_position = target not in table.names and re.fullmatch(r"-?\d+", target)
        chosen = columns[table.names.index(table.resolve(int(target) if is_position else target, "--target"))]
    algorithm = algorithm or ("chi" if _holds_classes(table, chosen) else "curve")
    reference: ColumnRef = chosen.name if table.has_header else table.names.index(chosen.name)
    source: dict[str, Any] = {"target": reference} | ({} if table.has_header else {"header": False})
    census = table.census(chosen.name)
    if blank := len(table.head) - census.present + (census.absent_numbers if chosen.kind == "numeric" else 0):
        # Rows without a target are rejected. Leave room for a later part of the file to have more of them.
        source["max_rejected"] = min(math.ceil(200 * blank / len(table.head)), 99) / 100
    columns = treat_columns(table, Source(path=path, target=reference), find_algorithm(algorithm).learns)
    return Guess(algorithm, source, columns=columns)


def _likely_target(table: Table, columns: list[ColumnSpec], learns: str | None) -> ColumnSpec:
    usable = [c for c in columns if c.role == "feature" and (learns != "numbers" or c.kind == "numeric")]
    if not usable:
        wanted = "numbers" if learns == "numbers" else "numbers or categories"
        raise HeadframeError(
            f"{table.files[0].location} has no column of {wanted} to predict. "
            "If it holds baskets, add --algorithm apriori."
        )
    if named := [column for column in usable if _TARGET_NAME.fullmatch(column.name)]:
        return named[-1]
    first, last = usable[0], usable[-1]
    # Data sets without a header often lead with their class.
    if not table.has_header and last.kind == "numeric" and _holds_classes(table, first):
        stands_out = [column for column in usable if column.kind == "categorical"] == [first]
        if stands_out or not _holds_classes(table, last):
            return first
    if learns == "classes":
        return next((column for column in reversed(usable) if _holds_classes(table, column)), last)
    return last


def _holds_classes(table: Table, column: ColumnSpec) -> bool:
    if column.kind != "numeric":
        return True
    values = table.head[column.name].drop_null()
    distinct = pc.count_distinct(values).as_py()
    return distinct <= 2 or (column.source_type == "integer" and distinct <= min(FEW_VALUES, len(values) / 3))
