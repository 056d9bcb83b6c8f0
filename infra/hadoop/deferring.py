"""An engine that does not wait for its jobs, so that an Airflow task can free its worker meanwhile.

`run` raises `JobSubmitted` once YARN has the job. When that has ended, the caller runs its step again from the start,
with an engine that knows the submissions so far. Each of those then returns its result at once, and the step goes on.
"""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from headframe.infra.codec import pack
from headframe.infra.hadoop.engine import HadoopEngine, job_tag, on_hdfs
from headframe.infra.hadoop.failure import explain
from headframe.infra.hadoop.job_folder import JobFolder
from headframe.infra.hadoop.settings import Endpoint
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Config, JobResult, JobSubmitted
from headframe.schemas.errors import TransientError
from headframe.schemas.resources import Resources


class Submission(NamedTuple):
    digest: str
    """Of the job's name and the files that it names."""
    folder: str
    """The name of its `JobFolder`."""
    application: str


class DeferringEngine(HadoopEngine):
    def __init__(self, store: Location, resources: Resources, submissions: Sequence[Sequence[str]] = ()) -> None:
        super().__init__(store, resources)
        self.submissions = [Submission(*each) for each in submissions]
        self._replayed, self._digest = 0, ""

    @property
    def yarn_endpoint(self) -> Endpoint:
        """For whoever waits."""
        return self._yarn.endpoint

    @property
    def replaying(self) -> bool:
        return self._replayed < len(self.submissions)

    def run(
        self, job: type[ArrayJob[Config]], config: Config, tasks: Sequence[Any], scratch: Location, reducers: int
    ) -> JobResult:
        self._digest = _digest(job, config, tasks)
        if not (tasks and self.replaying):
            return super().run(job, config, tasks, scratch, reducers)
        digest, name, application = self.submissions[self._replayed]
        self._replayed += 1
        if digest != self._digest:
            raise TransientError(f"The input of {job.__name__} changed while the job ran. Run again.")
        # The folder stays for the next replay, and goes with the run's work.
        folder, page = JobFolder(on_hdfs(scratch), name), self._yarn.page(application)
        if not self.replaying:
            report = self._yarn.application(application)
            if report["finalStatus"] != "SUCCEEDED":
                said = f"{report['diagnostics']}\nThe job ended in state {report['finalStatus']}"
                raise explain(job.__name__, folder.read_faults(), said, self._yarn.master_logs(application), page)
        pairs, size = folder.read_output()
        return JobResult(pairs, None, size, application, page)

    def _submitted(self, application: str, folder: JobFolder) -> None:
        self.submissions.append(Submission(self._digest, folder.location.name, application))
        raise JobSubmitted(application, job_tag(folder.location))


def _digest(job: type, config: Any, tasks: Sequence[Any]) -> str:
    named: list[Location] = []
    for value in [config, *tasks]:
        pack(value, named)
    facts = [job.__name__, len(tasks), sorted({location.uri for location in named})]
    return hashlib.sha256(pack(facts)).hexdigest()[:16]
