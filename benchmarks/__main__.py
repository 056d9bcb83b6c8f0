"""Run benchmarks: every case, a module's, or one."""

import argparse
import importlib
import json
import logging
import os
import pkgutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import benchmarks
from benchmarks.harness import ROOT, SCALES, Bench


def all_cases() -> dict[str, Callable[[Bench], None]]:
    names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name != "__main__"]
    return {
        f"{name}.{case.__name__}": case
        for name in names
        for case in getattr(importlib.import_module(f"benchmarks.{name}"), "CASES", ())
    }


def main() -> None:
    cases = all_cases()
    listing = "\n".join(f"  {name:<28}{(case.__doc__ or '').splitlines()[0]}" for name, case in cases.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks", epilog=f"cases:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a module such as chi, or a case; default: all")
    parser.add_argument("--size", nargs="+", choices=SCALES, default=["usual"], help="1/100, 1 or 10 times the usual")
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "benchmarks", help="for inputs and results")
    options = parser.parse_args()
    if unknown := set(options.names) - {*cases, *(name.partition(".")[0] for name in cases)}:
        parser.error(f"no such benchmark: {', '.join(unknown)}")

    # Some machines pin OpenBLAS to an old kernel, or keep no bytecode, which would slow the contenders.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    logging.getLogger("headframe").setLevel(logging.ERROR)
    (options.folder / "data").mkdir(parents=True, exist_ok=True)
    for size in options.size:
        for name, case in cases.items():
            if not options.names or {name, name.partition(".")[0]} & set(options.names):
                print(f"\n## {name} ({size})", flush=True)
                with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
                    bench = Bench(size, options.folder / "data", Path(scratch))
                    case(bench)
                (options.folder / f"{name}-{size}.json").write_text(json.dumps(bench.records, indent=1))


if __name__ == "__main__":
    main()
