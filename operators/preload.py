"""Imported once before Airflow forks its workers, so that no task spends its first seconds on imports.

Name it in `[scheduler] mp_forkserver_preload`, with `mp_start_method = forkserver`, as `headframe up` does.
"""

import importlib

import numba

from headframe.mr_tasks import ALGORITHMS, find_algorithm
from headframe.steps.validate import gx

_MODULES = (
    "airflow.executors.local_executor",
    "airflow.sdk.execution_time.task_runner",
    "headframe.dags",
    "headframe.infra.hadoop.engine",
    "headframe.operators.hook",
    "headframe.operators.stepping",
    "headframe.pipeline",
    "headframe.steps.publish",
    "headframe.steps.score",
)

for module in _MODULES:
    importlib.import_module(module)
for algorithm in map(find_algorithm, ALGORITHMS):
    algorithm.load()
gx.load()
# numba sets itself up on its first call, even to a cached kernel.
numba.njit(lambda: 0)()
