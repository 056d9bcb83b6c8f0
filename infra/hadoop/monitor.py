"""Following a job while it runs."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from headframe.infra.hadoop.job_folder import JobFolder
from headframe.infra.hadoop.web import ClusterError
from headframe.infra.hadoop.yarn import Yarn
from headframe.schemas.errors import HeadframeError

log = logging.getLogger(__name__)

REPORT_SECONDS = 10


class Monitor:
    """Logs progress, and raises as soon as there is no point in waiting."""

    def __init__(self, name: str, folder: JobFolder, yarn: Yarn, on_submit: Callable[[str, str], None]) -> None:
        self._name, self._folder, self._yarn, self._on_submit = name, folder, yarn, on_submit
        self._announced = False
        self._last_report = time.monotonic()

    def poll(self, application: str, progress: str | None) -> None:
        if not self._announced:
            self._announced = True
            log.info("  %s: %s", self._name, self._yarn.page(application))
            self._on_submit(application, self._yarn.page(application))
            self._folder.replicate_input()
        with suppress(ClusterError):
            # Streaming has no way for a task to say that trying again is useless.
            if final := next((fault for fault in self._folder.read_faults() if fault.final), None):
                raise HeadframeError(final.text)
        if time.monotonic() - self._last_report > REPORT_SECONDS:
            self._last_report = time.monotonic()
            log.info("  %s: %s", self._name, progress or "waiting for YARN to start it")
            # YARN would keep a job waiting for ever on a cluster that has lost all its nodes. This raises then.
            self._yarn.capacity()
