"""`headframe up --once`: run each training DAG in this process, with no scheduler or web server.

Airflow logs to standard output, so the account for the user goes to standard error.
"""

import sys
from typing import Any

from airflow.models import DagBag
from airflow.utils.db import initdb

from headframe.dags.folder import BROKEN
from headframe.operators.target import TRAINING


def main() -> int:
    initdb()
    bag = DagBag()
    faults = [*bag.import_errors.values(), *(dag.dag_display_name for dag in bag.dags.values() if BROKEN in dag.tags)]
    for fault in faults:
        _say(f"error: {fault}\n")
    succeeded = [_run(dag) for dag in bag.dags.values() if TRAINING in dag.tags]
    return 0 if all(succeeded) and not faults else 1


def _run(dag: Any) -> bool:
    _say(f"{dag.dag_id}:")
    for task in dag.tasks:
        if not task.is_teardown:
            task.on_success_callback.append(_on_success)
            task.on_failure_callback.append(_on_failure)
            task.retries = 0
    return dag.test(logical_date=None).state == "success"


def _on_success(context: Any) -> None:
    task_id = context["ti"].task_id
    if task_id == "finish":
        result = context["ti"].xcom_pull(task_id)
        _say(f"\n  {'promoted' if result['promoted'] else 'not promoted'}: {result['path']}/report.html\n")
    else:
        _say(f" {task_id}")


def _on_failure(context: Any) -> None:
    _say(f"\n  error in {context['ti'].task_id}: {context['exception']}\n")


def _say(text: str) -> None:
    print(text, end="", file=sys.__stderr__, flush=True)


if __name__ == "__main__":
    sys.exit(main())
