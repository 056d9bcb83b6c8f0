"""A table's columns as a model takes them: what `ingest.convert` does to values, in SQL."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache

import pyarrow as pa
from sqlglot import exp

from headframe.export.derived import dates_in, translated, type_of
from headframe.export.query import Query, call, case, double, finite
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.sql.expression import Operand
from headframe.ingest.sql.operands import null_row
from headframe.ingest.sql.parsing import Node
from headframe.ingest.values import FALSE, MISSING, MISSING_NUMBERS, PLAIN_NUMBER, TRUE

_ENDS = r"^[ \t\r\n\x00\xA0]+|[ \t\r\n\x00\xA0]+$"
_BREAKS = r"[\r\n\xA0]+"


class Inputs:
    def __init__(self, query: Query, spec: ReadSpec) -> None:
        self.query, self._spec, self._derived_types = query, spec, dict[str, pa.DataType]()
        # Each is defined once, and only if it is used.
        self.number, self._text, self._category, self.value = map(
            cache, (self._new_number, self._new_text, self._new_category, self._new_value)
        )

    def is_missing(self, name: str) -> Node:
        value = self.number(name) if self._spec.column(name).kind == "numeric" else self._category(name)
        return exp.Is(this=value.copy(), expression=exp.null())

    def is_among(self, name: str, categories: Sequence[str]) -> Node:
        """True for those categories; false or null for any other value."""
        column, is_literal = self._spec.column(name), self._spec.format_of(name).literal
        # A double has no one spelling, so numbers are compared as such, unless they have too many digits.
        is_numbered = column.source_type in ("integer", "float")
        numbers = [each for each in categories if is_numbered and _is_exact(each, column)]
        words = [word for each in categories if each not in numbers for word in _spellings(each, column, is_literal)]
        tests: list[Node] = []
        if numbers:
            tests.append(exp.In(this=self.number(name).copy(), expressions=[double(float(each)) for each in numbers]))
        if words:
            tests.append(_is_in(self._category(name), words))
        return exp.or_(*tests) if tests else exp.false()

    def _new_value(self, name: str) -> Node:
        if not (expression := next((each for each in self._spec.expressions if each.column == name), None)):
            return exp.column(name, quoted=True)
        values = {operand.name.lower(): self._operand(operand) for operand in expression.operands}
        row = null_row(expression.operands, self._derived_types)
        self._derived_types[name] = type_of(expression.sql, row)
        return self.query.define("derived", translated(expression, values, row, self.query.dialect))

    def _operand(self, operand: Operand) -> Node:
        name = operand.column
        match operand.type:
            case "DOUBLE":
                return self.number(name)
            case "BIGINT":
                whole = exp.TryCast(this=self.value(name).copy(), to=exp.DataType.build("BIGINT"))
                return self.query.define("whole", case([(self.number(name).copy().is_(exp.null()).not_(), whole)]))
            case "BOOLEAN":
                return self.query.define("flag", _flag(self._text(name), exp.true(), exp.false()))
            case "VARCHAR":
                return self._text(name)
            case "DATE" | "TIMESTAMP":
                return self.query.define("time", dates_in(self._text(name), operand, self.query.dialect))
        return self.value(name)

    def _new_number(self, name: str) -> Node:
        number = self.query.define("raw", exp.TryCast(this=self.value(name).copy(), to=exp.DataType.build("DOUBLE")))
        codes = [double(float(word)) for word in self._spec.format_of(name).missing if re.match(PLAIN_NUMBER, word)]
        is_code = [(exp.In(this=number.copy(), expressions=codes), exp.null())] if codes else []
        return self.query.define("number", case(is_code, finite(number)))

    def _new_text(self, name: str) -> Node:
        text = self.query.define("raw", self._replaced(exp.cast(self.value(name), "TEXT"), _ENDS, ""))
        is_missing = _is_in(text, [*MISSING, *self._spec.format_of(name).missing])
        return self.query.define("text", case([(is_missing, exp.null())], text))

    def _new_category(self, name: str) -> Node:
        column, text, form = self._spec.column(name), self._text(name), self._spec.format_of(name)
        absent = [*(column.missing if column.source_type == "text" else MISSING_NUMBERS)]
        absent += [
            word.removesuffix(".0") + ending for word in form.missing for ending in ("", ".0") if not form.literal
        ]
        value = text if column.source_type != "text" else self._replaced(text, _BREAKS, " ")
        if column.source_type == "boolean":
            value = _flag(text, exp.Literal.string("true"), exp.Literal.string("false"), text)
        return self.query.define("category", case([(_is_in(text, absent), exp.null())] if absent else [], value))

    def _replaced(self, text: Node, pattern: str, replacement: str) -> Node:
        everywhere = ["g"] if self.query.dialect == "duckdb" else []
        return call("REGEXP_REPLACE", text, *map(exp.Literal.string, [pattern, replacement, *everywhere]))


def _is_in(text: Node, words: Sequence[str]) -> Node:
    return exp.In(this=text.copy(), expressions=list(map(exp.Literal.string, dict.fromkeys(words))))


def _flag(text: Node, true: Node, false: Node, otherwise: Node | None = None) -> Node:
    return case([(_is_in(call("LOWER", text), TRUE), true), (_is_in(call("LOWER", text), FALSE), false)], otherwise)


def _is_exact(category: str, column: ColumnSpec) -> bool:
    return bool(re.match(PLAIN_NUMBER, category)) and (abs(float(category)) < 2**53 or column.source_type == "float")


def _spellings(category: str, column: ColumnSpec, is_literal: bool) -> Iterator[str]:
    """The values that reading turns into this category: `007` is also `7` and `7.0`."""
    yield from (category, unicodedata.normalize("NFD", category))
    if re.fullmatch(r"-?\d+", category) and not is_literal:
        zeros = len(category) - len(category.lstrip("0") or "0") if column.digits else 0
        yield from (category[start:] + ending for start in range(zeros + 1) for ending in ("", ".0"))
