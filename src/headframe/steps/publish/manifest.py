"""A version's account of how it was made."""

import dataclasses
import json
import math
import re
from datetime import UTC, datetime
from importlib.metadata import version as package_version
from typing import Any

from headframe.core.run import STEPS, Run
from headframe.infra.location import Location
from headframe.registry.version import FORMAT, MANIFEST
from headframe.steps.evaluate import HEADLINE
from headframe.steps.gate import VERDICT
from headframe.steps.stage.records import STAGED

_PASSWORD_IN_URI = re.compile(r"(://[^/:@\s]*):[^/@\s]*@")


def write_manifest(run: Run[Any], model_tables: dict[str, int], tested_model_tables: dict[str, int]) -> None:
    manifest = {
        "format": FORMAT,
        "package_version": package_version("headframe"),
        "name": run.job.name,
        "version": run.version,
        "created": datetime.now(UTC),
        "data_time": run.data_time,
        "engine": run.engine.name,
        "job": run.job.model_dump(mode="json"),
        **run.load(STAGED).summary(),
        "splits": run.dataset.split_count,
        "features": run.dataset.features,
        "target": run.dataset.target,
        "model_tables": model_tables,
        "tested_model_tables": tested_model_tables,
        "metrics": run.load(HEADLINE),
        "verdict": run.load(VERDICT),
        "steps": run.load(STEPS),
    }
    (run.draft / MANIFEST).write_bytes(json.dumps(_plain(manifest), indent=2).encode())


def _plain(value: Any) -> Any:
    """As strict JSON can hold it."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    match value:
        case dict():
            # Scoring runs the SQL, so it is kept to the letter.
            return {key: item if key == "sql" else _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case datetime():
            return value.isoformat()
        case str() | Location():
            return _PASSWORD_IN_URI.sub(r"\1:***@", str(value))
        case float() if not math.isfinite(value):
            return None
    return value
