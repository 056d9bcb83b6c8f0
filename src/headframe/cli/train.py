"""`headframe run`."""

import argparse
import dataclasses
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from headframe.cli.options import Commands, add_command, add_date, add_engine, add_json, add_set, add_store
from headframe.cli.printing import metric_lines, print_columns
from headframe.infra.imports import own_process, spare_pandas


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "run", run)
    parser.add_argument("job", metavar="JOB.yaml")
    add_store(parser)
    add_engine(parser)
    add_set(parser, "params.labels=5")
    add_date(parser)
    parser.add_argument("--no-promote", action="store_true", help="publish a version, and leave the champion alone")
    add_json(parser)


def run(options: argparse.Namespace) -> None:
    """Train, evaluate and publish a job now, without Airflow."""
    from headframe.jobs import load_job

    job = load_job(options.job, dict(options.set))
    # A job with `expect` needs Great Expectations in this process anyway, so a second one would save nothing.
    with _validating_aside() if own_process.is_set() and not job.expect else nullcontext():
        from headframe import pipeline

        promote = not options.no_promote
        result = pipeline.run(job, store=options.store, engine=options.engine, data_time=options.date, promote=promote)
    if options.json:
        print(json.dumps(dataclasses.asdict(result)))
        return
    outcome = "promoted" if result.promoted else "not promoted"
    print(f"{result.name} {result.version}: {outcome}. {result.reason}")
    print_columns((f"  {name}", figure) for name, figure in metric_lines(result.metrics))
    print(result.path)


@contextmanager
def _validating_aside() -> Iterator[None]:
    """Import Great Expectations in a second process during staging. This one then needs no pandas."""
    from headframe.steps.validate.bounds import judged_aside

    with judged_aside():
        spare_pandas()
        yield
