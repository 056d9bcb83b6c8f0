"""Writing a guess down as a commented job file."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import yaml

from headframe.mr_tasks import ALGORITHMS, find_algorithm
from headframe.starter.guess import Guess

SHOWN_COLUMNS = 40
SHOWN_PARAMS = 6
COMMENT_AT = 32

_SOURCE_COMMENTS = {
    "target": "the column to predict: check that this is the one",
    "header": "whether the first row names the columns; if not, they go by position from 0",
    "max_rejected": "the share of rows that may be rejected: some have no target",
    "basket": "the column that names each row's basket",
    "item": "the column that holds the items",
}
_EVALUATE_COMMENTS = {
    "group": "rows that share a value stay on one side of the test",
    "time": "the newest rows are the test rows: check that it tells when a row arose",
    "# time": "to test on the newest rows; set source.date_format too, as '%d/%m/%Y'",
}


def job_text(name: str, path: str, guess: Guess) -> str:
    """What is commented out can be switched on by deleting its `# `."""
    lines = [
        "# A Headframe job. Run it with `headframe run`, or put it in the folder that `headframe up` serves.",
        _line("name", name, "names the DAG and the folder in the store"),
        _line("algorithm", guess.algorithm, " | ".join(ALGORITHMS)),
        _line("# schedule", "0 3 * * *", "retrain every night under Airflow"),
        "",
        *_source(path, guess),
        "",
        *_params(guess),
        "",
        *_evaluate(guess),
        "",
        *_checks(guess),
        "",
        _line("# promote", {"metric": find_algorithm(guess.algorithm).gate_metric}, "the gate; add floor or max_drop"),
        _line("# keep", 10, "versions retained"),
    ]
    return "\n".join(lines) + "\n"


def _source(path: str, guess: Guess) -> Iterator[str]:
    yield "source:"
    # A job file's paths are templates, so braces in a real name must come out of one.
    yield _line("  path", path.replace("{{", "{{ '{{' }}"), "a file, folder or glob; hdfs://, or relative to this file")
    for key, value in guess.source.items():
        yield _line(f"  {key}", value, _SOURCE_COMMENTS.get(key, "as given"))
    if not guess.columns:
        return
    yield _line("  # ignore", [], "columns to leave out")
    yield "  ## The columns, judged by their first rows:"
    for column in guess.columns[:SHOWN_COLUMNS]:
        use = {"feature": column.kind, "target": f"{column.kind}, the target"}.get(column.role)
        yield f"  ##   {_yaml(column.name):<{COMMENT_AT - 8}} {use or f'left out: {column.reason}'}"
    if len(guess.columns) > SHOWN_COLUMNS:
        yield f"  ##   and {len(guess.columns) - SHOWN_COLUMNS:,} more"


def _params(guess: Guess) -> Iterator[str]:
    yield f"{'params:':<{COMMENT_AT}}# docs/{guess.algorithm}.md has them all"
    for position, (key, field) in enumerate(find_algorithm(guess.algorithm).params.model_fields.items()):
        about = textwrap.shorten(field.description or "", 86, placeholder=" ...")
        if key in guess.params:
            yield _line(f"  {key}", guess.params[key], about)
        elif position < SHOWN_PARAMS and isinstance(field.default, str | int | float):
            yield _line(f"  # {key}", field.default, about)


def _evaluate(guess: Guess) -> Iterator[str]:
    if not guess.evaluate:
        yield _line("# evaluate", {"holdout": 0.2}, "or {folds: 10}, or {test: PATH}")
        return
    yield "evaluate:"
    yield _line("  holdout", 0.2, "the share of rows to test on")
    yield from (_line(f"  {key}", column, _EVALUATE_COMMENTS[key]) for key, column in guess.evaluate.items())


def _checks(guess: Guess) -> Iterator[str]:
    column = next((column.name for column in guess.columns if column.role == "feature"), "item")
    yield f"{'# expect:':<{COMMENT_AT}}# Great Expectations, judged on every row before training"
    yield f"#   - {_yaml({'type': 'expect_column_values_to_not_be_null', 'column': column, 'mostly': 0.95})}"
    yield f"{'# drift:':<{COMMENT_AT}}# how far the data may differ from the champion's"
    yield _line("#   rows_lost", {"warn": 0.05, "stop": 0.25}, "stops a half-delivered file")


def _line(key: str, value: Any, comment: str) -> str:
    return f"{f'{key}: {_yaml(value)}':<{COMMENT_AT - 2}}  # {comment}"


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Only double quotes keep a line break from ending the line, and with it a comment."""
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def _yaml(value: Any) -> str:
    """On one line, and quoted wherever YAML would take it for something else."""
    options: dict[str, Any] = {"default_flow_style": True, "allow_unicode": True, "sort_keys": False, "width": math.inf}
    return yaml.dump([value], Dumper=_Dumper, **options).strip()[1:-1]
