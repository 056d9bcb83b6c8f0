"""The benchmark's tables."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import mean

from benchmarks.gate.histories import GRACE, History
from benchmarks.gate.policies import POLICIES
from benchmarks.gate.scoring import CRASHED, ORACLE, OURS, Run, conditions, score
from benchmarks.harness import Bench

Results = Sequence[tuple[History, list[Run]]]

HEADER = [
    "broken promoted",
    "healthy refused",
    "faultless refused",
    "adopted by third run",
    "stuck",
    "loss",
    "accuracy",
]


def report(bench: Bench, results: Results) -> None:
    bench.table("Policies", ["", *HEADER], [[name, *_figures(results, name)] for name in (OURS, *POLICIES, ORACLE)])

    groups = defaultdict(list)
    for history, runs in results:
        groups[history.algorithm].append((history, runs))
        groups["source: cumulative" if history.cumulative else "source: daily"].append((history, runs))
    rows = [
        [name, len(group), *_figures(group, OURS)[:-1], f"{min(_loss(group, other) for other in POLICIES):.1%}"]
        for name, group in sorted(groups.items())
    ]
    bench.table(f"{OURS}, by job", ["", "histories", *HEADER[:-1], "least loss of another"], rows)

    promoted = defaultdict(list)
    for _, runs in results:
        for number, (run, state) in enumerate(zip(runs, conditions(runs), strict=True)):
            event = run.fault or ("none, weekend" if run.weekend else "none")
            promoted[event, state].append(run.champions[OURS] == number)
    counts = Counter(state for (_, state), cases in promoted.items() for _ in cases)
    states = [state for state, _ in counts.most_common()]
    rows = [
        [event, *(f"{sum(cases)} of {len(cases)}" if (cases := promoted.get((event, s))) else "" for s in states)]
        for event in sorted({event for event, _ in promoted})
    ]
    bench.table(f"Candidates that {OURS} promoted", ["fault", *states], [*rows, ["runs", *map(counts.get, states)]])


def diary(history: History, runs: Sequence[Run], every_day: bool) -> Iterable[str]:
    """A line for each of Headframe's wrong verdicts and crashes, or for every run."""
    world = history.days[0].world
    classes = "/".join(f"{share:.0%}" for share in world.shares)
    source = "cumulative" if history.cumulative else "daily"
    yield f"{history.name}: {history.algorithm}, {world.table} {classes}, {world.rows:,} rows, {source}"
    for number, (run, state) in enumerate(zip(runs, conditions(runs), strict=True)):
        passed = run.champions[OURS] == number
        wrong = state == ("broken" if passed else "healthy")
        if wrong or every_day or run.reason.startswith(CRASHED):
            event = run.fault or (run.change and f"real change: {run.change}") or "weekend" * run.weekend
            verdict = f"{'WRONGLY ' * wrong}{'promoted' if passed else 'refused'}"
            facts = ", ".join(filter(None, [event, state, f"skill {run.skill or 0:.2f}"]))
            yield f"  day {number + 1} ({facts}) {verdict}: {' '.join(run.reason.split())}"


def _loss(results: Results, policy: str) -> float:
    return mean(score(runs, policy).loss for _, runs in results)


def _figures(results: Results, policy: str) -> list[str]:
    scores = [score(runs, policy) for _, runs in results]
    accuracies = [run.accuracy[policy] for _, runs in results for run in runs if run.accuracy]
    return [
        _share(case for each in scores for case in each.broken_promoted),
        _share(case for each in scores for case in each.healthy_refused),
        _share(case for each in scores for case in each.faultless_refused),
        _share(runs is not None and runs <= GRACE + 1 for each in scores for runs in each.runs_to_adopt),
        str(sum(each.stuck for each in scores)),
        f"{_loss(results, policy):.1%}",
        f"{mean(accuracies):.2%}" if accuracies else "",
    ]


def _share(cases: Iterable[bool]) -> str:
    listed = list(cases)
    return f"{sum(listed)} of {len(listed)} ({mean(listed):.1%})" if listed else ""
