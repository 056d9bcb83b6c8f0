"""Apriori against pyfim, rusket, mlxtend, Spark and cosine neighbours."""

import gc
import gzip
import math
import os
import time
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

from benchmarks.harness import PUBLIC_DATA, Bench, Result, agree, best_of_three, finished, spark_session
from benchmarks.inputs import quest_file

BASKETS = 2_500_000
SUPPORT = 0.002
PUBLIC_SETS = {"retail.dat.gz": 0.0005, "T10I4D100K.dat.gz": 0.001, "chess.dat": 0.6, "mushroom.dat": 0.1}
PYFIM_MINERS = ("eclat", "fpgrowth", "relim", "sam", "apriori")
KERNEL_LIMIT = 15
CONFIDENCE = 0.6


def itemsets_job(path: Path | str, support: float = SUPPORT, **params: Any) -> dict[str, Any]:
    params = {"min_support": support, "max_consequent": 0, **params}
    return {"algorithm": "apriori", "source": {"path": path}, "params": params}


def published_answer(result: Result) -> dict[str, int]:
    from headframe.infra.parquet import read_table
    from headframe.infra.storage import locate

    return answer(read_table(locate(result.answer["path"]) / "model/itemsets")["count"].to_pylist())


def whole(bench: Bench) -> None:
    """Whole processes at the paper's size, from a text file to the frequent itemsets."""
    baskets = bench.scaled(BASKETS)
    path = quest_file(bench, baskets)
    bench.headframe("warm-up", itemsets_job(quest_file(bench, 25_000)))
    ours = bench.headframe("headframe run", itemsets_job(path))
    ours.answer |= published_answer(ours)
    limit = bench.patience(ours)
    peers = [
        bench.call("pyfim eclat", read_with_pyfim, path, limit=limit),
        bench.call("rusket fpgrowth", read_with_rusket, path, limit=limit),
        bench.call("Spark FPGrowth", read_with_spark, path, limit=limit or max(60, 12 * ours.seconds)),
    ]
    _agree(ours, *peers)
    bench.compare(f"{baskets:,} baskets at support {SUPPORT}", ours, *peers, show=["itemsets"])


def mining(bench: Bench) -> None:
    """Mining alone, of baskets in memory, on one core: the best of three tries."""
    for file, support in PUBLIC_SETS.items():
        arguments = PUBLIC_DATA / "baskets" / file, support
        ours = bench.call("Headframe", mine_with_headframe, *arguments)
        pyfim = [
            bench.call(f"pyfim {miner}", mine_with_pyfim, *arguments, miner, limit=KERNEL_LIMIT)
            for miner in PYFIM_MINERS
        ]
        others = [
            bench.call(f"{library} fpgrowth", mine_frame, *arguments, library, limit=KERNEL_LIMIT)
            for library in ("rusket", "mlxtend")
        ]
        _agree(ours, *pyfim, *others)
        best = min(pyfim, key=lambda result: result.seconds)
        bench.compare(f"Mining {file} at {support}", ours, best, *others, show=["itemsets"])


def score(bench: Bench) -> None:
    """Recommending from the same rules to baskets in memory. Spark lists every consequent; we rank the best five."""
    training, baskets = quest_file(bench, 25_000), bench.scaled(100_000)
    job = itemsets_job(training, 0.004, min_confidence=CONFIDENCE, max_consequent=1)
    by_rules = job | {"params": job["params"] | {"ranking": "confidence", "fill": False}}
    store, path = bench.headframe("training", by_rules).answer["store"], quest_file(bench, baskets)
    ours = bench.call("Headframe", recommend_with_headframe, path, store)
    peer = bench.call("Spark FPGrowthModel.transform", recommend_with_spark, training, path, 0.004, limit=120)
    agree(
        "rules and baskets advised", *((each.answer["rules"], each.answer["advised"]) for each in finished(ours, peer))
    )
    voting_store = bench.headframe("training", job).answer["store"]
    voting = bench.call("Headframe, default ranking", recommend_with_headframe, path, voting_store)
    bench.compare(f"Recommending to {baskets:,} baskets", ours, voting, peer, show=["rules", "advised"])


def hit_rate(bench: Bench) -> None:
    """Finding an item hidden from each test basket, beside the bestsellers and item-to-item cosine neighbours."""
    from benchmarks import recommending

    for title, supports in [("used in tuning", recommending.TUNED_ON), ("set aside", recommending.SET_ASIDE)]:
        rows = [recommending.contest(name, support, bench.scratch) for name, support in supports.items()]
        bench.table(f"Hit rate of five recommendations, on baskets {title}", recommending.HEADER, rows)


CASES = [whole, mining, score, hit_rate]


def answer(counts: Iterable[float]) -> dict[str, int]:
    rounded = [round(count) for count in counts]
    return {"itemsets": len(rounded), "sum of counts": sum(rounded)}


def threshold(support: float, baskets: int) -> int:
    return math.ceil(Fraction(str(support)) * baskets)


def _agree(*results: Result) -> None:
    found = [(each.answer["itemsets"], each.answer["sum of counts"]) for each in finished(*results)]
    agree("the itemsets and their counts", *found)


