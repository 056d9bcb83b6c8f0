"""An entry of the job file's `expect`, and what each kind of expectation must see to be judged rightly.

Job files are checked without importing Great Expectations, so its names are listed here.
"""

import re
import textwrap
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import model_validator
from pydantic_core import to_jsonable_python

from headframe.schemas.errors import SettingError, suggest
from headframe.schemas.section import Section

Scope = Literal["layout", "row", "key", "figure", "distinct", "column"]

_BY_SCOPE: dict[Scope, str] = {
    # The names and types of the columns.
    "layout": """
        column_to_exist column_type_to_be column_values_to_be_of_type column_values_to_be_in_type_list
        table_column_count_to_be_between table_column_count_to_equal
        table_columns_to_match_ordered_list table_columns_to_match_set
    """,
    # A row at a time, so the counts of the splits add up.
    "row": """
        column_values_to_be_between column_values_to_be_in_set column_values_to_not_be_in_set
        column_values_to_be_null column_values_to_not_be_null
        column_value_lengths_to_be_between column_value_lengths_to_equal
        column_values_to_match_regex column_values_to_match_regex_list
        column_values_to_not_match_regex column_values_to_not_match_regex_list
        column_values_to_be_dateutil_parseable column_values_to_match_strftime_format
        column_values_to_be_json_parseable column_values_to_match_json_schema
        column_pair_values_a_to_be_greater_than_b column_pair_values_to_be_equal column_pair_values_to_be_in_set
        multicolumn_sum_to_equal multicolumn_values_to_be_equal select_column_values_to_be_unique_within_record
    """,
    # All the rows that share a key.
    "key": "column_values_to_be_unique compound_columns_to_be_unique",
    # One number, which merges across splits.
    "figure": """
        column_min_to_be_between column_max_to_be_between column_sum_to_be_between column_mean_to_be_between
        column_stdev_to_be_between column_proportion_of_non_null_values_to_be_between
        table_row_count_to_be_between table_row_count_to_equal
    """,
    # The column's distinct values.
    "distinct": """
        column_distinct_values_to_be_in_set column_distinct_values_to_contain_set column_distinct_values_to_equal_set
    """,
    # The whole column at once, in the source's order.
    "column": """
        column_median_to_be_between column_quantile_values_to_be_between column_most_common_value_to_be_in_set
        column_unique_value_count_to_be_between column_proportion_of_unique_values_to_be_between
        column_values_to_be_increasing column_values_to_be_decreasing column_values_to_not_be_outliers
        column_value_z_scores_to_be_less_than column_kl_divergence_to_be_less_than
    """,
}
SCOPES = {f"expect_{name}": scope for scope, names in _BY_SCOPE.items() for name in names.split()}

_NOT_SHOWN = ("column", "column_A", "column_B", "column_list", "id", "meta", "notes", "result_format", "severity")
_NEEDS_SQL = re.compile("like_pattern|query_results|other_table|unexpected_rows")
_WORD_OR_QUOTED = re.compile(r"""`([^`]+)`|"([^"]+)"|'([^']+)'|(\w+)""")


class Expectation(Section):
    type: str
    kwargs: dict[str, Any] = {}
    """Great Expectations checks these when the run validates."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        """Take the type under `type` or `expectation_type` or as the only key, and arguments nested or flat."""
        if isinstance(given, cls):
            return given
        entry = dict(given) if isinstance(given, dict) else {}
        name = entry.pop("type", None) or entry.pop("expectation_type", None)
        if name is None and len(entry) == 1:
            name, arguments = entry.popitem()
        else:
            arguments = entry.pop("kwargs", {})
        if name is None or not isinstance(arguments, dict):
            raise SettingError("write an expectation as {type: expect_column_values_to_not_be_null, column: NAME}.")
        # JSON types only, since the arguments travel to tasks and into the manifest.
        return {"type": _known_type(str(name)), "kwargs": to_jsonable_python({**arguments, **entry})}

    @property
    def scope(self) -> Scope:
        scope = SCOPES[self.type]
        return "column" if scope in ("figure", "distinct") and self.kwargs.get("row_condition") else scope

    @property
    def columns(self) -> list[str]:
        """The columns that it judges."""
        if self.type.startswith("expect_table_"):
            return []
        named = [self.kwargs.get(key) for key in ("column", "column_A", "column_B", "column_list")]
        return list(_strings(named))

    @property
    def mentions(self) -> set[str]:
        """Its `columns`, and every word of its row condition, any of which may name a column."""
        texts = list(_strings(self.kwargs.get("row_condition")))
        words = {"".join(groups) for text in texts for groups in _WORD_OR_QUOTED.findall(text)}
        return {*self.columns, *texts, *words}

    def orders_by(self, name: str) -> bool:
        """Whether its row condition asks if the column is before or after something, or for a part of a date."""
        column = rf"(?<!\w){re.escape(name)}(?!\w)"
        pattern = re.compile(rf"""{column}[`"')]*\s*([<>]|\.dt\b)|[<>]=?\s*`?{column}""")
        return any(map(pattern.search, _clauses(self.kwargs.get("row_condition"))))

    @property
    def subject(self) -> str:
        """What it judges and with which arguments, for messages."""
        arguments = ", ".join(f"{key}={value}" for key, value in self.kwargs.items() if key not in _NOT_SHOWN)
        judged = " and ".join(map(repr, self.columns)) or "the table"
        return f"{judged} ({textwrap.shorten(arguments, 160)})" if arguments else judged

    def __str__(self) -> str:
        return f"{self.type} on {self.subject}"


def _known_type(name: str) -> str:
    # ExpectColumnToExist, as Python spells it, is expect_column_to_exist.
    snake = re.sub(r"(?<=[A-Za-z])(?=[A-Z])", "_", name).lower()
    if snake in SCOPES:
        return snake
    if _NEEDS_SQL.search(snake):
        raise SettingError(f"{name} needs a SQL database. To match text, use expect_column_values_to_match_regex.")
    raise SettingError(f"unknown expectation {name!r}. {suggest(snake, SCOPES)}")


def _clauses(condition: Any) -> Iterator[str]:
    """A row condition as text, whichever of its forms it was given in."""
    if not isinstance(condition, dict):
        yield str(condition)
    elif "operator" in condition:
        yield " ".join(_strings([condition.get("column"), condition["operator"]]))
    else:
        for part in [*condition.get("conditions", ()), condition.get("pass_through_filter")]:
            yield from _clauses(part)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
