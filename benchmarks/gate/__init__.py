"""Bad weeks: the gate beside other promotion policies, on histories whose truth is known. See docs/bad-weeks.md."""

import itertools
import shutil
from collections.abc import Iterable

from benchmarks.harness import Bench


def bad_weeks(bench: Bench) -> None:
    """Thirty-day histories of faults and real change, under the gate and under other policies."""
    from benchmarks.gate.histories import SETS

    examine(bench, "final", SETS["final"].numbers(bench.scaled(len(SETS["final"].jobs))))


def examine(bench: Bench, set_name: str, numbers: Iterable[int], every_day: bool = False) -> None:
    from benchmarks.gate.histories import histories
    from benchmarks.gate.replay import Replay
    from benchmarks.gate.report import diary, report

    results = []
    for number in numbers:
        history = next(itertools.islice(histories(set_name), number, None))
        runs = list(Replay(history, bench.scratch / history.name).runs())
        shutil.rmtree(bench.scratch / history.name)
        print(*diary(history, runs, every_day), sep="\n", flush=True)
        bench.records.append({"history": history.name, "runs": [vars(run) for run in runs]})
        results.append((history, runs))
    report(bench, results)


CASES = [bad_weeks]
