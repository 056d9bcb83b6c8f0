"""Imported by the fork server, so that its children start with libraries and kernels loaded."""

import tempfile
from pathlib import Path

import headframe
from tests.registry.drivers import line_job

with tempfile.TemporaryDirectory() as folder:
    headframe.run(line_job(Path(folder)), store=folder)
