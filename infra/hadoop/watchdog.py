"""Stops a job whose driver was killed outright, and so could not stop it itself."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headframe.infra.hadoop.settings import Endpoint
from headframe.infra.hadoop.yarn import Yarn
from headframe.infra.processes import spawn

# A shell, since it uses little memory. Its `read` fails only if the driver has died.
_WAIT = 'read line || { kill -9 "-$0"; exec "$@"; }'


@contextmanager
def watchdog(client_group: int, yarn: Endpoint, tag: str) -> Iterator[None]:
    """Should this process die, kill Hadoop's client and then the application with this tag."""
    kill = [sys.executable, "-m", __name__, json.dumps(yarn), tag]
    shell = spawn(["/bin/sh", "-c", _WAIT, str(client_group), *kill], Path(os.devnull), stdin=subprocess.PIPE)
    try:
        yield
    finally:
        shell.communicate(b"\n")


if __name__ == "__main__":
    Yarn(Endpoint(*json.loads(sys.argv[1]))).kill(sys.argv[2])
