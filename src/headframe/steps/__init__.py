"""The steps of a run, in order: stage, validate, the algorithm's phases, evaluate, gate, publish and promote.

`score` follows apart from the run. Airflow reads this at every DAG parse, so each step is imported when it runs.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from headframe.core.algorithm import Algorithm, Phase

if TYPE_CHECKING:
    from headframe.core.run import Run


@dataclass(frozen=True, kw_only=True)
class Step(Phase):
    function: Callable[..., bool | None]

    def name_at(self, iteration: int) -> str:
        return f"{self.name}-{iteration}" if self.max_iterations else self.name


def steps_of(algorithm: Algorithm) -> list[Step]:
    measuring = "classify" if algorithm.learns == "classes" else "measure"
    return [
        Step("stage", "Convert the source into typed splits in the store.", function=_stage),
        Step("validate", "Judge every row with Great Expectations.", function=_validate),
        *phases_of(algorithm),
        Step(measuring, "Apply the model to the staged rows.", function=_measure),
        Step("evaluate", "Turn the counts into metrics.", function=_evaluate),
        Step("gate", "Compare the model with the champion.", function=_gate),
        Step("publish", "Publish model, metrics and report as a version.", function=_publish),
        Step("promote", "Make the version champion if the gate allows.", function=_promote),
    ]


def phases_of(algorithm: Algorithm) -> list[Step]:
    return [Step(**vars(phase), function=partial(_phase, algorithm, phase.name)) for phase in algorithm.phases]


def new_version() -> str:
    """A name that sorts by time and that no other run has."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03d}Z-{secrets.token_hex(3)}"


def _stage(run: "Run[Any]") -> None:
    from headframe.registry import Registry
    from headframe.steps.stage import stage

    Registry(run.home).catch_up()
    stage(run)


def _validate(run: "Run[Any]") -> None:
    from headframe.steps.validate.step import validate

    validate(run)


def _phase(algorithm: Algorithm, name: str, run: "Run[Any]", *iteration: int) -> bool | None:
    return algorithm.load().phases[name](run, *iteration)


def _measure(run: "Run[Any]") -> None:
    from headframe.steps.evaluate import measure

    measure(run)


def _evaluate(run: "Run[Any]") -> None:
    from headframe.steps.evaluate import evaluate

    evaluate(run)


def _gate(run: "Run[Any]") -> None:
    from headframe.steps.gate import judge

    judge(run)


def _publish(run: "Run[Any]") -> None:
    from headframe.steps.publish import publish

    publish(run)


def _promote(run: "Run[Any]") -> None:
    from headframe.steps.promote import promote

    promote(run)
