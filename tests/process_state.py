"""Everything that is shared by a whole Python process, for tests that it is left alone."""

import csv
import decimal
import gc
import locale
import logging
import multiprocessing
import os
import random
import signal
import socket
import sys
import warnings
from pathlib import Path

import numba
import numpy as np
import pyarrow as pa
import threadpoolctl


def snapshot():
    loggers = {name: logging.getLogger(name) for name in ("", "headframe", "hdfs", "mrjob", "py.warnings")}
    return {
        **{f"module {name}": id(module) for name, module in sys.modules.items()},
        **{f"threads of {pool['filepath']}": pool["num_threads"] for pool in threadpoolctl.threadpool_info()},
        "blocked modules": [name for name, module in sys.modules.items() if module is None],
        "stubs": [name for name, module in sys.modules.items() if type(module).__module__.startswith("headframe")],
        "environment": dict(os.environ),
        "paths": (Path.cwd(), list(sys.path)),
        "logging": {name: (log.level, list(log.handlers), log.propagate) for name, log in loggers.items()},
        "warnings": (list(warnings.filters), warnings.showwarning),
        "start method": multiprocessing.get_start_method(allow_none=True),
        "main": "__file__" in vars(sys.modules["__main__"]),
        "csv": csv.field_size_limit(),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "threads": (pa.cpu_count(), pa.io_thread_count(), numba.config.NUMBA_NUM_THREADS),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "numbers": (np.geterr(), decimal.getcontext().prec, locale.setlocale(locale.LC_ALL)),
        "random": (hash(random.getstate()), np.random.get_state()[1].tobytes()),
        "hooks": (sys.stdout, sys.stderr, sys.excepthook, sys.getrecursionlimit(), socket.getdefaulttimeout()),
    }


def changes(before):
    """Loading another module, or another BLAS, is no change."""
    after = snapshot()
    return {name: (value, after.get(name)) for name, value in before.items() if after.get(name) != value}
