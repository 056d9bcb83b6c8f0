"""The champion's row in a comparison."""

from dataclasses import replace
from typing import Any

from headframe.compare.measuring import measure
from headframe.compare.results import Champion, Entry
from headframe.core.model import Model
from headframe.core.run import Run
from headframe.registry import Registry, Version
from headframe.schemas.errors import HeadframeError
from headframe.steps.gate.fitness import why_unfit
from headframe.steps.stage.records import STAGED

_DRAW_THE_TEST_ROWS = ("holdout", "folds", "test", "group", "time")


def measure_champion(run: Run[Any]) -> Entry | None:
    """On the run's test rows, unless it may have trained on them."""
    if not (name := Registry(run.home).history.latest().champion):
        return None
    version, staged, found = Registry(run.home).at(name), run.load(STAGED), Champion(version=name)
    try:
        found = replace(found, metrics=version.manifest["metrics"], model_bytes=model_bytes(version.model))
        if obstacle := why_unfit(version, run.dataset, staged.spec):
            return Entry(replace(found, caveat=f"It cannot score these rows: {obstacle}."))
        if not _was_tested_alike(version, run):
            return Entry(replace(found, caveat="It may have trained on these test rows."))
        # Under `refit`, the published model has trained on every row.
        model = version.tested_model or version.model
        return Entry(found, measure(run, [(model, run.fits[0])], model), staged.key)
    except HeadframeError as error:
        return Entry(replace(found, caveat=str(error)))


def model_bytes(model: Model) -> int:
    return sum(table.nbytes for table in model.to_tables().values())


def _was_tested_alike(version: Version, run: Run[Any]) -> bool:
    """A row keeps its side of the test while the seed, the features and `evaluate` stay the same."""
    manifest, now = version.manifest, run.job.evaluate
    before = manifest["job"]
    if manifest["format"] < 3 or before["evaluate"]["folds"] or now.folds:
        return False
    is_drawn_alike = all(before["evaluate"][key] == getattr(now, key) for key in _DRAW_THE_TEST_ROWS)
    has_same_features = {each["name"] for each in manifest["features"]} == {each.name for each in run.dataset.features}
    return is_drawn_alike and bool(now.test or (before["seed"] == run.job.seed and has_same_features))
