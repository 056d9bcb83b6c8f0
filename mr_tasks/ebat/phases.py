"""E-Bat's phase."""

from headframe.core.run import Run, by_key
from headframe.mr_tasks.ebat.jobs import SelectAndTrain
from headframe.mr_tasks.ebat.params import EbatParams
from headframe.mr_tasks.network.phases import Plan

USUAL_VOTERS = 8
"""Shuffled splits are alike, so more would only repeat their votes."""


def select_and_train(run: Run[EbatParams]) -> None:
    plan = Plan[EbatParams].of(run)
    tasks = run.dataset.splits[: USUAL_VOTERS if run.dataset.shuffled and not run.job.splits else None]
    models = by_key(run.map_reduce(SelectAndTrain, plan, tasks, reducers=len(run.fits)))
    voted, splits = models[-1].features["splits"][0].as_py(), len(tasks)
    if run.params.select and voted < splits:
        run.note(
            f"{splits - voted} of {splits} splits had too few rows, or only one class, to select features on"
            f"{'' if voted else ', so all features are kept'}. Use fewer splits, and leave `shuffle` on."
        )
    run.save_models(models)
