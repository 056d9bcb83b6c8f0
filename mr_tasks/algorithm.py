"""How an algorithm describes itself. The DAG and the CLI both follow this description.

Airflow reads it at every DAG parse, so an algorithm's `__init__` and `params` import no NumPy or Arrow.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from headframe.schemas.job import DEFAULT_HOLDOUT, Job
from headframe.schemas.section import Section


@dataclass(frozen=True)
class Phase:
    """One step of a run, and one task in Airflow: `function(run)`.

    Phases may run in different processes, and again after a failure. They share only what they `run.save`,
    and never overwrite what an earlier phase or iteration saved.
    """

    name: str
    summary: str
    function: str | None = None
    """As `module:name`; by default, the function of this phase's name in the algorithm's `phases` module."""
    when: Callable[[Job[Any]], bool] = lambda job: True
    """Whether the phase applies. A DAG holds every phase, since its trigger form can change the parameters."""
    max_iterations: int | None = None
    """Makes the phase a loop: `function(run, iteration)`, counted from 1, repeats until it returns True."""


@dataclass(frozen=True)
class Algorithm:
    name: str
    params: type[Section]
    learns: Literal["classes", "numbers", "baskets"]
    """What staging provides: a table with a categorical target, one with a numeric target, or baskets."""
    phases: tuple[Phase, ...]
    """Between them they call `run.save_models`."""
    model: str
    """Its `Model` class, as `module:name`."""
    gate_metric: str
    """What the promotion gate compares unless the job file names another metric."""
    lower_is_better: frozenset[str] = frozenset()
    """The metrics that are errors rather than scores."""
    default_holdout: float = DEFAULT_HOLDOUT

    def model_class(self) -> Any:
        return pkgutil.resolve_name(self.model)
