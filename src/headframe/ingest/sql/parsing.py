"""What an expression's text says, before any data is read."""

import re
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import sqlglot
from sqlglot import exp

from headframe.schemas.errors import HeadframeError

# sqlglot's own annotations use a base class that it has only from version 30.
if TYPE_CHECKING:
    Node: TypeAlias = exp.Expr
else:
    Node = exp.Expression

_OTHER_ROWS = (exp.Query, exp.Table, exp.Window, exp.Columns, exp.PositionalColumn, exp.Placeholder)
_UNSTEADY = re.compile(r"now|today|ago|rand|uuid|localtime(stamp)?|transaction_timestamp|(get_)?current_\w+")


class Use(NamedTuple):
    """How an expression uses one of its columns."""

    only_as_text: bool
    only_tried: bool


class Parsed(NamedTuple):
    tree: Node
    uses: dict[str, Use]
    """By each name that may be a column's."""
    shows_wholeness: bool
    """Whether 7 and 7.0 may give different results, as under `//` and `||`."""


def parse(setting: str, sql: str) -> Parsed:
    try:
        tree = sqlglot.parse_one(sql, read="duckdb", into=exp.Condition)
    except sqlglot.errors.SqlglotError as error:
        near = next((f" near {each['highlight']!r}" for each in getattr(error, "errors", ()) if each["highlight"]), "")
        raise HeadframeError(
            f"{setting}: {sql!r} is not one SQL expression{near}. Text goes in single quotes, and a column's name "
            "in double quotes if it holds a space or is a keyword."
        ) from None
    if tree.find(*_OTHER_ROWS):
        raise HeadframeError(f"{setting}: {sql!r} looks beyond its own row. Use only that row's columns, by name.")
    if call := next(filter(_is_unsteady, tree.find_all(exp.Func)), None):
        remedy = " For the run's date, write DATE '{{ ds }}'." if setting == "source.where" else ""
        raise HeadframeError(
            f"{setting}: {sql!r} uses {call.sql('duckdb')}, so one row would not always give one result.{remedy}"
        )
    places = defaultdict(list)
    for name, node in columns_in(tree):
        places[name].append(node)
    uses = {
        name: Use(
            all(_makes_text(_above(node)) for node in nodes),
            all(node.find_ancestor(exp.Try, exp.TryCast) for node in nodes),
        )
        for name, nodes in places.items()
    }
    return Parsed(tree, uses, any(isinstance(node, exp.IntDiv) or _makes_text(node) for node in tree.walk()))


def columns_in(tree: Node) -> list[tuple[str, Node]]:
    """Each mention of a column, in the order of the text. In `address.city` and `name.upper()` it is the first word."""
    return [
        (node.parts[0].name if isinstance(node, exp.Column) else node.name, node)
        for node in tree.dfs()
        if isinstance(node, exp.Column)
        or (isinstance(node, exp.Identifier) and isinstance(node.parent, exp.Dot) and node is node.parent.this)
    ]


def name_of(node: Node) -> str:
    """A function's name in lower case, whether or not sqlglot knows it. Empty for anything else."""
    return (
        node.name if isinstance(node, exp.Anonymous) else node.sql_name() if isinstance(node, exp.Func) else ""
    ).lower()


def _is_unsteady(call: exp.Func) -> bool:
    name = name_of(call)
    return bool(_UNSTEADY.fullmatch(name)) or (name == "age" and len(call.expressions) == 1)


def _above(node: Node) -> Node | None:
    return _above(node.parent) if isinstance(node.parent, exp.Paren) else node.parent


def _makes_text(node: Node | None) -> bool:
    is_cast = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEXT_TYPES)
    return is_cast or isinstance(node, exp.DPipe | exp.Concat)
