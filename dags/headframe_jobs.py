"""The Airflow DAGs of the job files in $HEADFRAME_JOBS. `headframe up` and docker-compose.yml use this file."""

import os

from headframe.dags import load_dags

globals().update(load_dags(os.environ["HEADFRAME_JOBS"], conn_id=os.environ.get("HEADFRAME_CONNECTION")))
