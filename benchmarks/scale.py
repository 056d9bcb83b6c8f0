"""Every algorithm on Hadoop, with more data than its tasks have memory."""

import sys
import time
from typing import Any

from benchmarks import apriori
from benchmarks.cluster import OnHadoop, on_hadoop
from benchmarks.harness import Bench, watched
from benchmarks.inputs import poker_file, quest_file

FILE_ROWS = 2_000_000
FILES = 8
"""Of ten columns and a target, that is 1.4 GB of numbers; of baskets, 1.5 GB of text."""
TERABYTE_ROWS = 11_000_000_000
CONTAINERS = {"memory_mb": 1024, "uber": False}
TABLE_JOBS: dict[str, dict[str, Any]] = {
    "chi": {},
    "cpbpnn": {"epochs": 1, "voters": 2},
    "ebat": {"epochs": 1},
    "curve": {},
}


def growth(bench: Bench) -> None:
    """Time, memory and bytes moved, as a source on HDFS and its splits grow eightfold, in containers of 1 GB."""
    rows, table = bench.scaled(FILE_ROWS), []
    with on_hadoop(bench) as hadoop:
        for files in (1, FILES):
            hands = hadoop.upload(
                *(poker_file(bench, FILE_ROWS, seed, pairs=True, kind="parquet") for seed in range(files))
            )
            baskets = hadoop.upload(*[quest_file(bench, rows)] * files)
            jobs = [
                {"algorithm": name, "source": {"path": hands, "target": "hand"}, "params": params}
                for name, params in TABLE_JOBS.items()
            ]
            for job in [*jobs, apriori.itemsets_job(baskets)]:
                table.append([job["algorithm"], rows * files, 4 * files, *_measure(hadoop, job, 4 * files)])
                print(*table[-1], file=sys.stderr, flush=True)
    header = ["", "rows", "splits", "seconds", "jobs", "task MB", "driver MB", "shuffle MB", "results MB"]
    bench.table("Growth on Hadoop", header, sorted(table))


def planning(bench: Bench) -> None:
    """What the driver spends on listing a job's tasks for 1 TB. There are no files behind them."""
    results = [bench.call(which, list_tasks, which) for which in ("file_ranges", "splits")]
    bench.compare("Listing the tasks of 1 TB", *results, show=["tasks", "MB written"])


CASES = [growth, planning]


def _measure(hadoop: OnHadoop, job: dict[str, Any], splits: int) -> list[float]:
    [manager] = (daemon.process() for daemon in hadoop.cluster.daemons() if daemon.name == "nodemanager-1")
    with watched(manager.pid) as containers:
        result = hadoop.headframe(job["algorithm"], {**job, "splits": splits, "hadoop": CONTAINERS})
    jobs = [job for step in result.answer["steps"] for job in step["jobs"] if job["id"]]
    moved = [sum(job[kind] for job in jobs) / 1e6 for kind in ("shuffle_bytes", "result_bytes")]
    return [round(result.seconds), len(jobs), round(containers.python_mb), round(result.python_mb), *moved]


def list_tasks(which: str) -> dict[str, Any]:
    from headframe.core.dataset import Dataset
    from headframe.core.splits import Piece
    from headframe.infra.codec import pack
    from headframe.infra.storage import locate
    from headframe.steps.stage.chunks import MAX_CELLS
    from headframe.steps.stage.split_count import LARGE_SPLIT_VALUES

    folder, rows = locate("/headframe/job/_staged/0123456789abcdef01234567"), MAX_CELLS // 11
    files = [Piece(folder / f"source-{first}.arrow", first, 0, rows) for first in range(0, TERABYTE_ROWS, rows)]
    dataset = Dataset([files], TERABYTE_ROWS * 11 // LARGE_SPLIT_VALUES, True, [], None, {})
    started = time.perf_counter()
    sizes = [len(pack(split)) for split in getattr(dataset, which)]
    return {"seconds": time.perf_counter() - started, "tasks": len(sizes), "MB written": sum(sizes) / 1e6}
