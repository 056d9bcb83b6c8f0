"""Reading a job file into a checked `Job`."""

import copy
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from headframe.mr_tasks import ALGORITHMS, find_algorithm
from headframe.schemas.checks import Drift
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import DEFAULT_HOLDOUT, EVALUATION_METHODS, Job
from headframe.schemas.section import Section
from headframe.schemas.source import Reading

PATH_KEYS = (("source", "path"), ("evaluate", "test"), ("score", "path"), ("score", "output"))
DATED_KEYS = (*PATH_KEYS, ("source", "where"))
"""The settings that may hold `{{ ds }}`."""
MAX_JOB_FILE_BYTES = 1 << 20

JobLike = Job[Any] | Mapping[str, Any] | str | Path


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Refuses a repeated key, where PyYAML would keep the last and say nothing."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_float(self, node: yaml.ScalarNode) -> float | str:
        """A number with more digits than a float holds stays text, so that an expectation gets them all."""
        number = self.construct_yaml_float(node)
        is_long = re.fullmatch(r"-?[\d.]{17,}", node.value) and Decimal(node.value) != Decimal(repr(number))
        return node.value if is_long else number


_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_float)


def load_job(job: JobLike, overrides: Mapping[str, Any] | None = None) -> Job[Any]:
    """Check a job file, or the same settings as a mapping, and make its paths absolute.

    `overrides` maps dotted keys, such as `params.labels`, to values that replace the file's.
    """
    origin, folder = (str(job), Path(job).absolute().parent) if isinstance(job, str | Path) else ("The job", Path.cwd())
    settings = read_settings(job)
    try:
        return _check(with_overrides(settings, overrides or {}), folder)
    except HeadframeError as error:
        raise HeadframeError(f"{origin}: {error}") from None
    except ValidationError as error:
        raise HeadframeError(f"{origin}: {_explain(error)}") from None


def read_settings(job: JobLike) -> Mapping[str, Any]:
    """As they were written, and unchecked."""
    if isinstance(job, Job):
        return job.model_dump(exclude_unset=True)
    return job if isinstance(job, Mapping) else _read(Path(job))


def with_overrides(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    changed = copy.deepcopy(dict(settings))
    for key, value in overrides.items():
        _override(changed, key, copy.deepcopy(value))
    return changed


class ScoringSettings(Section):
    drift: Drift
    source: Reading


def load_scoring(drift: Mapping[str, Any], overrides: Mapping[str, Any]) -> ScoringSettings:
    """From a version's `drift`, whose `accept` was meant for the run that trained it."""
    reading = [f"source.{key}" for key in Reading.model_fields]
    for key in overrides:
        if key.partition(".")[0] != "drift" and key not in reading:
            raise HeadframeError(
                f"Scoring cannot set {key!r}, only keys of drift, such as drift.accept, and {', '.join(reading)}."
            )
    settings = with_overrides({"drift": {**drift, "accept": False}, "source": {}}, overrides)
    try:
        return ScoringSettings.model_validate(settings)
    except ValidationError as error:
        raise HeadframeError(_explain(error)) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_JOB_FILE_BYTES:
            raise HeadframeError(f"{path} is over 1 MiB, so it is no job file. For data, try `headframe init`.")
        settings = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise HeadframeError(f"Cannot read the job file {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise HeadframeError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise HeadframeError(f"{path} is not a job file: it needs the keys name, algorithm and source.")
    return settings


def _override(settings: dict[str, Any], dotted: str, value: Any) -> None:
    *sections, key = dotted.split(".")
    for section in sections:
        if settings.get(section) is None:
            settings[section] = {}
        settings = settings[section]
        if not isinstance(settings, dict):
            raise HeadframeError(f"cannot set {dotted}, because {section} holds no keys.")
    if sections == ["evaluate"] and key in EVALUATION_METHODS and value is not None:
        # The methods exclude each other, so choosing one drops the file's.
        settings.update(dict.fromkeys(EVALUATION_METHODS))
    settings[key] = value


def _check(settings: dict[str, Any], folder: Path) -> Job[Any]:
    # `params:` with nothing after it is null in YAML, and means the defaults.
    settings = {key: value for key, value in settings.items() if value is not None or key not in Job.model_fields}
    if "algorithm" not in settings:
        Job.refuse_unknown_keys(settings)
        raise HeadframeError(f"algorithm is required. Choose from: {', '.join(ALGORITHMS)}.")
    algorithm = find_algorithm(str(settings["algorithm"]))
    settings.setdefault("params", {})
    evaluation = settings.get("evaluate", {})
    if isinstance(evaluation, dict) and all(evaluation.get(key) is None for key in EVALUATION_METHODS):
        holdout = algorithm.default_holdout if evaluation.get("time") is None else DEFAULT_HOLDOUT
        settings["evaluate"] = {**evaluation, "holdout": holdout}
    for section, key in PATH_KEYS:
        path = settings[section].get(key) if isinstance(settings.get(section), dict) else None
        if isinstance(path, str | Path):
            settings[section][key] = str(path if "://" in str(path) else folder / Path(path).expanduser())
    return Job[algorithm.params].model_validate(settings)  # type: ignore[name-defined]


def _explain(error: ValidationError) -> str:
    faults = []
    for fault in error.errors(include_url=False):
        place = ".".join(map(str, fault["loc"]))
        if fault["type"] == "missing":
            faults.append(f"{place} is required.")
        elif fault["type"] == "value_error":
            faults.append(f"{place}: {fault['ctx']['error']}".removeprefix(": "))
        else:
            faults.append(f"{place}: {fault['msg']}, not {fault['input']!r}.")
    return "\n  ".join(faults)
