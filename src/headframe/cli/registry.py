"""`headframe versions`, `show`, `promote`, `rollback` and `release`."""

import argparse
import itertools
import json
from typing import TYPE_CHECKING

from headframe.cli.options import Commands, Handler, add_command, add_json, add_store
from headframe.cli.printing import metric_lines, number, print_columns

if TYPE_CHECKING:
    from headframe.registry import Registry

RECENT_EVENTS = 10


def add_commands(commands: Commands) -> None:
    def add(handle: Handler) -> argparse.ArgumentParser:
        parser = add_command(commands, handle.__name__, handle)
        parser.add_argument("name", metavar="NAME", help="the job's name")
        add_store(parser)
        return parser

    add_json(add(versions))
    parser = add(show)
    parser.add_argument("--version", metavar="V", help="default: the champion")
    add_json(parser)
    parser = add(promote)
    parser.add_argument("version", metavar="V")
    choosing = (parser, add(rollback))
    for changing in choosing:
        changing.add_argument("--hold", action="store_true", help="keep this champion until `headframe release`")
    for changing in (*choosing, add(release)):
        changing.add_argument("--reason", help="kept in the history")


def versions(options: argparse.Namespace) -> None:
    """List a job's versions, oldest first."""
    from headframe.registry.listing import describe

    registry = _registry(options)
    rows = describe(registry, registry.versions() or [registry.resolve()])
    if options.json:
        print(json.dumps(rows))
        return
    lines = [("VERSION", "STATUS", "DATA", "METRIC", "REASON")]
    for row in rows:
        figure = f"{row['metric']} {number(row['metrics'].get(row['metric']))}" if "metric" in row else ""
        lines.append((row["version"], row["status"], row.get("data_time", "")[:10], figure, row["reason"]))
    print_columns(lines)
    _print_flags(registry)


def show(options: argparse.Namespace) -> None:
    """Describe the champion, or another version, and the latest decisions."""
    from headframe.registry.listing import describe

    registry = _registry(options)
    version = registry.resolve(options.version)
    manifest, [row] = version.manifest, describe(registry, [version])
    if options.json:
        print(json.dumps({**manifest, **row}))
        return
    print(f"{options.name} {version.name}: {row['status']}. {row['reason']}")
    _print_flags(registry)
    print()
    params = ", ".join(f"{key}={value}" for key, value in manifest["job"]["params"].items() if value is not None)
    filtered = f"{manifest['rows_filtered']:,} filtered out, " if manifest.get("rows_filtered") else ""
    print_columns(
        [
            ("algorithm", f"{row['algorithm']} ({params})"),
            ("source", version.source.path),
            ("rows", f"{manifest['rows_read']:,} read, {filtered}{manifest['rows_rejected']:,} rejected"),
            ("data of", f"{version.data_time:%Y-%m-%d %H:%M:%S %Z}"),
            *(line for line in metric_lines(manifest["metrics"]) if line[0] != "rows"),
            *(("note", note) for step in manifest["steps"] for note in step["notes"]),
            ("report", str(version.folder / "report.html")),
        ]
    )
    print("\nLatest decisions")
    events = itertools.islice(registry.history.newest_first(), RECENT_EVENTS)
    print_columns((f"{event.time:%Y-%m-%d %H:%M}", event.action, event.version, event.reason) for event in events)


def promote(options: argparse.Namespace) -> None:
    """Make a version champion, whatever the gate said."""
    registry = _registry(options)
    registry.promote(options.version, options.reason, options.hold)
    print(f"{options.name}: {options.version} is champion.")
    _print_flags(registry)


def rollback(options: argparse.Namespace) -> None:
    """Bring back the champion before this one."""
    registry = _registry(options)
    event = registry.rollback(options.reason, options.hold)
    print(f"{options.name}: {event.champion} is champion, in place of {event.previous}.")
    _print_flags(registry)


def release(options: argparse.Namespace) -> None:
    """Let the gate replace a champion that --hold pinned."""
    event = _registry(options).release(options.reason)
    print(f"{options.name}: the next run that passes the gate replaces {event.champion}.")


def _print_flags(registry: "Registry") -> None:
    from headframe.registry.listing import flags

    for sentence in flags(registry).values():
        print(sentence)


def _registry(options: argparse.Namespace) -> "Registry":
    from headframe.registry import Registry
    from headframe.store import job_home

    return Registry(job_home(options.name, options.store))
