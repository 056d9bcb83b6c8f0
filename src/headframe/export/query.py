"""One SELECT over a table, with named values that later ones build on."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Literal, get_args

import sqlglot
from sqlglot import exp

from headframe.ingest.sql.parsing import Node
from headframe.schemas.errors import HeadframeError, suggest

Dialect = Literal["duckdb", "spark", "hive"]

MAX_TERMS = 10_000
"""Weights and listed categories. They take about half a megabyte of SQL."""
_ROWS = "hf_rows"


class Query:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = known_dialect(dialect)
        self._layers: list[dict[str, Node]] = []
        """Each may use the values of those before it."""
        self._depths: dict[str, int] = {}

    def define(self, kind: str, value: Node) -> Node:
        """A reference to a value that is computed once."""
        depth = max((self._depths.get(column.name, -1) for column in value.find_all(exp.Column)), default=-1) + 1
        if depth == len(self._layers):
            self._layers.append({})
        name = f"hf_{kind}_{sum(known.startswith(f'hf_{kind}_') for known in self._depths)}"
        self._layers[depth][name], self._depths[name] = value, depth
        return exp.column(name)

    def select(self, prediction: Node, table: str) -> str:
        """With a line for each value."""
        source, result = (written(each, self.dialect) for each in (_table(table, self.dialect), prediction))
        layers = [{name: written(value, self.dialect) for name, value in layer.items()} for layer in self._layers]
        if self.dialect == "duckdb":
            for depth, layer in enumerate(layers):
                values = "".join(f",\n  {value} AS {name}" for name, value in layer.items())
                source = f"(\nSELECT *{values}\nFROM {source}\n) AS hf_{depth}"
            own = f"* EXCLUDE ({', '.join(self._depths)})" if layers else "*"
            return f"SELECT {own},\n  {result} AS prediction\nFROM {source}"
        # Hive and Spark 3 cannot leave columns out of `*`. A lateral view of one row keeps ours apart.
        lines = [f"SELECT {_ROWS}.*,\n  {result} AS prediction\nFROM {source} {_ROWS}"]
        for depth, layer in enumerate(layers):
            values = ",\n  ".join(layer.values())
            lines.append(f"LATERAL VIEW INLINE(ARRAY(STRUCT(\n  {values}\n))) hf_{depth} AS {', '.join(layer)}")
        return "\n".join(lines)


def known_dialect(dialect: Dialect) -> Dialect:
    if dialect not in get_args(Dialect):
        raise HeadframeError(f"There is no dialect {dialect!r}. {suggest(dialect, get_args(Dialect))}")
    return dialect


def written(tree: Node, dialect: Dialect) -> str:
    try:
        sql = tree.sql(dialect, comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.errors.UnsupportedError as error:
        raise HeadframeError(f"source.derive uses what {dialect} lacks: {error}") from None
    if dialect == "duckdb":
        return sql
    # Hive and Spark replace ${name} by a variable's value, even within quotes. Only a string can escape it.
    if name := next((each.name for each in tree.find_all(exp.Identifier) if "${" in each.name), None):
        raise HeadframeError(f"{dialect.title()} would take the name {name!r} for a variable. Rename it.")
    return sql.replace("${", r"\u0024{")


def check_size(terms: int, remedy: str) -> None:
    if terms > MAX_TERMS:
        raise HeadframeError(
            f"The model is too large for SQL: it has {terms:,} terms, and the limit is {MAX_TERMS:,}. "
            f"{remedy}, or use `headframe score`."
        )


def double(value: float) -> Node:
    """With an exponent, since without one it would be a decimal."""
    digits = repr(abs(float(value)))
    literal = exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)
    return exp.paren(exp.Neg(this=literal)) if value < 0 else literal


def call(function: str, *arguments: Node) -> Node:
    """Of a function that all the dialects spell alike."""
    return exp.Anonymous(this=function, expressions=[each.copy() for each in arguments])


def case(branches: Iterable[tuple[Node, Node]], otherwise: Node | None = None) -> Node:
    ifs = [exp.If(this=condition.copy(), true=value.copy()) for condition, value in branches]
    return exp.Case(ifs=ifs, default=otherwise and otherwise.copy()) if ifs else otherwise or exp.null()


def finite(value: Node) -> Node:
    """Null for NaN and infinity. Not by a range, which DuckDB would settle from Parquet's statistics: they omit NaN."""
    return case([((value - value).eq(0), value)])


def in_order(operator: type[exp.Binary], values: Sequence[Node]) -> Node:
    """From left to right. sqlglot's own operators would copy and bracket the whole chain at each step."""
    return reduce(lambda left, right: operator(this=left, expression=right), (each.copy() for each in values))


def _table(name: str, dialect: Dialect) -> Node:
    """From `db.sales`, or from a name in the dialect's quotes."""
    quote = '"' if dialect == "duckdb" else "`"
    part = f"{quote}(?:[^{quote}]|{quote * 2})+{quote}|[^.]+"
    parts = re.findall(rf"({part})(?:\.|$)", name)
    if not 1 <= len(parts) <= 3 or ".".join(parts) != name:
        raise HeadframeError(f"{name!r} is not the name of a table, such as sales or warehouse.sales.")
    plain = [each[1:-1].replace(quote * 2, quote) if each[0] == each[-1] == quote else each for each in parts]
    *above, own = plain
    return exp.table_(own, above.pop() if above else None, above.pop() if above else None, quoted=True)
