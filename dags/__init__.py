"""DAG files: a training, a scoring and a champion DAG per job file."""

from headframe.dags.folder import load_dags

__all__ = ["load_dags"]
