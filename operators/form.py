"""The trigger form, generated from the job-file models."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from airflow.sdk import Param

from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.job import Job
from headframe.schemas.section import Section

# No field is a path: whoever may trigger a DAG gains no say in what a worker reads or writes.
_SAMPLING = ("splits", "shuffle", "seed")
_EVALUATION = ("holdout", "folds")


def form_of(job: Job[Any]) -> dict[str, Param]:
    """A field for each setting that a run may change, under its dotted key, holding the job file's value."""
    sections: tuple[tuple[str, Section, Iterable[str], str | None], ...] = (
        ("params.", job.params, type(job.params).model_fields, None),
        ("evaluate.", job.evaluate, _EVALUATION, "Evaluation"),
        ("drift.", job.drift, ("accept",), "Drift"),
        ("promote.", job.promote, ("mode",), "Promotion"),
        ("", job, _SAMPLING, "Splits"),
    )
    form = {}
    for prefix, settings, names, heading in sections:
        schemas = _field_schemas(type(settings))
        for name, value in settings.model_dump(mode="json", include=set(names)).items():
            description, schema = schemas[name]
            title = name if prefix == "params." else prefix + name
            form[prefix + name] = Param(value, description, title=title, section=heading, **schema)
    return form


def changes_in(defaults: Mapping[str, Any], conf: Mapping[str, Any]) -> dict[str, Any]:
    """What a run's configuration changes. The browser sends every field, touched or not."""
    for key in conf:
        if key not in defaults:
            raise HeadframeError(f"A run cannot set {key!r}. {suggest(key, defaults)}")
    return {key: value for key, value in conf.items() if value != defaults[key]}


@cache
def _field_schemas(section: type[Section]) -> dict[str, tuple[str | None, dict[str, Any]]]:
    """Each field's description and JSON Schema."""
    fields = {}
    for name, schema in section.model_json_schema()["properties"].items():
        description = " ".join(schema.pop("description", "").split()) or None
        schema.pop("title", None)
        schema.pop("default", None)
        fields[name] = description, _flatten(schema)
    return fields


def _flatten(schema: dict[str, Any]) -> dict[str, Any]:
    """Airflow picks a widget by `type`, so turn pydantic's `anyOf` into a list of types."""
    if not (choices := schema.get("anyOf")):
        return schema
    values = [choice for choice in choices if choice.get("type") != "null"]
    types = list(dict.fromkeys(choice.get("type", "object") for choice in choices))
    if len(values) > 1:
        return {"type": types, "anyOf": choices}
    nullable_enum = {"enum": [*values[0]["enum"], None]} if "enum" in values[0] else {}
    return {**values[0], **nullable_enum, "type": types}