def _item_lists(path: str) -> Any:
    """Arrow parses the file on all cores."""
    from concurrent.futures import ThreadPoolExecutor

    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    def split(lines: pa.Array) -> pa.Array:
        return pc.split_pattern(pc.ascii_rtrim_whitespace(lines), " ").cast(pa.list_(pa.int32()))

    as_text = csv.ConvertOptions(column_types={"line": pa.string()})
    lines = csv.read_csv(path, csv.ReadOptions(column_names=["line"]), convert_options=as_text)["line"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return pa.concat_arrays(pool.map(split, lines.chunks))


def _sparse_matrix(lists: Any) -> Any:
    import numpy as np
    from scipy.sparse import csr_matrix

    items, offsets = lists.values.to_numpy().copy(), lists.offsets.to_numpy().copy()
    return csr_matrix((np.ones(len(items), np.uint8), items, offsets))


def read_with_pyfim(path: str) -> dict[str, Any]:
    """Eclat is its quickest miner of these baskets."""
    import fim

    # Millions of small lists would set the collector off again and again.
    gc.disable()
    names: dict[bytes, bytes] = {}
    with Path(path).open("rb") as file:
        count = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))
        file.seek(0)
        # A stream is pyfim's quickest and leanest input, but it crashes unless the items outlive it.
        baskets = (list(map(names.setdefault, items, items)) for items in map(bytes.split, file))
        found = fim.eclat(baskets, supp=-threshold(SUPPORT, count))
    return answer(count for _, count in found)


def read_with_rusket(path: str) -> dict[str, Any]:
    import rusket

    lists = _item_lists(path)
    return answer(rusket.fpgrowth(_sparse_matrix(lists), SUPPORT, use_colnames=False)["support"] * len(lists))


def _spark_baskets(path: str) -> Any:
    return spark_session(gigabytes=12).read.text(path).selectExpr("cast(split(value, ' ') as array<int>) as items")


def read_with_spark(path: str) -> dict[str, Any]:
    from pyspark.ml.fpm import FPGrowth

    baskets = _spark_baskets(path).cache()
    model = FPGrowth(minSupport=SUPPORT).fit(baskets)
    return answer(row.freq for row in model.freqItemsets.select("freq").collect())


def mine_with_headframe(path: str, support: float) -> dict[str, Any]:
    """Timed from item numbers: ranking the items, indexing, mining, and listing every itemset's items."""
    import numpy as np

    from headframe.mr_tasks.apriori.mining import index_baskets, mine
    from headframe.mr_tasks.apriori.params import LONGEST

    lists = _item_lists(path)
    items, offsets = lists.values.to_numpy(), lists.offsets.to_numpy().astype(np.int64)
    least = threshold(support, len(lists))

    def mine_all() -> Any:
        counts = np.bincount(items)
        ranks = np.argsort(np.argsort(-counts, kind="stable")).astype(np.uint32)
        tree = mine(index_baskets(offsets, ranks[items], np.count_nonzero(counts >= least)), least, LONGEST, 2_000_000)
        for length in range(1, tree.length.max() + 1):
            tree.members(length)
        return tree

    mine_all()
    seconds, tree = best_of_three(mine_all)
    return {"seconds": seconds, **answer(tree.count[1:].tolist())}


def mine_with_pyfim(path: str, support: float, miner: str) -> dict[str, Any]:
    import fim

    gc.disable()
    with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
        baskets = [list(map(int, line.split())) for line in file]
    # pyfim leaves out an item that is in every basket, which an empty basket prevents.
    least, baskets = threshold(support, len(baskets)), [*baskets, []]
    seconds, found = best_of_three(lambda: getattr(fim, miner)(baskets, supp=-least))
    return {"seconds": seconds, **answer(count for _, count in found)}


def mine_frame(path: str, support: float, library: str) -> dict[str, Any]:
    os.environ["RAYON_NUM_THREADS"] = "1"
    import pandas as pd
    import rusket
    from mlxtend import frequent_patterns

    lists = _item_lists(path)
    matrix = _sparse_matrix(lists)
    # Half a basket below the threshold, so that rounding cannot move it.
    share = (threshold(support, len(lists)) - 0.5) / len(lists)
    if library == "rusket":
        seconds, found = best_of_three(lambda: rusket.fpgrowth(matrix, share, use_colnames=False))
    else:
        frame = pd.DataFrame(matrix.astype(bool).toarray())
        seconds, found = best_of_three(lambda: frequent_patterns.fpgrowth(frame, share))
    return {"seconds": seconds, **answer(found["support"] * len(lists))}


def recommend_with_headframe(path: str, store: str) -> dict[str, Any]:
    import pyarrow as pa
    import pyarrow.compute as pc

    import headframe

    baskets = pa.table({"items": _item_lists(path).cast(pa.list_(pa.string()))})
    model = headframe.load("bench", store=store)
    model.predict(baskets.slice(0, 100))
    started = time.perf_counter()
    advised = pc.greater(pc.list_value_length(model.predict(baskets)["prediction"]), 0).combine_chunks().true_count
    return {"seconds": time.perf_counter() - started, "rules": len(model.model.rules), "advised": advised}


def recommend_with_spark(training: str, path: str, support: float) -> dict[str, Any]:
    from pyspark.ml.fpm import FPGrowth

    known = _spark_baskets(training).cache()
    model = FPGrowth(minSupport=support, minConfidence=CONFIDENCE).fit(known)
    baskets, rules = _spark_baskets(path).repartition(os.cpu_count()).cache(), model.associationRules.cache().count()
    baskets.count()
    model.transform(baskets.limit(100)).collect()
    started = time.perf_counter()
    advised = model.transform(baskets).where("size(prediction) > 0").count()
    return {"seconds": time.perf_counter() - started, "rules": rules, "advised": advised}
