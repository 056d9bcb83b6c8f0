"""`source.derive`, which is DuckDB's SQL, in each dialect.

sqlglot translates the spelling. This file mends the meaning, where Spark and Hive would give another result.
"""

import logging
import re
from collections.abc import Mapping

import pyarrow as pa
from sqlglot import exp

from headframe.export.query import Dialect, call, case
from headframe.ingest.sql.database import InvalidSql, trial
from headframe.ingest.sql.expression import Expression, Operand
from headframe.ingest.sql.parsing import Node, columns_in, name_of, parse
from headframe.schemas.errors import HeadframeError

log = logging.getLogger(__name__)

_TYPES = "operand_types"
_JAVA_FORMATS = {"Y": "yyyy", "y": "yy", "m": "M", "b": "MMM", "B": "MMMM", "d": "d"}
_JAVA_FORMATS |= {"H": "H", "I": "h", "M": "mm", "S": "ss", "p": "a"}
_CHECKED = {
    *("Abs", "And", "Case", "Cast", "Ceil", "Coalesce", "Concat", "ConcatWs", "Contains", "Day", "DayOfMonth"),
    *("DayOfWeek", "DayOfWeekIso", "DayOfYear", "EndsWith", "Exp", "Floor", "Greatest", "Hour", "If", "Least", "Left"),
    *("Length", "Ln", "Log", "Lower", "Minute", "Month", "Nullif", "Or", "Pow", "Quarter", "RegexpLike", "Replace"),
    *("Right", "Round", "Sign", "Sqrt", "StartsWith", "Substring", "Trim", "Try", "TryCast", "Upper", "Year"),
    "SplitPart",
}
"""The functions whose results in Spark the tests hold against ours."""
_NAMES_IN_FULL = {"monthname": "MMMM", "dayname": "EEEE"}
_DATE_PARTS = ("YEAR", "QUARTER", "MONTH", "DAY", "HOUR", "MINUTE")


def translated(expression: Expression, values: Mapping[str, Node], row: pa.Table, dialect: Dialect) -> Node:
    """`values` holds what stands for each operand, by its name in lower case. `row` has their types."""
    tree: Node = exp.paren(parse(expression.setting, expression.sql).tree)
    for typed in tree.find_all(exp.Cast, exp.Sub):
        typed.meta[_TYPES] = [type_of(each.sql("duckdb"), row) for each in (typed.this, typed.expression) if each]
    for name, node in columns_in(tree):
        if name.lower() in values:
            value, fields = values[name.lower()].copy(), node.parts[1:] if isinstance(node, exp.Column) else []
            node.replace(exp.Dot.build([value, *fields]) if fields else value)
    # Innermost first, so that each node is mended before it is copied into the one above.
    for node in reversed(list(tree.dfs())[1:]):
        _null_where_undefined(node)
        if dialect != "duckdb" and (mended := _as_in_duckdb(node, expression, dialect)) is not node:
            node.replace(mended)
    return exp.Try(this=tree.this) if dialect == "duckdb" else tree.this


def type_of(sql: str, row: pa.Table) -> pa.DataType:
    """Null for a part that has no meaning on its own, as within a lambda."""
    try:
        return trial(sql, row).type
    except InvalidSql:
        return pa.null()


def _null_where_undefined(node: Node) -> None:
    """As our own connection to DuckDB is set to do."""
    if isinstance(node, exp.Div | exp.IntDiv | exp.Mod):
        node.set("expression", call("NULLIF", node.expression, exp.Literal.number(0)))
    elif isinstance(node, exp.Ln | exp.Log | exp.Sqrt):
        key = "expression" if node.expression else "this"
        value = exp.paren(node.args[key])
        node.set(key, case([(value >= 0 if isinstance(node, exp.Sqrt) else value > 0, value)]))


def dates_in(text: Node, operand: Operand, dialect: Dialect) -> Node:
    """Text in the format of training, or else in ISO 8601, as a typed column gives it."""
    found: Node = exp.TryCast(this=text.copy(), to=exp.DataType.build("TIMESTAMP"))
    for layout in operand.date_formats:
        if dialect == "duckdb":
            parsed = call("TRY_STRPTIME", text, exp.Literal.string(layout))
        elif dialect == "spark":
            parsed = call("TRY_TO_TIMESTAMP", text, _java_format(layout))
        else:
            parsed = exp.cast(call("FROM_UNIXTIME", call("UNIX_TIMESTAMP", text, _java_format(layout))), "TIMESTAMP")
        found = call("COALESCE", parsed, found)
    return exp.cast(found, "DATE") if operand.type == "DATE" else found


