"""The combinations to try, each as a job."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from headframe.jobs import JobLike, load_job, read_settings, with_overrides
from headframe.mr_tasks import ALGORITHMS, find_algorithm
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import DEFAULT_HOLDOUT, Job

MAX_TRIALS = 200


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    """The values that it tries, by dotted key."""
    sections: dict[str, Any]
    """The top-level keys of the job file that it changes, each in full."""
    job: Job[Any] | None
    error: str | None = None
    """Why the settings make no job."""


def trials_of(
    job: JobLike, tries: Mapping[str, Sequence[Any]], overrides: Mapping[str, Any], path: str | None
) -> list[Trial]:
    """`path` stands in for the source's, and is no part of what a trial changes."""
    for key, values in tries.items():
        if isinstance(values, str) or not len(values):
            raise HeadframeError(f"{key} needs a list of values to try.")
        if key == "name":
            raise HeadframeError("A comparison is of one job, so it cannot try other names.")
    if (count := math.prod(map(len, tries.values()))) > MAX_TRIALS:
        raise HeadframeError(f"That makes {count:,} combinations, over the limit of {MAX_TRIALS}. Try fewer values.")
    written = read_settings(job)
    algorithms = tries.get("algorithm") or [overrides.get("algorithm", written.get("algorithm"))]
    return [_trial(job, written, overrides, settings, path) for settings in _combinations(tries, algorithms)]


def for_testing(job: Job[Any]) -> Job[Any]:
    """With test rows, since a model that remembers would win on its training rows, and with no model to publish."""
    evaluate = job.evaluate
    if evaluate.folds:
        return job
    holdout = None if evaluate.test else evaluate.holdout or DEFAULT_HOLDOUT
    return job.model_copy(update={"evaluate": evaluate.model_copy(update={"holdout": holdout, "refit": False})})


def _combinations(tries: Mapping[str, Sequence[Any]], algorithms: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """A parameter that only some of the algorithms have is tried for those alone."""
    known, seen = {key for name in algorithms for key in _param_keys(name)}, []
    for values in product(*tries.values()):
        settings = dict(zip(tries, values, strict=True))
        foreign = known.difference(_param_keys(settings.get("algorithm", algorithms[0])))
        # By repr, since True equals 1.
        if repr(settings := {key: value for key, value in settings.items() if key not in foreign}) not in seen:
            seen.append(repr(settings))
            yield settings


def _param_keys(algorithm: Any) -> Collection[str]:
    fields = find_algorithm(algorithm).params.model_fields if str(algorithm) in ALGORITHMS else ()
    return [f"params.{name}" for name in fields]


def _trial(
    job: JobLike, written: Mapping[str, Any], overrides: Mapping[str, Any], settings: dict[str, Any], path: str | None
) -> Trial:
    changes = {**overrides, **settings}
    if (algorithm := changes.get("algorithm", written.get("algorithm"))) != written.get("algorithm"):
        # The file's params are for its own algorithm. Another keeps those that it shares, such as class_weight.
        params = (written.get("params") or {}).items()
        changes = {
            "params": {key: value for key, value in params if f"params.{key}" in _param_keys(algorithm)}
        } | changes
    try:
        checked = load_job(job, changes | ({"source.path": path} if path else {}))
    except HeadframeError as error:
        return Trial(settings, {}, None, str(error).removeprefix(f"{job}: "))
    sections = {key: value for key, value in with_overrides(written, changes).items() if value != written.get(key)}
    return Trial(settings, sections, checked)
