"""A store with a small job of each algorithm, from generated data.

`python -m tests.registry.small_store format-N` zips one into stores/, under that name. Later releases must open it.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import headframe
from examples import pumps

KEPT = Path(__file__).with_name("stores")
SQL = {"where": "rpm > 800", "derive": {"load": "density * rpm ^ 3", "initial": "left(make, 1)"}, "ignore": "make"}


def jobs(folder):
    readings = pumps.readings(200)
    load = [["heavy" if kilowatts > 8 else "light" for kilowatts in readings["kilowatts"].to_pylist()]]
    pq.write_table(readings, folder / "pumps.parquet")
    pq.write_table(readings.drop_columns("kilowatts").append_column("load", load), folder / "loads.parquet")
    pq.write_table(readings.select(["rpm", "density"]).append_column("wear", _wear(readings)), folder / "wear.parquet")
    baskets = ["tea,milk", "tea,milk,jam", "bread,jam", "bread,jam,tea", "milk"] * 20
    (folder / "baskets.csv").write_text("\n".join(baskets))
    lines = [f"{number},{item},{item.title()}" for number, basket in enumerate(baskets) for item in basket.split(",")]
    (folder / "lines.csv").write_text("\n".join(["order,item,name", *lines]))

    def job(name, algorithm, file, target=None, source=None, **params):
        source = {"path": str(folder / file), "target": target, **(source or {})}
        return {"name": name, "algorithm": algorithm, "source": source, "params": params}

    return [
        job("chi", "chi", "loads.parquet", "load"),
        job("wear", "chi", "wear.parquet", "wear", reasoning="additive", labels=2),
        job("cpbpnn", "cpbpnn", "loads.parquet", "load"),
        job("ebat", "ebat", "loads.parquet", "load"),
        job("threshold", "chi", "loads.parquet", "load", positive="heavy", threshold=0.02)
        | {"evaluate": {"refit": True, "segments": ["make"]}},
        job("weighted", "ebat", "loads.parquet", "load", class_weight={"light": 500}),
        job("apriori", "apriori", "baskets.csv", min_support=0.2),
        job("labelled", "apriori", "lines.csv", None, {"basket": 0, "item": 1, "item_label": 2}, min_support=0.2),
        job("derived", "curve", "pumps.parquet", "kilowatts", SQL),
        # A former champion, the champion, and a refused version.
        *(
            job("pumps", "curve", "pumps.parquet", "kilowatts", family=name)
            for name in ("linear", "power", "reciprocal")
        ),
    ]


def _wear(readings):
    """High at either end of the speeds, which calls for folded labels."""
    rpm = readings["rpm"].to_numpy()
    return [np.where(abs(rpm - np.median(rpm)) > rpm.std(), "high", "low")]


def write_store(folder):
    for job in jobs(folder):
        headframe.run(job, store=folder / "headframe-store")
    return folder / "headframe-store"


def rows_to_score(name):
    if name in ("apriori", "labelled"):
        return pa.table({"items": [["tea"], ["bread"], ["salt"]]})
    return pa.table({"rpm": [700.0, 1900.0, 2900.0], "density": [0.9, None, 1.2], "make": ["arden", "brook", "new"]})


def keep_store(folder, release):
    """With the champions' predictions beside it, and the temporary folder's name written out of it."""
    kept = Path(folder, "kept")
    shutil.copytree(write_store(Path(folder)), kept / "store", ignore=shutil.ignore_patterns("_*"))
    for file in [*kept.rglob("*.json"), *kept.rglob("*.html")]:
        file.write_text(file.read_text().replace(folder, "/data"))
    for home in (kept / "store").iterdir():
        [pointer] = pq.read_table(home / "champion.parquet").to_pylist()
        pointer["path"] = pointer["path"].replace(folder, "/data")
        pq.write_table(pa.Table.from_pylist([pointer]), home / "champion.parquet")
        scores = headframe.load(home.name, store=home.parent).predict(rows_to_score(home.name))
        pq.write_table(scores, kept / f"{home.name}-scores.parquet")
    shutil.make_archive(KEPT / release, "zip", kept)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        keep_store(scratch, sys.argv[1])
