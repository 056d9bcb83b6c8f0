"""What the champion got, run by run, on the rows that arrived after it was trained."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from headframe.core.charts import Chart, Plot, Series
from headframe.registry.runs import RunLog
from headframe.report.sections import title

SHOWN_RUNS = 60


def live_charts(runs: RunLog, verdict: dict[str, Any]) -> Iterator[Chart]:
    """`verdict` is this run's, which is not yet among `runs`."""
    newest_first = [verdict, *map(vars, islice(runs.newest_first(), SHOWN_RUNS - 1))]

    def points(key: str) -> tuple[list[int], list[float]]:
        found = {
            -age: run[key]
            for age, run in enumerate(newest_first)
            if run["metric"] == verdict["metric"] and run[key] is not None
        }
        return list(found), list(found.values())

    if (live := points("live_value"))[0]:
        yield Plot(
            f"{title(verdict['metric'])} on later rows",
            "What the champion got on the rows that arrived after it was trained. Where this stays worse than each "
            "run's own figure, the test rows flatter the model: try evaluate.time.",
            series=[
                Series(*live, name="champion, on later rows"),
                Series(*live, "dots"),
                Series(*points("value"), "thin", 1, "each run, on its own evaluation rows"),
            ],
            x_label="runs from this one",
        )
