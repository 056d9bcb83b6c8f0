"""The trigger form, generated from the job-file models.

Airflow's number field clamps or drops what is typed, and a form that Airflow refuses says only "Bad Request". So all
but switches and choices are plain text, which the run's first task reads and, if need be, refuses by name.
"""

import difflib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import yaml
from airflow.sdk import Param
from pydantic.json_schema import GenerateJsonSchema

from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.job import Job
from headframe.schemas.section import Section

# No field is a path: whoever may trigger a DAG gains no say in what a worker reads or writes.
_SAMPLING = ("splits", "shuffle", "seed")
_EVALUATION = ("holdout", "folds")
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "over", "maximum": "at most", "exclusiveMaximum": "under"}
NEAR = 0.85
"""How alike a key must be to one of ours to pass for a misspelling."""


def form_of(job: Job[Any]) -> dict[str, Param]:
    """A field for each setting that a run may change, under its dotted key, holding the job file's value."""
    form = {}
    for key, heading, value, schema in _fields(job):
        widget = _widget(schema)
        shown = value if widget else _as_text(value)
        form[key] = Param(shown, _description(schema), title=key.removeprefix("params."), section=heading, **widget)
    return form


def changes_in(job: Job[Any], conf: Mapping[str, Any]) -> dict[str, Any]:
    """What a run's configuration changes in the job. The browser sends every field, touched or not."""
    fields = {key: (value, schema) for key, _, value, schema in _fields(job)}
    refuse_near_misses(conf, fields)
    given = {key: _read(key, conf[key], fields[key][1]) for key in conf if key in fields}
    if all(given.get(f"evaluate.{method}") is not None for method in _EVALUATION):
        raise HeadframeError("evaluate.holdout and evaluate.folds are both set, and exclude each other. Empty one.")
    changes = {key: value for key, value in given.items() if value != fields[key][0]}
    if (chosen := [changes[key] for key in changes if key.startswith("evaluate.")]) and chosen == [None] * len(chosen):
        raise HeadframeError("evaluate.holdout and evaluate.folds are both empty. For no test rows, set holdout to 0.")
    return changes


def refuse_near_misses(conf: Mapping[str, Any], keys: Iterable[str]) -> None:
    """Other keys are the caller's own, and are left alone."""
    ours = set(keys)
    short = {key.removeprefix("params."): key for key in ours}
    for key, value in conf.items():
        is_section = key in Job.model_fields and isinstance(value, dict)
        if is_section and (inner := [f"{key}.{name}" for name in value if f"{key}.{name}" in ours]):
            raise HeadframeError(f"A run cannot set {key!r} as a whole. Did you mean {inner[0]!r}?")
        if key in ours:
            continue
        if near := difflib.get_close_matches(key.lower(), ours | short.keys(), 1, NEAR):
            raise HeadframeError(f"A run cannot set {key!r}. Did you mean {short.get(near[0], near[0])!r}?")
        if "." in key and key.partition(".")[0] in Job.model_fields:
            raise HeadframeError(f"A run cannot set {key!r}. {suggest(key, sorted(ours))}")


def _fields(job: Job[Any]) -> Iterator[tuple[str, str | None, Any, dict[str, Any]]]:
    """Each field's key, heading, value and JSON Schema."""
    sections: tuple[tuple[str, Section, Iterable[str], str | None], ...] = (
        ("params.", job.params, type(job.params).model_fields, None),
        ("evaluate.", job.evaluate, _EVALUATION, "Evaluation"),
        ("drift.", job.drift, ("accept",), "Drift"),
        ("promote.", job.promote, ("mode",), "Promotion"),
        ("", job, _SAMPLING, "Splits"),
    )
    for prefix, settings, names, heading in sections:
        for name, value in settings.model_dump(mode="json", include=set(names)).items():
            yield prefix + name, heading, value, _schemas(type(settings))[name]


class _WithoutDefaults(GenerateJsonSchema):
    """pydantic 2.11 fails on a default that is a section which it has not built yet."""

    def encode_default(self, dft: Any) -> None:
        return None


@cache
def _schemas(section: type[Section]) -> dict[str, dict[str, Any]]:
    return section.model_json_schema(schema_generator=_WithoutDefaults)["properties"]


def _choices(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """The kinds of value that a field takes, but for null."""
    return [choice for choice in schema.get("anyOf", [schema]) if choice.get("type") != "null"]


def _widget(schema: dict[str, Any]) -> dict[str, Any]:
    """A field without a type is text in the form, and takes any value from the REST API."""
    if "enum" in schema or schema.get("type") == "boolean":
        return {key: schema[key] for key in ("type", "enum") if key in schema}
    # A choice that may be empty is text too, since a list with null in it crashes the form of Airflow 3.1.
    return {}


def _description(schema: dict[str, Any]) -> str:
    first = _choices(schema)[0]
    bounds = ", ".join(f"{words} {first[key]:,}" for key, words in _BOUNDS.items() if key in first)
    choices = "" if _widget(schema) else ", ".join(first.get("enum", ()))
    allowed = f"{bounds.capitalize()}." if bounds else f"Choices: {choices}." if choices else ""
    return " ".join(f"{schema.get('description', '')} {allowed}".split())


def _as_text(value: Any) -> str:
    """Never null, for which Airflow 3.1 would show a JSON editor."""
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _read(key: str, value: Any, schema: dict[str, Any]) -> Any:
    """What typed text means. The job's model then checks it."""
    types = {choice.get("type") for choice in schema.get("anyOf", [schema])}
    text = value.strip() if isinstance(value, str) else value
    if text in ("", None):
        if "null" not in types:
            raise HeadframeError(f"{key} is empty. Give it a value.")
        return None
    if not isinstance(text, str):
        return value
    if "string" in types and not text.startswith("{"):
        return text
    if re.fullmatch(r"[-+]?\d*(,\d+)+", text):
        raise HeadframeError(f"{key}: write {text} with a point before the decimals, and no mark between thousands.")
    with suppress(ValueError):
        return json.loads(text)
    with suppress(yaml.YAMLError):
        # This loader leaves every scalar as text, where YAML's own would read 010 as 8.
        return yaml.load(text, yaml.BaseLoader) if text.startswith("{") else text
    return text
