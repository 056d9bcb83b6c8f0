"""Apriori against pyfim, rusket, mlxtend and Spark, and the paper's three methods against each other."""

import gc
import gzip
import math
import os
import time
from fractions import Fraction

from benchmarks.harness import PUBLIC_DATA, agree

SUPPORT = 0.002
PUBLIC_SETS = {"retail.dat.gz": 0.0005, "T10I4D100K.dat.gz": 0.001, "chess.dat": 0.6, "mushroom.dat": 0.1}
PYFIM_MINERS = {
    "eclat": ("eclat", {}),
    "eclat, occurrence deliver": ("eclat", {"algo": "o"}),
    "fpgrowth": ("fpgrowth", {}),
    "relim": ("relim", {}),
}


def threshold(support, baskets):
    return math.ceil(Fraction(str(support)) * baskets)


def answer(counts):
    return {"itemsets": len(counts), "sum_of_counts": int(sum(counts))}


def with_pyfim(path, support, miner):
    import fim

    # Millions of small lists would set the collector off again and again.
    gc.disable()
    with open(path, "rb") as file:
        count = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))
        file.seek(0)
        function, options = PYFIM_MINERS[miner]
        found = getattr(fim, function)(map(bytes.split, file), supp=-threshold(support, count), **options)
    return answer([count for _, count in found])


def with_rusket(path, support):
    """Arrow parses the file on all cores, straight into the sparse matrix that rusket mines."""
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    import rusket
    from pyarrow import csv
    from scipy.sparse import csr_matrix

    lines = csv.read_csv(path, csv.ReadOptions(column_names=["line"]), convert_options=csv.ConvertOptions(column_types={"line": pa.string()}))["line"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        lists = pa.concat_arrays(pool.map(lambda chunk: pc.split_pattern(chunk, " ").cast(pa.list_(pa.int32())), lines.chunks))
    items, offsets = lists.values.to_numpy().copy(), lists.offsets.to_numpy().copy()
    found = rusket.fpgrowth(csr_matrix((np.ones(len(items), np.uint8), items, offsets)), support, use_colnames=False)
    return answer((found["support"] * len(lists)).round())
