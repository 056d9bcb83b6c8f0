"""E-Bat's phase."""

from dataclasses import replace

from headframe.core.run import Run
from headframe.mr_tasks.ebat.jobs import SelectAndTrain
from headframe.mr_tasks.ebat.params import EbatParams
from headframe.mr_tasks.network.phases import Plan, TrainingSet
from headframe.schemas.errors import HeadframeError, suggest


def select_and_train(run: Run[EbatParams]) -> None:
    plan = Plan[EbatParams].of(run)
    positive = positive_class(plan.training_sets[-1], run.params.positive)
    by_fit = dict(run.map_reduce(SelectAndTrain, plan, reducers=len(run.fits)))
    models = [replace(by_fit[fit], positive=positive) for fit in range(len(run.fits))]
    voted, splits = models[-1].features["splits"][0].as_py(), run.dataset.split_count
    if run.params.select and voted < splits:
        run.note(
            f"{splits - voted} of {splits} splits had too few rows, or only one class, to select features on"
            f"{'' if voted else ', so all features are kept'}. Use fewer splits, and leave `shuffle` on."
        )
    run.save_models(models)


def positive_class(training_set: TrainingSet, named: str | None) -> str | None:
    classes, rows = training_set.classes, training_set.class_rows
    if named is None:
        return classes[0 if rows[0] < rows[1] else 1] if len(classes) == 2 else None
    if named not in classes:
        raise HeadframeError(f"params.positive: no training row has the class {named!r}. {suggest(named, classes)}")
    return named
