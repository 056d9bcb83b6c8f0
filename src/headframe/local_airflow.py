"""An Airflow of Headframe's own on this machine, for `headframe up`. It shares nothing with any other Airflow."""

import fcntl
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from headframe.infra.processes import HOST, Process, attempts, get_json, is_free, signal_group, spawn
from headframe.schemas.errors import HeadframeError

USER = "admin"
START_SECONDS = 300
STOP_SECONDS = 30

# They may lead to another Airflow's database or cluster.
_NOT_INHERITED = ("AIRFLOW__", "AIRFLOW_CONFIG", "HEADFRAME_CONNECTION")
_SERVERS = {
    "api-server": ["airflow", "api-server"],
    # Its log server would listen on every interface.
    "scheduler": ["airflow", "scheduler", "--skip-serve-logs"],
    "dag-processor": ["airflow", "dag-processor"],
    "triggerer": ["airflow", "triggerer", "--skip-serve-logs"],
}


class LocalAirflow:
    """Keeps its database, password and logs in `home`. `variables` tell the DAG file where jobs and store are."""

    def __init__(self, home: Path, port: int, variables: Mapping[str, str]) -> None:
        self.home, self.port = home.absolute(), port
        self.url = f"http://{HOST}:{port}"
        self._servers: dict[str, Process] = {}
        self._running: ExitStack | None = None
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(_NOT_INHERITED)}
        self._environment = {**inherited, **variables, **self._settings(), "AIRFLOW_HOME": str(self.home)}

        self.home.mkdir(0o700, parents=True, exist_ok=True)
        (self.home / "dags").mkdir(exist_ok=True)
        (self.home / "logs").mkdir(exist_ok=True)
        shutil.copy(_dags_package() / "headframe_jobs.py", self.home / "dags")

    def _settings(self) -> dict[str, str]:
        settings = {
            "api.host": HOST,
            "api.port": self.port,
            "api.base_url": self.url,
            "core.load_examples": False,
            "core.parallelism": 4,
            "core.simple_auth_manager_users": f"{USER}:admin",
            "core.simple_auth_manager_passwords_file": self.home / "passwords.json",
            # A job file that is added, changed or removed shows within seconds.
            "core.min_serialized_dag_update_interval": 0,
            "dag_processor.min_file_process_interval": 10,
            "dag_processor.refresh_interval": 5,
            "dag_processor.stale_dag_threshold": 5,
            "scheduler.parsing_cleanup_interval": 10,
            "scheduler.mp_start_method": "forkserver",
            "scheduler.mp_forkserver_preload": "headframe.operators.preload",
            # The pause between one task and the next.
            "scheduler.scheduler_idle_sleep_time": 0.25,
        }
        return {f"AIRFLOW__{key.upper().replace('.', '__')}": str(value) for key, value in settings.items()}

    def password(self) -> str:
        file = self.home / "passwords.json"
        if not file.exists():
            file.touch(0o600)
            file.write_text(json.dumps({USER: secrets.token_urlsafe(12)}))
        return json.loads(file.read_text())[USER]

    def run_once(self) -> int:
        """Run every training DAG without servers. Gives the exit status."""
        with self._process("once", ["headframe.dags.once"], stderr=None) as process:
            return process.wait()

    @contextmanager
    def serve(self) -> Iterator[None]:
        """Enter once the UI answers, and stop every server on leaving."""
        with ExitStack() as running:
            self._take_home_and_port(running)
            self.password()
            with self._process("migrate", ["airflow", "db", "migrate"]) as migration:
                if migration.wait():
                    raise HeadframeError(f"Airflow could not prepare its database. See {self.log('migrate')}.")
            # They stop in reverse, so tasks can still tell the API server that they were stopped.
            for name, command in _SERVERS.items():
                self._servers[name] = running.enter_context(self._process(name, command))
            self._wait_until_healthy()
            self._running = running
            yield

    def check(self) -> None:
        """A triggerer that was told to stop is started again, and takes over the deferred tasks."""
        for name, server in self._servers.items():
            if name == "triggerer" and server.poll() == 0 and self._running:
                self._servers[name] = self._running.enter_context(self._process(name, _SERVERS[name]))
            elif server.poll() is not None:
                raise HeadframeError(f"Airflow's {name} stopped. See {self.log(name)}.")

    def log(self, name: str) -> Path:
        return self.home / "logs" / f"{name}.log"

    def _take_home_and_port(self, running: ExitStack) -> None:
        try:
            fcntl.flock(running.enter_context((self.home / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HeadframeError(f"Another `headframe up` uses {self.home}. Stop it, or pass --home.") from None
        if not is_free(self.port):
            raise HeadframeError(f"Port {self.port} is taken or not allowed. Choose another with --port.")

    def _wait_until_healthy(self) -> None:
        for _ in attempts(START_SECONDS, 0.5):
            self.check()
            with suppress(OSError, KeyError):
                health = get_json(f"{self.url}/api/v2/monitor/health")
                if all(health[part]["status"] == "healthy" for part in ("scheduler", "dag_processor")):
                    return
        raise HeadframeError(f"Airflow did not start in {START_SECONDS} s. See {self.home / 'logs'}.")

    @contextmanager
    def _process(self, name: str, command: list[str], stderr: int | None = subprocess.STDOUT) -> Iterator[Process]:
        process = spawn(
            [sys.executable, "-m", *command], self.log(name), stderr=stderr, cwd=self.home, env=self._environment
        )
        try:
            yield process
        finally:
            if process.poll() is None:
                _stop(process)


def _stop(process: Process) -> None:
    try:
        signal_group(process, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
    finally:
        signal_group(process)
        process.wait()


def _dags_package() -> Path:
    """Found without importing it, which would import Airflow."""
    spec = find_spec("headframe.dags")
    assert spec and spec.origin
    return Path(spec.origin).parent
