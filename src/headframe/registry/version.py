"""Reading one published version."""

import json
import math
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import pyarrow as pa

from headframe.core.dataset import Column
from headframe.core.model import Model
from headframe.infra import parquet
from headframe.infra.location import Location
from headframe.mr_tasks import find_algorithm
from headframe.schemas.errors import HeadframeError
from headframe.schemas.metrics import Part
from headframe.schemas.source import Source

FORMAT = 4
"""Raised whenever an older release would misread a version."""
MANIFEST = "manifest.json"

_ESSENTIAL = {"job", "created", "data_time", "rows_read", "columns", "target", "model_tables", "metrics", "verdict"}
_REMEDY = "Restore it from a backup, or turn to another version with `headframe rollback` or `--version`."


@dataclass(frozen=True)
class Version:
    name: str
    folder: Location

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """As docs/outputs.md describes it."""
        file = self.folder / MANIFEST
        try:
            manifest = json.loads(file.read_bytes())
            too_new = manifest["format"] > FORMAT
            if not too_new and (absent := _ESSENTIAL - manifest.keys()):
                raise ValueError(f"it lacks {', '.join(sorted(absent))}")
        except FileNotFoundError:
            raise HeadframeError(f"Version {self.name} is incomplete: {file} is missing. {_REMEDY}") from None
        except (ValueError, KeyError, TypeError) as error:
            raise HeadframeError(f"{file} is damaged ({error}). {_REMEDY}") from None
        if too_new:
            raise HeadframeError(
                f"Version {self.name} was written by Headframe {manifest['package_version']} in format "
                f"{manifest['format']}, and this release reads up to format {FORMAT}. Upgrade Headframe."
            )
        return manifest

    @cached_property
    def model(self) -> Model:
        return self._read_model("model")

    @cached_property
    def tested_model(self) -> Model | None:
        """Under `refit`, the model that the test rows measured. The gate compares later runs' with it."""
        return self._read_model("tested_model") if self.manifest.get("tested_model_tables") else None

    @property
    def source(self) -> Source:
        """The source settings that it was trained with."""
        return Source.model_validate(self.manifest["job"]["source"])

    @property
    def target(self) -> Column | None:
        return Column(**self.manifest["target"]) if self.manifest["target"] else None

    @property
    def data_time(self) -> datetime:
        return datetime.fromisoformat(self.manifest["data_time"])

    def table(self, path: str) -> pa.Table:
        """A table, such as `metrics` or `model/rules`, without its `version` column."""
        try:
            return parquet.read_table(self.folder / path).drop_columns("version")
        except FileNotFoundError:
            raise HeadframeError(
                f"Version {self.name} was removed while it was read, most likely by retention. "
                "Choose another, and raise `keep`."
            ) from None

    def figures(self, part: Part) -> dict[str, float]:
        """The recorded metrics of the whole model on its training or test rows."""
        return {
            row["metric"]: row["value"]
            for row in self.table("metrics").to_pylist()
            if row["part"] == part and row["fold"] is None and row["label"] is None
        }

    def _read_model(self, own_folder: str) -> Model:
        def read(name: str) -> pa.Table:
            # The tables that only describe a model are written for the published one alone.
            folder = own_folder if name in self.manifest[f"{own_folder}_tables"] else "model"
            table, written = self.table(f"{folder}/{name}"), self.manifest[f"{folder}_tables"][name]
            if table.num_rows != written:
                fault = f"holds {table.num_rows} rows where {written} were published"
                raise HeadframeError(f"{self.folder / folder / name} {fault}. {_REMEDY}")
            return table

        try:
            return find_algorithm(self.manifest["job"]["algorithm"]).load_model().from_tables(read)
        except (LookupError, ValueError, TypeError, pa.ArrowException) as error:
            raise HeadframeError(f"The model in {self.folder} is damaged ({error!r}). {_REMEDY}") from error


def headline_of(manifest: dict[str, Any]) -> dict[str, float]:
    """A version's `metrics`, NaN for null, and the gate's own figures, which it may lack if no row was held out."""
    verdict = manifest["verdict"]
    judged = {verdict["metric"]: verdict.get("value"), f"baseline_{verdict['metric']}": verdict.get("baseline")}
    recorded = {name: math.nan if value is None else value for name, value in manifest["metrics"].items()}
    return {name: value for name, value in judged.items() if value is not None and name not in recorded} | recorded