def _as_in_duckdb(node: Node, expression: Expression, dialect: Dialect) -> Node:
    if isinstance(node, exp.Try):
        return exp.paren(node.this)
    if isinstance(node, exp.Cast):
        # DuckDB rounds where they cut off: a double's halves to even, and a decimal's away from zero.
        [kind] = node.meta[_TYPES]
        rounding = "BROUND" if pa.types.is_floating(kind) else "ROUND"
        is_fraction = pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        is_rounded = is_fraction and node.to.is_type(*exp.DataType.INTEGER_TYPES)
        # Spark 4 would stop the query at a value that it cannot cast.
        return exp.TryCast(this=call(rounding, node.this) if is_rounded else node.this.copy(), to=node.to.copy())
    if isinstance(node, exp.Sub) and node.meta[_TYPES] == [pa.date32()] * 2:
        return call("DATEDIFF", node.left, node.right)
    if isinstance(node, exp.DateDiff) and (difference := _boundaries(node)):
        return difference
    if name_of(node) in ("date_part", "datepart"):
        part, time = node.expressions
        node = exp.Extract(this=exp.var(part.name), expression=time.copy())
    if isinstance(node, exp.Extract) and node.name.upper() in _DATE_PARTS:
        return call(node.name.upper(), node.expression)
    if isinstance(node, exp.DayOfWeek) or (isinstance(node, exp.Extract) and node.name.upper() in ("DOW", "DAYOFWEEK")):
        return exp.paren(call("DAYOFWEEK", node.expression or node.this) - 1)
    # Hive has none of the next five.
    if isinstance(node, exp.Contains):
        return exp.paren(call("INSTR", node.this, node.expression) > 0)
    if isinstance(node, exp.StartsWith):
        return exp.paren(call("INSTR", node.this, node.expression).eq(1))
    if isinstance(node, exp.EndsWith):
        return exp.paren(call("INSTR", call("REVERSE", node.this), call("REVERSE", node.expression)).eq(1))
    if isinstance(node, exp.DayOfYear):
        return exp.paren(call("DATEDIFF", node.this, call("TRUNC", node.this, exp.Literal.string("YEAR"))) + 1)
    if isinstance(node, exp.DayOfMonth):
        return call("DAY", node.this)
    if isinstance(node, exp.DayOfWeekIso):
        return exp.paren((call("DAYOFWEEK", node.this) + 5) % 7 + 1)
    if isinstance(node, exp.Greatest | exp.Least):
        # In Hive one null makes the result null, so each is replaced by another of the values.
        values = [node.this, *node.expressions]
        filled = [call("COALESCE", each, *values) for each in values] if dialect == "hive" else values
        return call(node.sql_name(), *filled)
    if isinstance(node, exp.Log) and not node.expression:
        return call("LOG10", node.this)
    if isinstance(node, exp.Like | exp.ILike) and node.expression.is_string and not isinstance(node.parent, exp.Escape):
        # To them a backslash in a pattern is an escape.
        node.set("expression", exp.Literal.string(node.expression.name.replace("\\", "\\\\")))
    if layout := _NAMES_IN_FULL.get(name_of(node)):
        return call("DATE_FORMAT", *node.expressions or [node.this], exp.Literal.string(layout))
    if isinstance(node, exp.RegexpReplace):
        if node.text("modifiers") == "g" or (not node.text("modifiers") and node.text("expression").startswith("^")):
            groups = re.sub(r"\\(\d)", r"$\1", node.text("replacement").replace("$", r"\$"))
            replacement = exp.Literal.string(groups) if node.args["replacement"].is_string else node.args["replacement"]
            return call("REGEXP_REPLACE", node.this, node.expression, replacement)
        raise HeadframeError(
            f"{expression.setting} uses regexp_replace in a way that {dialect.title()} cannot. "
            "Give it the option 'g' alone and train again, or export for duckdb."
        )
    if isinstance(node, exp.Anonymous):
        raise HeadframeError(
            f"{expression.setting} uses {node.name}(), which has no known equal in {dialect.title()}. "
            "Write it with other functions and train again, or export for duckdb."
        )
    if isinstance(node, exp.Func) and type(node).__name__ not in _CHECKED:
        log.warning(
            "%s uses %s, whose translation is not tested. Check it against `headframe score`.",
            expression.setting,
            node.sql_name(),
        )
    return node


def _boundaries(node: exp.DateDiff) -> Node | None:
    """DuckDB counts the midnights, or the first days of a month or year, between two times. Spark counts whole ones."""
    end, start = node.this, node.expression
    years = call("YEAR", end) - call("YEAR", start)
    match node.text("unit").upper().removesuffix("S"):
        case "DAY":
            return call("DATEDIFF", end, start)
        case "MONTH":
            return exp.paren(years * 12 + call("MONTH", end) - call("MONTH", start))
        case "YEAR":
            return exp.paren(years)
    return None


def _java_format(layout: str) -> Node:
    def letters(found: re.Match[str]) -> str:
        if found[1] is None:
            return "'" + found[0].replace("'", "''") + "'"
        if found[1] not in _JAVA_FORMATS:
            raise HeadframeError(f"source.date_format uses %{found[1]}, which can be exported only for duckdb.")
        # Without a separator, only a fixed width tells where a number ends.
        is_joined = re.search(f"%.%{found[1]}|%{found[1]}%", layout) and found[1] in "mdHI"
        return _JAVA_FORMATS[found[1]] * (2 if is_joined else 1)

    return exp.Literal.string(re.sub(r"%(.)|[A-Za-z']+", letters, layout))
