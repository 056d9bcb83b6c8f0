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
from typing import Any, Literal

ROOT = Path(__file__).resolve().parents[1]
PUBLIC_DATA = ROOT.parent / "shared" / "data"
HEADFRAME = str(Path(sys.executable).with_name("headframe"))
SCALES = {"small": 0.01, "usual": 1.0, "large": 10.0}
MEMORY_SHARE = 0.88
"""Of the machine's, at which a contender is stopped."""
MAX_STOLEN = 0.05


@dataclass
class Result:
    name: str
    seconds: float
    """The whole process's, unless the contender timed a part of itself and returned it as `seconds`."""
    cpu_seconds: float
    peak_mb: float
    """Of the process and its children together."""
    python_mb: float
    """Of the largest Python process among them."""
    answer: dict[str, Any] = field(default_factory=dict)
    """What the contender returned: quality figures, and whatever shows that the answers agree."""
    stopped: Literal["", "time", "memory"] = ""
    """The limit that ended it early, if one did."""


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

    def patience(self, ours: Result) -> float | None:
        """At the large size, a peer is stopped once it has lost by two to one."""
        return max(60, 2 * ours.seconds) if self.size == "large" else None

    def file(self, name: str, write: Callable[[Path], object]) -> Path:
        """A generated input, written on first use. Put its size in its name."""
        path = self.data / name
        if not path.exists():
            draft = self.data / f"draft-{name}"
            write(draft)
            draft.rename(path)
        # Into the page cache, or the first contender would wait for the disk on behalf of the others.
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass
        os.sync()
        return path

    def call(
        self, name: str, function: Callable[..., dict[str, Any]], *args: Any, limit: float | None = None
    ) -> Result:
        """Time `function(*args)` in a new process. It is a module's own, does its imports itself and returns a dict."""
        command = [sys.executable, "-m", "benchmarks.contender", function.__module__, function.__name__]
        return self.process(name, [*command, json.dumps(args, default=str)], limit=limit)

    def headframe(self, name: str, job: dict[str, Any], *options: str, cold: bool = False, store: str = "") -> Result:
        """Time a whole `headframe run` into a new store, so that it stages afresh. `cold` also compiles afresh.

        The answer holds the metrics, `store`, `path`, and the manifest's `steps`.
        """
        from headframe.infra.storage import locate

        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / "job.yaml").write_text(json.dumps({"name": "bench", **job}, default=str))
        store = store or str(folder / "store")
        command = ["run", str(folder / "job.yaml"), "--store", store, *options]
        result = self.command(name, *command, env={"NUMBA_CACHE_DIR": str(folder / "numba")} if cold else None)
        path = result.answer["path"]
        steps = json.loads((locate(path) / "manifest.json").read_bytes())["steps"]
        result.answer = {**result.answer["metrics"], "store": store, "path": path, "steps": steps}
        return result

    def command(self, name: str, *arguments: str, env: dict[str, str] | None = None) -> Result:
        """Time any `headframe` command that takes `--json`."""
        return self.process(name, [HEADFRAME, *arguments, "--json"], env=env)

    def process(
        self, name: str, command: Sequence[str], limit: float | None = None, env: dict[str, str] | None = None
    ) -> Result:
        """Time a command whose last line of output, if any, is its answer as JSON."""
        environment = {**os.environ, "SPARK_LOCAL_DIRS": str(self.scratch), **(env or {})}
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            started, stolen = time.perf_counter(), _stolen_seconds()
            child = subprocess.Popen(
                command, stdout=output, stderr=errors, cwd=ROOT, env=environment, start_new_session=True
            )
            try:
                with watched(child.pid, limit) as watch:
                    _, status, usage = os.wait4(child.pid, 0)
            except BaseException:
                os.killpg(child.pid, signal.SIGKILL)
                raise
            child.returncode = os.waitstatus_to_exitcode(status)
            seconds, cpu_seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
            if (share := (_stolen_seconds() - stolen) / seconds) > MAX_STOLEN and name != "warm-up":
                print(f"\nDo not use {name}'s time: the host kept {share:.0%} of the cores from it.", flush=True)
            result = Result(name, seconds, cpu_seconds, watch.peak_mb, watch.python_mb, stopped=watch.stopped)
            if result.stopped:
                return result
            output.seek(0), errors.seek(0)
            if child.returncode:
                raise RuntimeError(f"{name} failed with {child.returncode}:\n{errors.read()[-4000:]}")
            result.answer = json.loads(["{}", *output.read().splitlines()][-1])
        result.seconds = result.answer.pop("seconds", result.seconds)
        return result

    def compare(self, title: str, ours: Result, *peers: Result, show: Sequence[str] = ()) -> None:
        """Print each contender's time as a ratio to ours, with the `show` keys of its answer."""
        rows = []
        for result in (ours, *peers):
            figures = [f"{result.seconds:.3g}", f"{result.seconds / ours.seconds:.3g}x"]
            if result.stopped:
                figures = [f"> {figure}" for figure in figures] if result.stopped == "time" else ["out of memory", ""]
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


def best_of_three(work: Callable[[], Any]) -> tuple[float, Any]:
    """The least seconds, and the result. Slow work gets fewer tries."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 3:
        result, started = None, time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def finished(*results: Result) -> list[Result]:
    return [result for result in results if not result.stopped]


def agree(what: str, *answers: Any) -> None:
    if any(answer != answers[0] for answer in answers):
        raise RuntimeError(f"The contenders disagree on {what}: {answers}")


def spark_session(gigabytes: int = 4) -> Any:
    """On every core of this machine."""
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {"spark.ui.enabled": "false", "spark.driver.memory": f"{gigabytes}g"}
    return SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()


def _stolen_seconds() -> float:
    """Of each core, by the host of a virtual machine."""
    import psutil

    return getattr(psutil.cpu_times(), "steal", 0) / psutil.cpu_count()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value.is_integer() and value > 1 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


@dataclass
class Watch:
    peak_mb: float = 0.0
    python_mb: float = 0.0
    stopped: Literal["", "time", "memory"] = ""


@contextmanager
def watched(pid: int, limit: float | None = None) -> Iterator[Watch]:
    """Follow the memory of a process and its children, such as Spark's JVM, and end them at a limit."""
    import psutil

    watch, done, deadline = Watch(), threading.Event(), time.monotonic() + (limit or float("inf"))
    most_mb = MEMORY_SHARE * psutil.virtual_memory().total / 2**20

    def follow() -> None:
        while not done.wait(0.1):
            try:
                family = [process := psutil.Process(pid), *process.children(recursive=True)]
                sizes = {member: member.memory_info().rss / 2**20 for member in family}
                pythons = [size for member, size in sizes.items() if member.name().startswith(("python", "headframe"))]
                watch.peak_mb = max(watch.peak_mb, sum(sizes.values()))
                watch.python_mb = max([watch.python_mb, *pythons])
            except psutil.NoSuchProcess:
                continue
            if time.monotonic() > deadline or watch.peak_mb > most_mb:
                watch.stopped = "memory" if watch.peak_mb > most_mb else "time"
                os.killpg(pid, signal.SIGKILL)
                return

    thread = threading.Thread(target=follow)
    thread.start()
    try:
        yield watch
    finally:
        done.set()
        thread.join()
