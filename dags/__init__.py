"""DAG files: a training and a scoring DAG per job file."""
