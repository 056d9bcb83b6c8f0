"""The data that benchmarks share: generated files, and public tables."""

from pathlib import Path
from typing import Any

from benchmarks.harness import PUBLIC_DATA, Bench

# File, and the keys of `source` beside its path.
TABLES: dict[str, tuple[str, dict[str, Any]]] = {
    "iris": ("iris.data", {"target": -1}),
    "wine": ("wine.data", {"target": 0}),
    "breast cancer": ("breast-cancer.arff", {"target": -1}),
    "hepatitis": ("hepatitis.data", {"target": 0}),
    "Pima": ("diabetes.arff", {"target": -1}),
    "letter": ("letter-recognition.data", {"target": 0}),
    "magic": ("magic.dat.gz", {"target": -1}),
    "pendigits": ("pendigits.arff", {"target": -1}),
    "adult": ("adult-train.csv.gz", {"target": -1}),
    "covertype": ("covertype-kaggle-train.csv.gz", {"target": -1, "ignore": ["Id"]}),
    "shuttle": ("shuttle.tsv.gz", {"target": -1}),
    "poker, 25,010": ("poker-hand-training-true.data", {"target": -1}),
    "delta elevators": ("delta.elevators.arff", {"target": "Se"}),
    "Covtype 2 v 1": ("covertype-scaled-sample.csv.gz", {"target": -1}),
    "Census": ("census_income_1994_1995_train.csv.gz", {"target": -1, "ignore": [24]}),
    "Fars": ("fars.dat.gz", {"target": -1}),
    "KDD Cup": ("kddcup.data_10_percent.gz", {"target": -1}),
}


def public_source(bench: Bench, table: str) -> dict[str, Any]:
    if table != "Cleveland":
        file, keys = TABLES[table]
        return {"path": PUBLIC_DATA / "classification" / file, **keys}

    def write(path: Path) -> None:
        """Disease or not, where the file has four grades of it."""
        lines = (PUBLIC_DATA / "classification" / "processed.cleveland.data").read_text().split()
        path.write_text("".join(f"{line[:-1]}{int(line[-1] != '0')}\n" for line in lines))

    return {"path": bench.file("cleveland-two-classes.csv", write), "target": -1}


def poker_file(bench: Bench, usual_rows: int, seed: int = 0, pairs: bool = False, kind: str = "csv") -> Path:
    """With `pairs`, the two-class task: nothing against one pair."""
    import pyarrow.csv
    import pyarrow.parquet

    from examples import poker

    rows, best = bench.scaled(usual_rows), poker.PAIR if pairs else poker.ROYAL_FLUSH
    write = pyarrow.csv.write_csv if kind == "csv" else pyarrow.parquet.write_table
    return bench.file(f"poker-{rows}-{seed}-{best}.{kind}", lambda path: write(poker.deal(rows, seed, best), path))


def quest_file(bench: Bench, baskets: int, length: int = 20) -> Path:
    """The Apriori paper's shape: 20 items a basket on average, of 8,000."""
    from examples.quest import write_quest

    return bench.file(f"quest-{baskets}-{length}.dat", lambda path: write_quest(path, baskets, length, 8000))


def repeated(bench: Bench, file: Path, times: int) -> Path:
    """A folder that holds the file so many times, as links: tens of gigabytes of input that take no more disk."""
    if times == 1:
        return file
    folder = bench.scratch / f"{times}-of-{file.stem}"
    folder.mkdir()
    for number in range(times):
        (folder / f"{number}{file.suffix}").hardlink_to(file)
    return folder
