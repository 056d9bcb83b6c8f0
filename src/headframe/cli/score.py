"""`headframe score`."""

import argparse
import dataclasses
import json

from headframe.cli.options import Commands, add_command, add_engine, add_json, add_set, add_store
from headframe.infra.imports import spare_pandas


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "score", score)
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("input", metavar="INPUT", help="a file, folder or glob")
    parser.add_argument("--output", required=True, metavar="DIR", help="a new folder for the Parquet")
    parser.add_argument("--overwrite", action="store_true", help="replace the output of an earlier `score`")
    parser.add_argument("--version", metavar="V", help="default: the champion")
    add_set(parser, "source.encoding=cp1251, or drift.accept=true to score input that has drifted")
    add_store(parser)
    add_engine(parser)
    add_json(parser)


def score(options: argparse.Namespace) -> None:
    """Apply a model to data: Parquet with a row per input row, in input order."""
    from headframe.steps import score as scoring

    spare_pandas()
    scored = scoring.score(
        options.name,
        options.input,
        options.output,
        store=options.store,
        engine=options.engine,
        version=options.version,
        overwrite=options.overwrite,
        overrides=dict(options.set),
    )
    if options.json:
        print(json.dumps(dataclasses.asdict(scored)))
        return
    print(f"{scored.name} {scored.version}: scored {scored.rows:,} rows.")
    if scored.unseen_category_rows:
        print(f"  {scored.unseen_category_rows:,} of them hold a category that training never met.")
    if scored.rejected_rows:
        print(f"  Rejected {scored.rejected_rows:,} more, which are listed in _rejected/.")
    if scored.empty_rows:
        print(f"  Skipped {scored.empty_rows:,} line(s) that hold no row.")
    print(scored.path)
