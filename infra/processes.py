"""Starting, awaiting and stopping other programs on this machine."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import requests

HOST = "127.0.0.1"
Process = subprocess.Popen[bytes]


def spawn(command: Sequence[str | Path], log: Path, mode: str = "wb", **options: Any) -> Process:
    """In a process group of its own, which Ctrl-C does not reach, so that the caller decides when it stops."""
    with log.open(mode) as file:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        return subprocess.Popen(command, start_new_session=True, **streams | options)


def signal_group(process: Process, number: int = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def attempts(seconds: float, longest_pause: float = 2) -> Iterator[None]:
    """Yield at once, and then after growing pauses until the time is up."""
    deadline, pause = time.monotonic() + seconds, 0.05
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(1.5 * pause, longest_pause)
        yield


def is_free(port: int) -> bool:
    with suppress(OSError, OverflowError), socket.create_server((HOST, port)):
        return True
    return False


def get_json(url: str) -> Any:
    """From a server on this machine, so never through a proxy."""
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, timeout=10).json()
