"""What several commands share."""

import argparse
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Handler = Callable[[argparse.Namespace], int | None]


def add_command(commands: Commands, name: str, handle: Handler) -> argparse.ArgumentParser:
    """Add a command whose help is its handler's docstring."""
    parser = commands.add_parser(name, help=handle.__doc__, description=handle.__doc__)
    parser.set_defaults(handle=handle)
    return parser


def add_store(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--store",
        metavar="URI",
        help="a folder or an HDFS URI (default: $HEADFRAME_STORE, or ./headframe-store)",
    )


def add_engine(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--engine", choices=["local", "hadoop"], default="local", help="default: local")


def add_date(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--date", type=_date, help="the date that the data stands for (default: now)")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_set(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "--set", action="append", default=[], type=_setting, metavar="KEY=VALUE", help=f"such as {example}"
    )


def _date(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2027-01-31") from None


def _setting(text: str) -> tuple[str, Any]:
    import yaml

    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    try:
        return key, yaml.safe_load(value)
    except yaml.YAMLError:
        return key, value
