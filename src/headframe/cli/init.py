"""`headframe init`."""

import argparse
import os
import re
import shlex
import sys
from pathlib import Path

from headframe.cli.options import Commands, add_command, add_set
from headframe.schemas.errors import HeadframeError
from headframe.schemas.names import safe_name

READING_KEYS = [f"source.{key}" for key in ("header", "delimiter", "quote", "escape", "decimal", "encoding", "sheet")]


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "init", init)
    parser.add_argument("data", metavar="DATA", help="a file, folder or glob of a table or of baskets")
    parser.add_argument("--algorithm", help="default: what suits the data")
    parser.add_argument("--target", metavar="COLUMN", help="a name, or a position from 0 (default: a guess)")
    add_set(parser, "source.header=true, where an error asks for it")
    parser.add_argument("--name", help="default: from the data's name")
    parser.add_argument("--output", "-o", metavar="FILE", help="default: NAME.yaml; - only prints")


def init(options: argparse.Namespace) -> None:
    """Look at some data, and write a commented job file that runs as it stands."""
    from headframe.jobs import load_job
    from headframe.starter.guess import guess_job
    from headframe.starter.job_text import job_text

    data = options.data if "://" in options.data else str(Path(os.path.expanduser(options.data)).absolute())  # noqa: PTH111
    name = safe_name(options.name or _name_of(data))
    if unusable := [key for key, _ in options.set if key not in READING_KEYS]:
        raise HeadframeError(f"init cannot set {unusable[0]}. It takes {', '.join(READING_KEYS)}.")
    source = load_job({"name": name, "algorithm": "chi", "source": {"path": data}}, dict(options.set)).source
    guess = guess_job(source, options.algorithm, options.target)
    if options.output == "-":
        print(job_text(name, data, guess), end="")
        return
    file = Path(options.output or f"{name}.yaml")
    text = job_text(name, _as_seen_from(file, data), guess)
    if not _is_standard_output(file):
        _write_new(file, text)
    print(text, end="")
    print(f"\nWrote {file}. Next: headframe run {shlex.quote(str(file))}", file=sys.stderr)


def _name_of(data: str) -> str:
    """From the last part of the path that holds no wildcard."""
    plain = [part for part in data.split("/") if part and not re.search(r"[*?]", part)]
    return "_".join(re.findall(r"[A-Za-z0-9-]*[A-Za-z0-9]", plain[-1].split(".")[0]))[:60].lstrip("-") or "job"


def _as_seen_from(file: Path, data: str) -> str:
    """Relative if the data lies beside or below the job file, so that the two can move together."""
    relative = data.removeprefix(f"{file.absolute().parent}/")
    return data if relative.startswith("~") else relative


def _is_standard_output(file: Path) -> bool:
    """As in `headframe init churn.csv > churn.yaml`."""
    return file.exists() and os.path.samestat(file.stat(), os.fstat(1))


def _write_new(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("x", encoding="utf-8") as sink:
            sink.write(text)
    except FileExistsError:
        raise HeadframeError(f"{file} exists, and is left as it is. Choose another --output or --name.") from None
