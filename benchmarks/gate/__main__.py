"""Replay chosen histories, as when working on the gate. Tune on `tuning`, and leave `final` for reporting."""

import argparse
import json
import logging
import tempfile
from pathlib import Path

from benchmarks.gate import examine
from benchmarks.gate.histories import SETS
from benchmarks.harness import Bench


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gate", description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("numbers", nargs="*", type=int, metavar="N", help="any from 0 up; default: the set's usual")
    parser.add_argument("--days", action="store_true", help="print every verdict, not only the wrong ones")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every run and table here")
    options = parser.parse_args()
    logging.getLogger("headframe").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench("usual", Path(scratch), Path(scratch))
        chosen = SETS[options.set]
        examine(bench, options.set, options.numbers or chosen.numbers(len(chosen.jobs)), options.days)
    if options.json:
        options.json.write_text(json.dumps(bench.records, indent=1))


if __name__ == "__main__":
    main()
