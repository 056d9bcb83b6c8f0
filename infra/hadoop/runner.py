"""mrjob's Hadoop runner, cut down to one launch of `hadoop`."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from headframe.infra.hadoop import task
from headframe.infra.hadoop.environment import PACKED_FOLDER
from headframe.infra.hadoop.settings import ClusterSettings
from headframe.infra.hadoop.watchdog import watchdog
from headframe.infra.imports import lean_imports
from headframe.infra.processes import Process, signal_group, spawn

# mrjob would load Spark where it is installed, which takes a second.
with lean_imports(["pyspark"]):
    from mrjob.hadoop import HadoopJobRunner

POLL_SECONDS = 0.25
_APPLICATION = re.compile(r"(?:Submitted application application|Running job: job)(_\d+_\d+)\s")
_PROGRESS = re.compile(r" (map \d+% reduce \d+%)")
_SHUFFLED = re.compile(r"Map output bytes=(\d+)")


class StreamingRunner(HadoopJobRunner):
    """The stock runner starts a JVM for each file that it checks or uploads, and offers no way to stop a job.

    Here the input is on HDFS already, and `watch` is called as the job runs; it ends the job by raising.
    """

    alias = None  # Or mrjob warns that no mrjob.conf has a section for this runner.

    def __init__(
        self,
        settings: ClusterSettings,
        tag: str,
        watch: Callable[["StreamingRunner"], None],
        credentials: bytes | None,
        **options: Any,
    ) -> None:
        launcher, jar = settings.streaming_command()
        super().__init__(
            mr_job_script=task.__file__,
            conf_paths=[],
            hadoop_bin=[str(launcher)],
            hadoop_streaming_jar=str(jar),
            check_input_paths=False,
            bootstrap_mrjob=False,
            **options,
        )
        self._settings, self._watch, self._credentials = settings, watch, credentials
        self.tag = tag
        """The YARN tag that this launch alone has."""
        self._client: Process | None = None
        self.log = ""
        """All that the client has written."""

    @property
    def succeeded(self) -> bool:
        return self._client is not None and self._client.returncode == 0

    @property
    def application(self) -> str | None:
        return f"application{found[1]}" if (found := _APPLICATION.search(self.log)) else None

    @property
    def progress(self) -> str | None:
        return next(reversed(_PROGRESS.findall(self.log)), None)

    @property
    def shuffle_bytes(self) -> int:
        return int(found[1]) if (found := _SHUFFLED.search(self.log)) else 0

    def stop(self) -> None:
        """End the client, so that it submits nothing more."""
        if self._client and self._client.returncode is None:
            signal_group(self._client)

    def get_hadoop_version(self) -> str:
        return "3"

    def _script_args_for_step(self, step_num: int, mrc: str, input_manifest: bool = False) -> list[str]:
        python = f"{PACKED_FOLDER}/bin/python" if self._settings.packed_environment else self._settings.task_python
        return [python, "-m", task.__name__, *self._args_for_task(step_num, mrc)]

    def _upload_args(self) -> list[str]:
        """Nothing is uploaded for each job: the script is part of the tasks' environment."""
        return []

    def _run(self) -> None:
        with tempfile.TemporaryDirectory(prefix="headframe-") as folder:
            file = Path(folder) / "client.log"
            if self._credentials:
                (Path(folder) / "credentials").write_bytes(self._credentials)
                self._opts["jobconf"]["mapreduce.job.credentials.binary"] = f"{folder}/credentials"
            self._client = spawn(self._args_for_step(0), file, env=self._client_environment(folder))
            try:
                with watchdog(self._client.pid, self._settings.resource_managers(), self.tag):
                    while self._client.returncode is None:
                        with suppress(subprocess.TimeoutExpired):
                            self._client.wait(POLL_SECONDS)
                        self.log = file.read_text(errors="replace")
                        self._watch(self)
            finally:
                self.stop()
                self._client.wait()

    def _client_environment(self, scratch: str) -> dict[str, str]:
        given = self._settings.client_variables
        own_options = os.environ.get("HADOOP_CLIENT_OPTS", "")
        return {
            **{name: value for name, value in os.environ.items() if name not in given},
            **{name: value for name, value in given.items() if value},
            # Java decodes its arguments by the locale.
            "LC_ALL": "C.UTF-8",
            "HADOOP_CLIENT_OPTS": f"-XX:TieredStopAtLevel=1 -Djava.io.tmpdir={scratch} {own_options}",
        }
