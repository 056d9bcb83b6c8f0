"""`headframe compare`."""

import argparse
import dataclasses
import json
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from headframe.cli.options import Commands, add_command, add_date, add_engine, add_json, add_set, add_store
from headframe.cli.printing import print_columns
from headframe.schemas.errors import HeadframeError

if TYPE_CHECKING:
    from headframe.compare.results import Comparison, Scores, TrialResult

CLEARLY = 2
"""Standard errors by which a trial must trail the best to count as worse."""
SMALLER = 0.75
"""The share of the best model's size below which another is worth a mention."""
_SECOND_METRICS = ("accuracy", "mae", "coverage")
_PARTS = ("rules", "terms", "networks")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "compare", compare)
    parser.add_argument("job", metavar="JOB.yaml")
    parser.add_argument(
        "--try",
        dest="tries",
        action="append",
        default=[],
        type=_values,
        metavar="KEY=A,B",
        help="such as algorithm=chi,ebat or params.max_rules=10,30; every combination is tried",
    )
    parser.add_argument("--metric", help="what orders the trials (default: the one that the gate judges)")
    add_set(parser, "evaluate.folds=5, for every trial")
    add_date(parser)
    add_store(parser)
    add_engine(parser)
    add_json(parser)


def compare(options: argparse.Namespace) -> int:
    """Train algorithms and settings side by side on the same rows, and publish nothing."""
    from headframe.compare import compare

    tries: dict[str, list[Any]] = {}
    for key, values in options.tries:
        tries.setdefault(key, []).extend(values)
    found = compare(
        options.job,
        tries,
        store=options.store,
        engine=options.engine,
        overrides=dict(options.set),
        metric=options.metric,
        data_time=options.date,
    )
    if options.json:
        shared = {"metric": found.metric, "champion": found.champion and dataclasses.asdict(found.champion)}
        print(json.dumps([dataclasses.asdict(trial) | shared for trial in found.trials], default=str))
    else:
        _print_table(found)
        print(*_advice(found, options.job), sep="\n")
    if found.trials[0].error:
        raise HeadframeError(f"No trial succeeded. {found.trials[0].error}")
    return 0


def _values(text: str) -> tuple[str, list[Any]]:
    """As the inside of a YAML list, so that a value may itself be `[a, b]`, or quoted."""
    import yaml

    key, equals, values = text.partition("=")
    try:
        found = yaml.safe_load(f"[{values}]")
    except yaml.YAMLError:
        found = None
    if not (equals and found and isinstance(found, list)):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=A,B. Quote a value that holds a comma or a colon")
    return key, found


def _print_table(found: "Comparison") -> None:
    best = found.trials[0]
    metrics = [found.metric, *[name for name in _SECOND_METRICS if name in best.metrics and name != found.metric][:1]]

    def cells(title: str, scores: "Scores", prefix: str = "") -> list[str]:
        names = [prefix + name for name in metrics]
        first, *rest = (_estimate(scores.metrics.get(name), scores.standard_errors.get(name)) for name in names)
        difference = _estimate(scores.difference, scores.difference_error, "+") if scores is not best else ""
        return [title, first, difference, *rest, "" if prefix else _size(scores)]

    lines = [["TRIAL", metrics[0].upper(), "FROM BEST", *map(str.upper, metrics[1:]), "SIZE", "TIME"]]
    lines += [[*cells(_title(each), each), f"{each.seconds:,.2f} s"] for each in found.trials if not each.error]
    if champion := found.champion:
        lines.append([*cells("champion" + " (own rows)" * bool(champion.caveat), champion), ""])
    if not best.error:
        print_columns([*lines, [*cells("baseline", best, "baseline_"), ""]])
    for trial in found.trials:
        if trial.error:
            print(f"{_title(trial)}  failed: {trial.error}")


def _advice(found: "Comparison", file: str) -> Iterator[str]:
    import yaml

    best, *others = found.trials
    if best.error:
        return
    yield f"\nOn {best.metrics.get('rows') or 0:,.0f} test rows. ± is one standard error."
    if found.champion and found.champion.caveat:
        yield f"The champion's figures are from its own run. {found.champion.caveat}"
    if any(trial.difference is None and trial.metrics.get(found.metric) is not None for trial in others):
        yield "A trial without a difference from the best had other test rows, since its settings change the data."
    yield from (f"{_title(trial)}: {note}" for trial in found.trials for note in trial.notes)
    close = [each for each in others if abs(each.difference or 0) < CLEARLY * (each.difference_error or 0)]
    smallest = min([best, *close], key=lambda trial: trial.model_bytes or 0)
    if (smallest.model_bytes or 0) < SMALLER * (best.model_bytes or 0):
        yield f"{_title(smallest)} is smaller than the best, and not clearly worse."
    if best.sections:
        yield f"\nFor the best, put these in {file}:\n"
        yield yaml.safe_dump(best.sections, sort_keys=False, allow_unicode=True, width=math.inf).rstrip()
    else:
        yield f"\nThe best is {file} as it stands."


def _title(trial: "TrialResult") -> str:
    shown = {
        key: value if isinstance(value, str) else json.dumps(value, default=str)
        for key, value in trial.settings.items()
    }
    return " ".join(f"{key.removeprefix('params.')}={value}" for key, value in shown.items()) or "the job file"


def _estimate(value: float | None, error: float | None, sign: str = "") -> str:
    """With the digits that the error leaves meaningful."""
    if value is None:
        return "-"
    if not error or error < 1e-9:
        return f"{value:{sign}.4g}"
    places = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:{sign},.{places}f} ± {error:,.{places}f}"


def _size(scores: "Scores") -> str:
    parts = [f"{count:,.0f} {name}" for name in _PARTS if (count := scores.metrics.get(name)) is not None]
    return ", ".join([*parts[:1], f"{math.ceil(scores.model_bytes / 1000):,} kB"]) if scores.model_bytes else "-"
