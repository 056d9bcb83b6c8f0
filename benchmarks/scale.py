"""Every algorithm on Hadoop, with more data than its tasks have memory."""

import sys
from pathlib import Path
from typing import Any

from benchmarks import apriori
from benchmarks.cluster import OnHadoop, on_hadoop
from benchmarks.harness import Bench, watched

FILE_ROWS = 2_000_000
FILES = 8
"""Of ten columns and a target, that is 1.4 GB of numbers; of baskets, 1.5 GB of text."""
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
            hands = hadoop.upload(*(_poker_file(bench, rows, seed) for seed in range(files)))
            baskets = hadoop.upload(*[apriori.quest_file(bench, rows)] * files)
            jobs = [
                {"algorithm": name, "source": {"path": hands, "target": "hand"}, "params": params}
                for name, params in TABLE_JOBS.items()
            ]
            for job in [*jobs, apriori.itemsets_job(baskets)]:
                table.append([job["algorithm"], rows * files, 4 * files, *_measure(hadoop, job, 4 * files)])
                print(*table[-1], file=sys.stderr, flush=True)
    header = ["", "rows", "splits", "seconds", "jobs", "task MB", "driver MB", "shuffle MB", "results MB"]
    bench.table("Growth on Hadoop", header, sorted(table))


CASES = [growth]


def _measure(hadoop: OnHadoop, job: dict[str, Any], splits: int) -> list[float]:
    [manager] = (daemon.process() for daemon in hadoop.cluster.daemons() if daemon.name == "nodemanager-1")
    with watched(manager.pid) as containers:
        result = hadoop.headframe(job["algorithm"], {**job, "splits": splits, "hadoop": CONTAINERS})
    jobs = [job for step in result.answer["steps"] for job in step["jobs"] if job["id"]]
    moved = [sum(job[kind] for job in jobs) / 1e6 for kind in ("shuffle_bytes", "result_bytes")]
    return [round(result.seconds), len(jobs), round(containers.python_mb), round(result.python_mb), *moved]


def _poker_file(bench: Bench, rows: int, seed: int) -> Path:
    import pyarrow.parquet as pq

    from examples import poker

    hands = f"poker-pairs-{rows}-{seed}.parquet"
    return bench.file(hands, lambda path: pq.write_table(poker.deal(rows, seed, best=poker.PAIR), path))
