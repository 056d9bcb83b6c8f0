"""What Hadoop costs: against stock mrjob on the same cluster, and for each of Apriori's methods."""

import json
import statistics
from pathlib import Path

from benchmarks import apriori, chi
from benchmarks.cluster import OnHadoop, count_with_headframe, on_hadoop
from benchmarks.harness import Bench, Result, agree
from benchmarks.inputs import quest_file

PLAIN_ROWS = 20_000
TRIES = 3


def trivial(bench: Bench) -> None:
    """A process that counts one line with a mapper and a reducer: the median of three."""
    with on_hadoop(bench) as hadoop:
        ours, spread = (
            _median([bench.call(name, count_with_headframe, hadoop.cluster.store, uber) for _ in range(TRIES)])
            for name, uber in (("Headframe", True), ("Headframe, uber: false", False))
        )
        stock = _median([_count_with_mrjob(hadoop) for _ in range(TRIES)])
    agree("the count", 1, *(result.answer["lines"] for result in (ours, spread, stock)))
    bench.compare("A trivial job", ours, spread, stock)


def rows(bench: Bench) -> None:
    """Rows a second from text on HDFS. Plain mrjob gets fewer rows, and is not charged for starting its jobs."""
    with on_hadoop(bench) as hadoop:
        start = _count_with_mrjob(hadoop).seconds
        races = {"Chi": _race_chi(hadoop, start), "Apriori, up to 3 items": _race_apriori(hadoop, start)}
    table = [
        [name, count, ours, round(count / ours), plain, round(PLAIN_ROWS / plain), count / ours * plain / PLAIN_ROWS]
        for name, (count, ours, plain) in races.items()
    ]
    header = ["", "rows", "seconds", "rows/s", f"plain seconds for {PLAIN_ROWS:,}", "plain rows/s", "ratio"]
    bench.table("Against line-by-line mrjob", header, table)


def methods(bench: Bench) -> None:
    """The Apriori paper's comparison of its three methods: on short baskets, and on a tenth of its own."""
    short, long = bench.scaled(20_000), bench.scaled(apriori.BASKETS // 10)
    inputs = {
        f"{short:,} baskets of 5": quest_file(bench, short, 5),
        f"{long:,} baskets of 20": quest_file(bench, long),
    }
    table = []
    with on_hadoop(bench) as hadoop:
        for title, path in inputs.items():
            found = []
            for method in ("one_phase", "k_phase", "oaa"):
                try:
                    result = hadoop.headframe(method, apriori.itemsets_job(path, method=method))
                except RuntimeError as error:
                    if "counts every subset" not in str(error):
                        raise
                    table.append([title, method, "refused", "", "", ""])
                    continue
                steps = [step for step in result.answer["steps"] if step["name"].startswith(method)]
                jobs = [job for step in steps for job in step["jobs"]]
                found.append(apriori.published_answer(result))
                seconds, shuffled = sum(step["seconds"] for step in steps), sum(job["shuffle_bytes"] for job in jobs)
                table.append([title, method, seconds, len(jobs), shuffled / 1e6, found[-1]["itemsets"]])
            agree("the itemsets", *found)
    bench.table("Apriori's methods", ["", "method", "mining seconds", "jobs", "shuffle MB", "itemsets"], table)


CASES = [trivial, rows, methods]


def _count_with_mrjob(hadoop: OnHadoop) -> Result:
    data = hadoop.upload(hadoop.bench.file("line.txt", lambda path: path.write_text("a")))
    result, pairs = hadoop.stock_mrjob("count.py", data)
    result.answer = dict(pairs)
    return result


def _median(results: list[Result]) -> Result:
    middle = statistics.median_low(result.seconds for result in results)
    return next(result for result in results if result.seconds == middle)


def _race_chi(hadoop: OnHadoop, start: float) -> tuple[int, float, float]:
    import numpy as np
    import pyarrow.parquet as pq

    from examples import poker

    bench, hands = hadoop.bench, np.column_stack(poker.deal(PLAIN_ROWS, best=poker.PAIR).columns)
    sample = bench.file(f"plain-poker-{PLAIN_ROWS}.csv", lambda path: np.savetxt(path, hands, "%d", ","))
    plain, rules = hadoop.stock_mrjob("chi.py", hadoop.upload(sample))
    check = bench.headframe("check", {**chi.poker_job(sample, **chi.PAPER), "source": {"path": sample, "target": -1}})
    published = pq.read_table(f"{check.answer['path']}/model/rules").to_pylist()
    weights = {tuple(rule["label_ids"]): rule["weight"] for rule in published}
    agree(
        "the rules",
        0,
        sum(abs(weights.pop(tuple(labels), 0) - weight) > 1e-9 for labels, weight in rules),
        len(weights),
    )
    ours = hadoop.headframe("chi", chi.poker_job(hadoop.upload(chi.poker_pairs(bench)), **chi.PAPER))
    return bench.scaled(chi.POKER_ROWS), ours.seconds, plain.seconds - start


def _race_apriori(hadoop: OnHadoop, start: float) -> tuple[int, float, float]:
    bench, baskets = hadoop.bench, hadoop.bench.scaled(apriori.BASKETS)
    sample, known = quest_file(bench, PLAIN_ROWS), Path(bench.scratch, "frequent.json")
    data, least = hadoop.upload(sample), apriori.threshold(apriori.SUPPORT, PLAIN_ROWS)
    plain, frequent = 0.0, []
    for length in (1, 2, 3):
        known.write_text(json.dumps([itemset for itemset, _ in frequent]))
        options = f"--length={length}", f"--threshold={least}", f"--frequent={known}"
        result, pairs = hadoop.stock_mrjob("apriori.py", data, *options)
        plain, frequent = plain + result.seconds - start, frequent + pairs
    check = bench.headframe("check", apriori.itemsets_job(sample, max_length=3))
    agree("the itemsets", apriori.published_answer(check), apriori.answer(count for _, count in frequent))
    source = hadoop.upload(quest_file(bench, baskets))
    return baskets, hadoop.headframe("apriori", apriori.itemsets_job(source, max_length=3)).seconds, plain
