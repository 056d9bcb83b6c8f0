"""Progress lines for long work."""

import logging
import threading
import time

QUIET_SECONDS = 3.0


class Progress:
    """Logs the share done every few seconds, and so says nothing about quick work."""

    def __init__(self, log: logging.Logger, title: str, total: int) -> None:
        self._log, self._title, self._total = log, title, total
        self._done = 0
        self._last_line = time.monotonic()
        self._lock = threading.Lock()

    def advance(self, amount: int = 1) -> None:
        with self._lock:
            self._done += amount
            if time.monotonic() - self._last_line >= QUIET_SECONDS:
                self._last_line = time.monotonic()
                self._log.info("  %s: %d%%", self._title, 100 * min(self._done / max(self._total, 1), 1))
