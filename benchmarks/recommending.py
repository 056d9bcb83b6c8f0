"""Apriori's recommendations beside the bestsellers and cosine neighbours, on the same baskets and hidden items."""

import csv
import gzip
import itertools
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

import headframe
from benchmarks.harness import PUBLIC_DATA

# Each with its `min_support`, which is the only parameter that the job sets.
TUNED_ON = {
    "groceries.csv": 0.005,
    "BreadBasket_DMS.csv": 0.005,
    "retail.dat.gz": 0.002,
    "T10I4D100K.dat.gz": 0.002,
    "chess.dat": 0.8,
    "generated invoices": 0.01,
    "long invoices, strong tastes": 0.01,
    "long invoices, weak tastes": 0.01,
}
SET_ASIDE = {"BMS1_itemset_mining.txt": 0.002, "mushroom.dat": 0.3}
HEADER = [
    *("baskets", "min_support", "rules", "tried", "bestsellers", "rules alone", "cosine", "Headframe"),
    *("lead over cosine", "its standard error", "ranking"),
]
LENGTH, TEST_SHARE, VALIDATION_BASKETS = 5, 0.2, 5_000
NEIGHBOURS, SHRINKAGES = (20, 50, 200, None), (0, 20, 200)
"""The peer takes the best of these on a fifth of the training baskets. None keeps every neighbour."""

Baskets = list[list[str]]


def contest(name: str, support: float, scratch: Path) -> list[Any]:
    """A row under `HEADER`."""
    random = np.random.default_rng(2027)
    train, test = _divide(_baskets(name), random)
    rest, hidden = hide_one(test, random)

    learning, validation = _divide(train, random)
    trial, exam = Cosine(learning), hide_one(validation[:VALIDATION_BASKETS], random)
    setting = max(itertools.product(NEIGHBOURS, SHRINKAGES), key=lambda each: trial.hits(*exam, *each).sum())
    peer = Cosine(train)
    cosine, bestsellers = peer.hits(rest, hidden, *setting), peer.hits(rest, hidden, 0, 0)

    alone, _ = _headframe_hits(train, rest, hidden, scratch, min_support=support, ranking="confidence", fill=False)
    ours, model = _headframe_hits(train, rest, hidden, scratch, min_support=support)
    lead = ours.astype(int) - cosine
    figures = [*(hits.mean() for hits in (bestsellers, alone, cosine, ours, lead)), lead.std() / len(lead) ** 0.5]
    shown = (f"{figure:.3f}" for figure in figures)
    return [name, support, len(model.rules), len(hidden), *shown, model.recommender.ranking.method]


class Cosine:
    """An item's score is the sum of its cosines with the basket's items. Sales break ties, which fills short lists."""

    def __init__(self, baskets: Baskets) -> None:
        self.codes = {item: code for code, item in enumerate(sorted(set().union(*baskets)))}
        matrix = self._matrix(baskets)
        self.sales, pairs = matrix.sum(axis=0), (matrix.T @ matrix).tocoo()
        distinct = pairs.row != pairs.col
        self.row, self.column, self.together = pairs.row[distinct], pairs.col[distinct], pairs.data[distinct]

    def hits(self, rest: Baskets, hidden: list[str], neighbours: int | None, shrinkage: float) -> np.ndarray:
        cosines = self.together / (np.sqrt(self.sales[self.row] * self.sales[self.column]) + shrinkage)
        kept = np.arange(len(cosines))
        if neighbours is not None:
            order = np.argsort(self.row - cosines / 2, kind="stable")
            kept = order[kept - np.searchsorted(self.row[order], self.row[order]) < neighbours]
        similar = sparse.csr_array((cosines[kept], (self.row[kept], self.column[kept])), (len(self.codes),) * 2)
        baskets, wanted = self._matrix(rest), np.array([self.codes.get(item, -1) for item in hidden])
        tie_breaks, found = 1e-15 * self.sales.argsort(kind="stable").argsort(), []
        for start in range(0, len(hidden), 250):
            some, items = baskets[start : start + 250], wanted[start : start + 250]
            scores = (some @ similar).toarray() + tie_breaks
            scores[some.nonzero()] = -1
            ahead = np.count_nonzero(scores >= scores[np.arange(len(items)), items, None], axis=1)
            found.append((items >= 0) & (ahead <= LENGTH))
        return np.concatenate(found)

    def _matrix(self, baskets: Baskets) -> sparse.csr_array:
        known = [[self.codes[item] for item in basket if item in self.codes] for basket in baskets]
        offsets, codes = np.cumsum([0, *map(len, known)]), list(itertools.chain(*known))
        return sparse.csr_array((np.ones(len(codes)), codes, offsets), (len(baskets), len(self.codes)))


