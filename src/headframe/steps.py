"""The steps of a run, in order. Airflow reads this at every DAG parse, so it imports nothing heavy."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime

from headframe.mr_tasks.algorithm import Algorithm, Phase


def steps_of(algorithm: Algorithm) -> list[Phase]:
    phases = f"headframe.mr_tasks.{algorithm.name}.phases"
    return [
        Phase("stage", "Convert the source into typed splits in the store.", "headframe.staging:stage"),
        Phase("validate", "Judge every row with Great Expectations.", "headframe.validation:validate"),
        *(replace(phase, function=phase.function or f"{phases}:{phase.name}") for phase in algorithm.phases),
        Phase(
            "classify" if algorithm.learns == "classes" else "measure",
            "Apply the model to the staged rows.",
            "headframe.evaluation:measure",
        ),
        Phase("evaluate", "Turn the counts into metrics.", "headframe.evaluation:evaluate"),
        Phase("gate", "Compare the model with the champion.", "headframe.registry.gate:judge"),
        Phase("publish", "Publish model, metrics and report as a version.", "headframe.registry.publish:publish"),
        Phase("promote", "Make the version champion if the gate allows.", "headframe.registry.publish:promote"),
    ]


def new_version() -> str:
    """A name that sorts by time and that no other run has."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03d}Z-{secrets.token_hex(3)}"
