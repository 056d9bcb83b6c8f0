"""Write the data of the example jobs into examples/data: `python -m examples.generate [FOLDER]`."""

import sys
from collections.abc import Callable
from pathlib import Path

from pyarrow.csv import write_csv

from examples import churn, poker, pumps
from examples.quest import write_quest

FILES: dict[str, Callable[[Path], object]] = {
    "churn.csv": lambda path: write_csv(churn.customers(30_000), path),
    "poker.csv": lambda path: write_csv(poker.deal(200_000, best=poker.PAIR), path),
    "hands.csv": lambda path: write_csv(poker.deal(200_000), path),
    "baskets.dat": lambda path: write_quest(path, 50_000),
    "pumps.csv": lambda path: write_csv(pumps.readings(50_000), path),
}


def generate(folder: Path = Path(__file__).parent / "data") -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, write in FILES.items():
        write(folder / name)


if __name__ == "__main__":
    generate(*map(Path, sys.argv[1:]))
