"""`headframe up --once`: run each training DAG in this process, with no scheduler or web server.

Standard output is Airflow's log. Progress for the user goes to standard error.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from airflow.cli.cli_parser import get_parser
from airflow.models import DagBag
from airflow.utils.db import initdb

from headframe.dags.folder import BROKEN
from headframe.operators.target import TRAINING

Say = Callable[[str], None]


def main() -> int:
    say = partial(print, end="", file=os.fdopen(os.dup(2), "w"), flush=True)
    os.dup2(1, 2)  # Airflow 3.1 logs to standard error.
    initdb()
    command = get_parser().parse_args(["dags", "reserialize"])
    command.func(command)
    bag = DagBag()
    faults = [*bag.import_errors.values(), *(dag.dag_display_name for dag in bag.dags.values() if BROKEN in dag.tags)]
    for fault in faults:
        say(f"error: {fault}\n")
    succeeded = [_run(dag, say) for dag in bag.dags.values() if TRAINING in dag.tags]
    return 0 if all(succeeded) and not faults else 1


def _run(dag: Any, say: Say) -> bool:
    def on_success(context: Any) -> None:
        if (task_id := context["ti"].task_id) == "finish":
            result = context["ti"].xcom_pull(task_id)
            say(f"\n  {'promoted' if result['promoted'] else 'not promoted'}: {result['path']}/report.html\n")
        else:
            say(f" {task_id}")

    def on_failure(context: Any) -> None:
        ti = context["ti"]
        say(f"\n  error in {ti.task_id}: {context.get('exception') or 'see the log'}\n")

    say(f"{dag.dag_id}:")
    for task in dag.tasks:
        if not task.is_teardown:
            task.on_success_callback.append(on_success)
            task.on_failure_callback.append(on_failure)
            task.retries = 0
    return dag.test(logical_date=None).state == "success"


if __name__ == "__main__":
    sys.exit(main())
