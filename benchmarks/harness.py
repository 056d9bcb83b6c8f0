"""What every benchmark shares: running contenders as processes of their own, and reporting them side by side.

A benchmark module lists its cases in `CASES`. A case takes a `Bench`, prepares files, and hands `compare`
the results of `bench.headframe(...)` and `bench.call(...)`.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PUBLIC_DATA = ROOT.parent / "shared" / "data"
SCALES = {"small": 0.01, "usual": 1.0, "large": 10.0}


@dataclass
class Result:
    name: str
    seconds: float
    """The whole process's, unless the contender timed a part of itself and returned it as `seconds`."""
    cpu_seconds: float
    peak_mb: float
    answer: dict[str, Any] = field(default_factory=dict)
    """What the contender returned: quality figures, and whatever shows that the answers agree."""
    finished: bool = True
    """False if it was stopped at its time limit, which makes `seconds` a lower bound."""


@dataclass
class Bench:
    size: str
    data: Path
    """For generated inputs, which are kept between runs."""
    scratch: Path
    """Emptied after each case."""
    records: list[dict[str, Any]] = field(default_factory=list)

    def scaled(self, usual: int) -> int:
        return max(1, round(usual * SCALES[self.size]))

    def file(self, name: str, write: Callable[[Path], object]) -> Path:
        """A generated input, written on first use. Put its size in its name."""
        path = self.data / name
        if not path.exists():
            draft = self.data / f"draft-{name}"
            write(draft)
            draft.rename(path)
        return path

    def call(
        self, name: str, function: Callable[..., dict[str, Any]], *args: Any, limit: float | None = None
    ) -> Result:
        """Time `function(*args)` in a new process. It is a module's own, does its imports itself and returns a dict."""
        command = [sys.executable, "-m", "benchmarks.contender", function.__module__, function.__name__]
        return self.process(name, [*command, json.dumps(args, default=str)], limit=limit)

    def headframe(self, name: str, job: dict[str, Any], *options: str, cold: bool = False) -> Result:
        """Time a whole `headframe run` into a new store, so that it stages afresh. `cold` also compiles afresh.

        The answer holds the metrics, `store`, `path`, and `steps`: each step's seconds.
        """
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / "job.yaml").write_text(json.dumps({"name": "bench", **job}, default=str))
        command = ["run", str(folder / "job.yaml"), "--store", str(folder / "store"), *options]
        result = self.command(name, *command, env={"NUMBA_CACHE_DIR": str(folder / "numba")} if cold else None)
        manifest = Path(result.answer["path"]) / "manifest.json"
        steps = json.loads(manifest.read_text())["steps"] if manifest.exists() else []
        result.answer = {
            **result.answer["metrics"],
            "store": str(folder / "store"),
            "path": result.answer["path"],
            "steps": {step["name"]: step["seconds"] for step in steps},
        }
        return result

    def command(self, name: str, *arguments: str, env: dict[str, str] | None = None) -> Result:
        """Time any `headframe` command that takes `--json`."""
        return self.process(name, [str(Path(sys.executable).with_name("headframe")), *arguments, "--json"], env=env)

    def process(
        self, name: str, command: Sequence[str], limit: float | None = None, env: dict[str, str] | None = None
    ) -> Result:
        """Time a command whose last line of output is its answer as JSON."""
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            started = time.perf_counter()
            child = subprocess.Popen(
                command, stdout=output, stderr=errors, cwd=ROOT, env=os.environ | (env or {}), start_new_session=True
            )
            with _watched(child.pid, limit) as watch:
                _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            result = Result(name, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, watch.peak_mb)
            if watch.timed_out:
                result.finished = False
                return result
            output.seek(0), errors.seek(0)
            if child.returncode:
                raise RuntimeError(f"{name} failed with {child.returncode}:\n{errors.read()[-4000:]}")
            result.answer = json.loads(output.read().splitlines()[-1])
        result.seconds = result.answer.pop("seconds", result.seconds)
        return result

    def compare(self, title: str, ours: Result, *peers: Result, show: Sequence[str] = ()) -> None:
        """Print each contender's time as a ratio to ours, with the `show` keys of its answer."""
        rows = []
        for result in (ours, *peers):
            bound = "" if result.finished else "> "
            figures = [f"{bound}{result.seconds:.3g}", f"{bound}{result.seconds / ours.seconds:.3g}x"]
            usage = [f"{result.cpu_seconds:.1f}", f"{result.peak_mb:,.0f}"]
            rows.append([result.name, *figures, *usage, *(result.answer.get(key, "") for key in show)])
        self.table(title, ["", "seconds", "ratio", "process CPU s", "peak MB", *show], rows)
        self.records[-1]["results"] = [asdict(result) for result in (ours, *peers)]

    def table(self, title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Print a Markdown table."""
        cells = [[_cell(value) for value in row] for row in rows]
        lines = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells]]
        print(f"\n### {title}\n", *lines, sep="\n", flush=True)
        self.records.append({"title": title, "size": self.size, "header": header, "rows": cells})


def agree(what: str, *answers: Any) -> None:
    if any(answer != answers[0] for answer in answers):
        raise RuntimeError(f"The contenders disagree on {what}: {answers}")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value.is_integer() and value > 1 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


@dataclass
class _Watch:
    peak_mb: float = 0.0
    timed_out: bool = False


@contextmanager
def _watched(pid: int, limit: float | None) -> Iterator[_Watch]:
    """Follow the memory of a process and its children, such as Spark's JVM, and end them at the time limit."""
    import psutil

    watch, done, deadline = _Watch(), threading.Event(), time.monotonic() + (limit or float("inf"))

    def follow() -> None:
        while not done.wait(0.05):
            try:
                family = [process := psutil.Process(pid), *process.children(recursive=True)]
                watch.peak_mb = max(watch.peak_mb, sum(member.memory_info().rss for member in family) / 2**20)
            except psutil.NoSuchProcess:
                continue
            if time.monotonic() > deadline:
                watch.timed_out = True
                os.killpg(pid, signal.SIGKILL)
                return

    thread = threading.Thread(target=follow)
    thread.start()
    try:
        yield watch
    except BaseException:
        os.killpg(pid, signal.SIGKILL)
        raise
    finally:
        done.set()
        thread.join()