def invoices(count: int, items: int = 4_000, seed: int = 0) -> Baskets:
    """A long tail of products in ranges of ten. Each line of an invoice now and then brings others of its range."""
    random = np.random.default_rng(seed)
    popularity = (np.arange(items) + 8.0) ** -0.9
    ranges = random.permutation(items).reshape(-1, 10)
    range_of = ranges.ravel().argsort() // 10
    lengths = random.geometric(0.25, count)
    lines = random.choice(items, lengths.sum(), p=popularity / popularity.sum())
    brought = np.where(random.random((len(lines), 10)) < 0.04, ranges[range_of[lines]], lines[:, None])
    bought = np.split(np.column_stack([lines, brought]), lengths.cumsum()[:-1])
    return [[f"P{item}" for item in np.unique(invoice)] for invoice in bought]


def long_invoices(count: int, loyalty: float, items: int = 2_500) -> Baskets:
    """Of up to 400 lines. `loyalty` is the share of lines from the customer's 25 favourites; the rest are by chance."""
    random = np.random.default_rng(5)
    popularity, tastes = random.lognormal(0, 1.5, items), random.integers(items, size=(300, 25))
    lengths = np.minimum(random.lognormal(1.6, 1.1, count) + 1, 400).astype(int)
    by_chance = random.choice(items, lengths.sum(), p=popularity / popularity.sum())
    by_taste = tastes[random.integers(300, size=count).repeat(lengths), random.integers(25, size=len(by_chance))]
    lines = np.where(random.random(len(by_chance)) < loyalty, by_taste, by_chance)
    return [[f"P{item}" for item in np.unique(invoice)] for invoice in np.split(lines, lengths.cumsum()[:-1])]


def _baskets(name: str) -> Baskets:
    if name.startswith("long invoices"):
        return long_invoices(15_000, 0.5 if "strong" in name else 0.25)
    return invoices(20_000) if name == "generated invoices" else _read(name)


def _headframe_hits(
    train: Baskets, rest: Baskets, hidden: list[str], scratch: Path, **params: Any
) -> tuple[np.ndarray, Any]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    pq.write_table(pa.table({"items": train}), folder / "train.parquet")
    job = {"name": "bench", "algorithm": "apriori", "source": {"path": str(folder / "train.parquet")}, "params": params}
    headframe.run(job, store=folder / "store")
    model = headframe.load("bench", store=folder / "store")
    lists = model.predict(pa.table({"items": rest}))["prediction"].to_pylist()
    return np.array([item in found for item, found in zip(hidden, lists, strict=True)]), model.model


def _read(name: str) -> Baskets:
    path = PUBLIC_DATA / "baskets" / name
    lines = (gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()).decode().splitlines()
    if name == "BreadBasket_DMS.csv":
        orders = defaultdict(set)
        for row in csv.DictReader(lines):
            if row["Item"] != "NONE":
                orders[row["Transaction"]].add(row["Item"].strip())
        return [sorted(order) for order in orders.values()]
    separator = None if ".dat" in name else ","
    return [sorted({item.strip() for item in line.split(separator)}) for line in lines if line.strip()]


def _divide(baskets: Baskets, random: np.random.Generator) -> tuple[Baskets, Baskets]:
    shuffled, tested = [baskets[index] for index in random.permutation(len(baskets))], round(TEST_SHARE * len(baskets))
    return shuffled[tested:], shuffled[:tested]


def hide_one(baskets: Baskets, random: np.random.Generator) -> tuple[Baskets, list[str]]:
    """The baskets of two items or more, each without one of them; and those items."""
    shuffled = [random.permutation(basket).tolist() for basket in baskets if len(basket) > 1]
    return [basket[1:] for basket in shuffled], [basket[0] for basket in shuffled]
