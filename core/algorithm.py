"""How an algorithm describes itself. The DAG and the CLI both follow this description.

Airflow reads it at every DAG parse, so an algorithm's `__init__` and `params` import no NumPy or Arrow.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from headframe.schemas.job import DEFAULT_HOLDOUT, Job
from headframe.schemas.section import Section

if TYPE_CHECKING:
    from headframe.core.charts import Chart, Trained
    from headframe.core.model import Model


@dataclass(frozen=True)
class Phase:
    """One step of a run, and one task in Airflow: `function(run)`.

    Phases may run in different processes, and again after a failure. They share only what they `run.save`,
    and never overwrite what an earlier phase or iteration saved.
    """

    name: str
    summary: str
    when: Callable[[Job[Any]], bool] = lambda job: True
    """Whether the phase applies. A DAG holds every phase, since its trigger form can change the parameters."""
    max_iterations: int | None = None
    """Makes the phase a loop: `function(run, iteration)`, counted from 1, repeats until it returns True."""


@dataclass(frozen=True)
class Implementation:
    """What training needs."""

    phases: Mapping[str, Callable[..., bool | None]]
    """The function of each phase, by its name. Between them they call `run.save_models`."""
    picture: Callable[["Trained"], Iterable["Chart"]]


@dataclass(frozen=True)
class Algorithm:
    name: str
    params: type[Section]
    learns: Literal["classes", "numbers", "baskets"]
    """What staging provides: a table with a categorical target, one with a numeric target, or baskets."""
    phases: tuple[Phase, ...]
    load: Callable[[], Implementation]
    """Imports the implementation."""
    load_model: Callable[[], type["Model"]]
    """Imports the model alone, since scoring needs no more."""
    gate_metric: str
    """What the promotion gate compares unless the job file names another metric."""
    lower_is_better: frozenset[str] = frozenset()
    """The metrics that are errors rather than scores."""
    default_holdout: float = DEFAULT_HOLDOUT
