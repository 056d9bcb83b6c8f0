"""Guessing what to learn from a file, by its first rows."""

import math
import re
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import pyarrow.compute as pc

from headframe.ingest.account import Account
from headframe.ingest.columns import decide
from headframe.ingest.convert import refuse_unclear_numbers
from headframe.ingest.files import find_files
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.table import HEAD_BLOCKS, Table, open_table
from headframe.ingest.times import date_formats, seconds
from headframe.ingest.values import MISSING_NUMBERS
from headframe.mr_tasks import find_algorithm
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import ColumnRef, Source
from headframe.starter.baskets import baskets_in_lines, baskets_in_table, mining_params
from headframe.steps.stage.holdout import likely_group

FEW_VALUES = 20
"""Up to this many distinct whole numbers are taken for classes."""

_TARGET_NAME = re.compile(r"(?i)y|(.*[\W_])?(target|label|class|outcome|response|churn(ed)?|survived|diagnosis)")
_TIME_NAME = re.compile(
    r"(?i)(.*[\W_])?(date|day|dt|week|month|period|time|timestamp|ts|at|on)|date[\W_].*|.*[a-z]Date"
)
_COUNTERS = ("day", "week", "timestamp", "ts")
_NOT_WHEN = re.compile(r"(?i)birth|born|dob|expir|sign_?up|join|since|regist|hire|due|last|first|_of_|open|start|end")


@dataclass(frozen=True)
class Guess:
    algorithm: str
    source: dict[str, Any]
    """The keys of `source` beside the path."""
    params: dict[str, Any] = field(default_factory=dict)
    columns: list[ColumnSpec] = field(default_factory=list)
    """Empty for baskets."""
    evaluate: dict[str, Any] = field(default_factory=dict)


def guess_job(given: Source, algorithm: str | None = None, target: str | None = None) -> Guess:
    """What is given is kept: how to read the source, the algorithm and the target."""
    learns = find_algorithm(algorithm).learns if algorithm else None
    if learns == "baskets" and target is not None:
        raise HeadframeError(f"{algorithm} learns from baskets, which have no target. Leave out --target.")
    path, settings = given.path, given.model_dump(exclude_unset=True, exclude={"path"})
    files, insist = find_files(path), learns == "baskets"
    may_be_baskets = insist or (learns is None and target is None)
    found = baskets_in_lines(files, given, insist) if may_be_baskets else None
    if found is None:
        table = open_table(files, given.model_copy(update={"target": target}))
        found = baskets_in_table(table) if may_be_baskets else None
        if found is None and not insist:
            guess = _guess_table(table, algorithm, learns, target)
            return replace(guess, source=guess.source | settings)
    if found is None:
        raise HeadframeError(
            f"Cannot tell where the baskets are in {path}. Write the job file by hand, with source.basket "
            "and source.item naming the columns: see docs/apriori.md."
        )
    return Guess(algorithm or "apriori", found.source | settings, mining_params(found.sample))


def _guess_table(table: Table, algorithm: str | None, learns: str | None, target: str | None) -> Guess:
    account = table.head_account()

    def treated(target: ColumnRef | None, learns: str | None, set_aside: list[str]) -> ReadSpec:
        source = table.spec.source.model_copy(update={"target": target})
        return decide(replace(table.spec, source=source), account, learns, set_aside)

    def reference(name: str) -> ColumnRef:
        return name if spec.layout.has_header or name in spec.partition else spec.names.index(name)

    refuse_unclear_numbers(spec := treated(None, None, []), account.counts)
    if target is None:
        chosen = _likely_target(table, spec.columns, learns)
    else:
        is_position = target not in spec.names and re.fullmatch(r"-?\d+", target)
        chosen = spec.column(spec.resolve(int(target) if is_position else target, "--target"))
    algorithm = algorithm or ("chi" if _holds_classes(table, chosen) else "curve")
    source: dict[str, Any] = {"target": reference(chosen.name)} | ({} if spec.layout.has_header else {"header": False})
    absent = MISSING_NUMBERS if chosen.kind == "numeric" else []
    if blank := spec.values.categories(table.head[chosen.name], absent=absent).null_count:
        # Rows without a target are rejected. Leave room for a later part of the file to have more of them.
        source["max_rejected"] = min(math.ceil(200 * blank / len(table.head)), 99) / 100
    learns = find_algorithm(algorithm).learns
    spec = treated(source["target"], learns, [])
    evaluate, group, time = {}, likely_group(spec, account), _likely_time(spec)
    if group and len((ids := table.head[group].drop_null()).unique()) < len(ids):
        evaluate["group"] = reference(group)
    if time:
        # Commented out where a run would first need `source.date_format`.
        evaluate["time" if _has_clear_dates(table, spec, time) else "# time"] = reference(time)
    set_aside = spec.find([evaluate.get("time")])
    return Guess(algorithm, source, {}, treated(source["target"], learns, set_aside).columns, evaluate)


def _likely_time(spec: ReadSpec) -> str | None:
    """A column that tells when each row arose."""
    has_others = sum(column.role == "feature" for column in spec.columns) > 1
    for column in sorted(spec.columns, key=lambda column: not _TIME_NAME.fullmatch(column.name)):
        is_counter = has_others and column.source_type == "integer" and column.name.lower() in _COUNTERS
        if column.role != "target" and (column.kind == "date" or is_counter) and not _NOT_WHEN.search(column.name):
            return column.name
    return None


def _has_clear_dates(table: Table, spec: ReadSpec, name: str) -> bool:
    """It reads past the first rows while their dates could be day first or month first."""
    account = Account()
    part = replace(table.start(table.spec), spec=replace(table.spec, values=spec.values), counted=[name], carried=[])
    for _ in islice(part.batches(account), HEAD_BLOCKS):
        words = account.counts[name].texts(spec.values)[0]
        if len(formats := date_formats(words, spec.values)) < 2:
            return not seconds(words, spec.values, next(iter(formats), None)).null_count
    return False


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
    if not table.spec.layout.has_header and last.kind == "numeric" and _holds_classes(table, first):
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
