"""Prints what Airflow makes of a folder of job files.

A script, since importing Airflow takes over a process's logging.
"""

import json
import os
import sys

from airflow.serialization.serialized_objects import DagSerialization

from headframe.dags import load_dags


def describe(dag):
    stored = DagSerialization.from_dict(DagSerialization.to_dict(dag))
    dag.params.validate()
    return {
        "title": dag.dag_display_name,
        "tasks": [task.task_id for task in dag.topological_sort()],
        "limits": [dag.tasks[0].retries, str(dag.tasks[0].execution_timeout)],
        "placement": [dag.tasks[0].pool, dag.tasks[0].queue, dag.tasks[0].owner, "tier1" in dag.tags],
        "timetable": [type(stored.timetable).__name__, json.dumps(stored.timetable.serialize())],
        "form": {key: dag.params.get_param(key).serialize() for key in dag.params},
    }


if __name__ == "__main__":
    loaded = load_dags(sys.argv[1], default_args={"retries": 1}, prefix=os.environ.get("PREFIX", ""))
    dags = {dag_id: describe(dag) for dag_id, dag in loaded.items()}
    print(json.dumps({"dags": dags, "modules": list(sys.modules)}))
