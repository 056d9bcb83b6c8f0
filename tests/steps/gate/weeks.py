"""Days of data for each algorithm, sound or spoilt, and a job that runs on them with default settings."""

import itertools
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import headframe
from tests.registry.drivers import registry_in

ROWS = 4000
CLASSIFIERS = ["chi", "cpbpnn", "ebat"]


def table(algorithm, seed, rows=ROWS, turned=False):
    """The rare class is 6% of the rows. `turned` is another behaviour, as easy to learn."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows))
    signal = 1.7 * (c if turned else a) - b
    if algorithm == "curve":
        y = 10 + signal + rng.normal(size=rows)
    else:
        y = np.where(signal + rng.logistic(size=rows) > 4.1, "yes", "no")
    return pa.table({"a": a, "b": b, "c": c, "region": rng.choice(["north", "south", "east"], rows), "y": y})


def baskets(seed, rows=ROWS, turned=False, code="i", paired=0.8):
    """Each has two items at random, and most often the partner of the first."""
    rng = np.random.default_rng(seed)
    first, second, other = rng.integers(40, size=(3, rows))
    partner = np.where(rng.random(rows) < paired, (first + (7 if turned else 1)) % 40, other)
    items = np.column_stack([first, 40 + partner, 80 + second])
    return pa.table({"items": [[f"{code}{item}" for item in basket] for basket in items.tolist()]})


def day(algorithm, seed, **how):
    return baskets(seed, **how) if algorithm == "apriori" else table(algorithm, seed, **how)


def changed(rows, **columns):
    return pa.table({name: rows[name] for name in rows.column_names} | columns)


def shuffled(rows, seed=0, where=True):
    y = rows["y"].to_numpy()
    return changed(rows, y=np.where(where, np.random.default_rng(seed).permutation(y), y))


def fewer_positives(rows, seed=0):
    lost = (rows["y"].to_numpy() == "yes") & (np.random.default_rng(seed).random(len(rows)) < 0.7)
    return rows.filter(~lost)


def leaking(rows, seed=0):
    y = rows["y"].to_numpy()
    truth = y if y.dtype == float else y == "yes"
    return changed(rows, refund=3 * truth + np.random.default_rng(seed).normal(0, 0.1, len(rows)))


class Job:
    def __init__(self, algorithm, folder):
        self.algorithm, self.folder, self.store = algorithm, folder, folder / "store"
        self.registry, self._seeds = registry_in(self.store), itertools.count(1)

    def copy(self, folder):
        shutil.copytree(self.store, folder / "store")
        return Job(self.algorithm, folder)

    def day(self, **how):
        """Rows that no run has met."""
        return day(self.algorithm, next(self._seeds), **how)

    def settings(self):
        source = {"path": str(self.folder / "data.parquet")}
        if self.algorithm == "apriori":
            return {"name": "job", "algorithm": "apriori", "source": source, "params": {"min_support": 0.005}}
        return {"name": "job", "algorithm": self.algorithm, "source": source | {"target": "y"}}

    def run(self, rows=None, overrides=None, **options):
        pq.write_table(self.day() if rows is None else rows, self.folder / "data.parquet")
        return headframe.run(self.settings(), store=self.store, overrides=overrides, **options)

    def outcomes(self, days, overrides=None, **options):
        """What became of each day's run, as the `runs` table has it."""
        found = []
        for rows in days:
            try:
                self.run(rows, overrides, **options)
            except headframe.HeadframeError as error:
                assert "nothing was trained" in str(error)
            found.append(next(self.registry.runs.newest_first()).outcome)
        return found

    def verdict(self, result):
        return self.registry.resolve(result.version).manifest["verdict"]
