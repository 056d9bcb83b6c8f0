"""The `headframe` command. Each module adds its commands, and imports the heavy work only when one runs."""

import argparse
import atexit
import ctypes
import gc
import logging
import signal
import sys
from collections.abc import Sequence

from headframe.cli import airflow, cluster, compare, export, init, registry, score, train
from headframe.infra.imports import own_process
from headframe.schemas.errors import HeadframeError

INTERRUPTED = 130
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="headframe", description="Keeps data-mining models fresh on Hadoop.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (train, compare, score, export, init, registry, airflow, cluster):
        module.add_commands(commands)
    options = parser.parse_args(arguments)

    if arguments is None:  # Run as a command, not called by another program.
        own_process.set()
        # Importing our libraries makes a million lasting objects, which the collector would walk again and again.
        gc.set_threshold(200_000, 20, 100)
        atexit.register(gc.freeze)
        _reuse_freed_memory()
    log, progress = logging.getLogger("headframe"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(progress)
    # So that `kill` cleans up as Ctrl-C does.
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return options.handle(options) or 0
    except (HeadframeError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        log.removeHandler(progress)


def _reuse_freed_memory() -> None:
    """glibc gives each batch's arrays back to the system, and the next batch then waits for fresh pages."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_TRIM_THRESHOLD, 64 << 20)
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
