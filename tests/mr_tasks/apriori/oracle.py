"""Apriori's answers by brute force, and baskets to ask about."""

import json
from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st

from headframe.infra.storage import locate
from headframe.mr_tasks.apriori.mining import index_baskets
from tests.support import published, train

ITEMS = 9
basket_lists = st.lists(st.lists(st.integers(0, ITEMS - 1), unique=True, min_size=1), min_size=1, max_size=150)


def subsets(items, longest=99):
    return (frozenset(part) for k in range(1, min(len(items), longest) + 1) for part in combinations(items, k))


def brute_force(baskets, threshold, longest=99):
    counts = Counter(subset for basket in baskets for subset in subsets(set(basket), longest))
    return {itemset: count for itemset, count in counts.items() if count >= threshold}


def indexed(baskets, items=ITEMS):
    ranks = np.array([item for basket in baskets for item in basket], np.uint32)
    return index_baskets(np.cumsum([0, *map(len, baskets)]), ranks, items)


def itemset_of_each_node(tree):
    itemsets = [frozenset()]
    for parent, item in zip(tree.parent[1:].tolist(), tree.item[1:].tolist(), strict=True):
        itemsets.append(itemsets[parent] | {item})
    return itemsets


def counts_in(tree):
    return dict(zip(itemset_of_each_node(tree)[1:], tree.count[1:].tolist(), strict=True))


def run_apriori(folder, baskets, params, **settings):
    """A whole run on a file, or on lists of items."""
    if isinstance(baskets, list):
        baskets = pa.table({"items": [[str(item) for item in basket] for basket in baskets]})
    return train(folder, "apriori", baskets, params=params, **settings)


def itemsets_of(result):
    rows = published(result, "model/itemsets").to_pylist()
    return {frozenset(row["items"]): row["count"] for row in rows}


def steps(result):
    return {step["name"]: step for step in json.loads((locate(result.path) / "manifest.json").read_bytes())["steps"]}
