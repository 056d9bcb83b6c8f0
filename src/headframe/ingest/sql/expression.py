"""An expression, bound to the columns that it reads."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from headframe.ingest.names import find_name
from headframe.schemas.errors import HeadframeError, suggest

SqlType = Literal["DOUBLE", "BIGINT", "BOOLEAN", "DATE", "TIMESTAMP", "VARCHAR", "ANY"]
"""ANY takes the values as they are: lists, records, and derived columns."""

WHERE = "source.where"
NUMBERS = ("DOUBLE", "BIGINT")


@dataclass(frozen=True)
class Operand:
    name: str
    """As the SQL spells it."""
    column: str
    type: SqlType
    date_formats: list[str] = field(default_factory=list)
    """Those that fit the training data's dates, beside ISO 8601. Two would be ambiguous."""
    is_tried: bool = False
    """Whether it is read only within TRY or TRY_CAST, so that a value of another type is just missing."""


@dataclass(frozen=True)
class Expression:
    setting: str
    """Its key in the job file."""
    sql: str
    column: str | None
    """The column that it makes; None for `where`."""
    operands: list[Operand]

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        return cls(saved["setting"], saved["sql"], saved["column"], [Operand(**each) for each in saved["operands"]])


def needed_for(expressions: Sequence[Expression], columns: Collection[str | None]) -> list[Expression]:
    """Those that make these columns, directly or not, in their order. None stands for `where`."""
    wanted, found = set(columns), []
    for expression in reversed(expressions):
        if expression.column in wanted:
            wanted.update(operand.column for operand in expression.operands)
            found.append(expression)
    return found[::-1]


def sources_of(expressions: Sequence[Expression]) -> list[str]:
    """The source's own columns that they read."""
    derived = {expression.column for expression in expressions}
    read = (operand.column for expression in expressions for operand in expression.operands)
    return [name for name in dict.fromkeys(read) if name not in derived]


def renamed_for(expressions: Sequence[Expression], names: Sequence[str], user: str) -> list[Expression]:
    """For other data, which has these columns. One of them that has a derived column's name is left alone."""
    derived: dict[str | None, str] = {}
    moved = []
    for expression in expressions:
        operands = []
        for operand in expression.operands:
            if not (found := derived.get(operand.column) or find_name(operand.column, names)):
                raise HeadframeError(
                    f"{user} needs the column {operand.column!r} for {expression.setting}, and the data lacks it. "
                    + suggest(operand.column, names)
                )
            operands.append(replace(operand, column=found))
        if column := expression.column:
            while column in names or column in derived.values():
                column += "_"
            derived[expression.column] = column
        moved.append(replace(expression, column=column, operands=operands))
    return moved
