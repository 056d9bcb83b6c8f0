"""`headframe compare` against a run for each setting."""

import json
import time
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.harness import HEADFRAME, PUBLIC_DATA, Bench, Result, agree

Tries = dict[str, list[Any]]

CHI = {"params.max_rules": [10, 30, 100], "params.max_conditions": [2, 3]}
CURVE = {"params.family": ["linear", "polynomial", "exponential"], "params.intercept": [True, False]}


def six_settings(bench: Bench) -> None:
    """Six settings of Chi on Adult, and of a curve on the bank's customers, as commands and within one process."""
    for title, job, tries in _problems():
        file = _job_file(bench, job)
        # Once beforehand, so that neither side compiles the kernels.
        _commands(bench, file, tries, str(bench.scratch / f"warm-{job['algorithm']}"), first=1)
        stores = [str(bench.scratch / f"{job['algorithm']}-{number}") for number in range(4)]
        _report(
            bench,
            f"{title}: commands",
            _compared(bench, file, tries, stores[0]),
            _commands(bench, file, tries, stores[1]),
        )
        ours = bench.call("compare", in_one_process, file, tries, stores[2], True)
        _report(
            bench,
            f"{title}: one warm process",
            ours,
            bench.call("six runs", in_one_process, file, tries, stores[3], False),
        )


def on_hadoop(bench: Bench) -> None:
    """The same curves as commands, on a one-machine cluster."""
    from headframe.infra.cluster import Cluster

    _, job, tries = _problems()[1]
    file, cluster, engine = _job_file(bench, job), Cluster(bench.scratch / "cluster"), ("--engine", "hadoop")
    try:
        cluster.start(1)
        # Once beforehand, so that neither side ships the libraries.
        _commands(bench, file, tries, cluster.store, "--set", "name=warm", *engine, first=1)
        ours = _compared(bench, file, tries, cluster.store, "--set", "name=compared", *engine)
        _report(bench, "Curves on Hadoop", ours, _commands(bench, file, tries, cluster.store, *engine))
    finally:
        cluster.destroy()


def in_one_process(file: str, tries: Tries, store: str, is_compared: bool) -> dict[str, Any]:
    """After a run that has paid for the imports."""
    import headframe
    from headframe.compare import compare

    headframe.run(file, store=f"{store}-warm")
    started, cpu = time.perf_counter(), time.process_time()
    if is_compared:
        metrics = [trial.metrics for trial in compare(file, tries, store=store).trials]
    else:
        metrics = [headframe.run(file, store=store, overrides=each).metrics for each in _combinations(tries)]
    return {"seconds": time.perf_counter() - started, "CPU s": time.process_time() - cpu, "metrics": metrics}


def _problems() -> list[tuple[str, dict[str, Any], Tries]]:
    adult = {"path": PUBLIC_DATA / "classification/adult-train.csv.gz", "target": -1}
    bank = {"path": PUBLIC_DATA / "regression/UniversalBank.csv", "target": "Income"}
    return [
        ("Chi on Adult", {"algorithm": "chi", "source": adult, "params": {"rule_base": "compact"}}, CHI),
        ("Curves on the bank's customers", {"algorithm": "curve", "source": bank}, CURVE),
    ]


def _job_file(bench: Bench, job: dict[str, Any]) -> Path:
    (file := bench.scratch / f"{job['algorithm']}.yaml").write_text(json.dumps({"name": "bench", **job}, default=str))
    return file


def _combinations(tries: Tries) -> list[dict[str, Any]]:
    return [dict(zip(tries, values, strict=True)) for values in product(*tries.values())]


def _compared(bench: Bench, file: Path, tries: Tries, store: str, *options: str) -> Result:
    tried = [f"--try={key}={json.dumps(values)[1:-1]}" for key, values in tries.items()]
    # The harness takes an object for an answer, and the command prints a list.
    command = [HEADFRAME, "compare", str(file), *tried, "--store", store, *options, "--json"]
    result = bench.process(
        "compare", ["sh", "-c", 'found=$("$@") && printf \'{"trials": %s}\' "$found"', "sh", *command]
    )
    result.answer = {"CPU s": result.cpu_seconds, "metrics": [trial["metrics"] for trial in result.answer["trials"]]}
    return result


def _commands(bench: Bench, file: Path, tries: Tries, store: str, *options: str, first: int | None = None) -> Result:
    """Into one store, so that the runs too stage and validate only once."""
    runs = []
    for settings in _combinations(tries)[:first]:
        chosen = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        runs.append(bench.command("run", "run", str(file), *chosen, "--store", store, *options))
    cpu, peak = sum(run.cpu_seconds for run in runs), max(run.peak_mb for run in runs)
    answer = {"CPU s": cpu, "metrics": [run.answer["metrics"] for run in runs]}
    return Result("six runs", sum(run.seconds for run in runs), cpu, peak, peak, answer)


def _report(bench: Bench, title: str, ours: Result, runs: Result) -> None:
    figures = (sorted(json.dumps(each, sort_keys=True) for each in side.answer["metrics"]) for side in (ours, runs))
    agree("the metrics", *figures)
    bench.compare(title, ours, runs, show=["CPU s"])


CASES = [six_settings, on_hadoop]
