"""What Hadoop costs: against stock mrjob on the same cluster, for whole runs, and for each of Apriori's methods."""

import statistics

from benchmarks import apriori, business
from benchmarks.cluster import OnHadoop, count_with_headframe, on_hadoop
from benchmarks.harness import Bench, Result, agree
from benchmarks.inputs import quest_file
from benchmarks.tables import customers_file

TRIES = 3
WARM_UP_ROWS = 20_000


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


def whole(bench: Bench) -> None:
    """A default run of each algorithm, staging included, on a million rows of text on HDFS."""
    rows, table = bench.scaled(1_000_000), []
    with on_hadoop(bench) as hadoop:
        for count in (WARM_UP_ROWS, rows):
            customers = hadoop.upload(customers_file(bench, count))
            jobs = [business.job(algorithm, customers) for algorithm in business.CLASSIFIERS]
            jobs.append(business.job("curve", customers, "monthly_spend"))
            jobs.append(apriori.itemsets_job(hadoop.upload(quest_file(bench, count))))
            # The first of each ships the libraries, and compiles its kernels on the node.
            results = [hadoop.headframe(job["algorithm"], job) for job in jobs]
    for result in results:
        started = [job["name"] for step in result.answer["steps"] for job in step["jobs"] if job["id"]]
        table.append([result.name, result.seconds, ", ".join(started), round(result.python_mb)])
    bench.table(f"{rows:,} rows on Hadoop", ["", "seconds", "Streaming jobs", "driver MB"], table)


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


CASES = [trivial, whole, methods]


def _count_with_mrjob(hadoop: OnHadoop) -> Result:
    data = hadoop.upload(hadoop.bench.file("line.txt", lambda path: path.write_text("a")))
    result, pairs = hadoop.stock_mrjob("count.py", data)
    result.answer = dict(pairs)
    return result


def _median(results: list[Result]) -> Result:
    middle = statistics.median_low(result.seconds for result in results)
    return next(result for result in results if result.seconds == middle)
