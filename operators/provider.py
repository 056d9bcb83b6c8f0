"""Headframe as an Airflow provider: its connection type and that type's form."""

from importlib.metadata import version
from typing import Any

FIELDS = {
    "store": ("Store", "Where models are kept, such as hdfs://namenode:8020/headframe."),
    "yarn": ("ResourceManager", "Its web address, if Hadoop's configuration does not give it."),
    "conf_dir": ("Hadoop configuration", "The folder of core-site.xml on the workers, if not $HADOOP_CONF_DIR."),
    "task_python": ("Python on the nodes", "The interpreter that tasks run, if not the workers' own version."),
}
"""The keys of the extra that have a field of their own, each with its label and description."""
HIDDEN = ["password"]
LABELS = {"host": "NameNode web host", "port": "NameNode web port", "schema": "Scheme", "login": "Hadoop user"}
EXAMPLES = {"port": "9870", "schema": "http"}


def get_provider_info() -> dict[str, Any]:
    connection = {
        "connection-type": "headframe",
        "hook-name": "Headframe",
        "hook-class-name": "headframe.operators.hook.HeadframeHook",
        "conn-fields": {
            key: {"label": label, "description": description, "schema": {"type": ["string", "null"]}}
            for key, (label, description) in FIELDS.items()
        },
        "ui-field-behaviour": {"hidden-fields": HIDDEN, "relabeling": LABELS, "placeholders": EXAMPLES},
    }
    return {
        "package-name": "headframe",
        "name": "Headframe",
        "description": "Keeps data-mining models fresh on Hadoop.",
        "versions": [version("headframe")],
        "connection-types": [connection],
        "extra-links": ["headframe.operators.links.ApplicationLink", "headframe.operators.links.ReportLink"],
    }
