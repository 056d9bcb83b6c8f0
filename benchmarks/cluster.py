"""The real HDFS and YARN that the Hadoop benchmarks run on."""

import json
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness import ROOT, Bench, Result

WARM_UP_JOBS = 4


@dataclass
class OnHadoop:
    bench: Bench
    cluster: Any

    def upload(self, *files: Path) -> str:
        """The URI of a new folder that holds the files."""
        from headframe.infra.storage import locate

        folder = locate(self._new_uri())
        for number, file in enumerate(files):
            (folder / f"{number}-{file.name}").upload(file)
        return folder.uri

    def headframe(self, name: str, job: dict[str, Any]) -> Result:
        """Under a new name in one store, so that it stages afresh, and finds the libraries shipped."""
        job = {**job, "name": f"bench-{uuid.uuid4().hex[:8]}"}
        return self.bench.headframe(name, job, "--engine", "hadoop", store=self.cluster.store)

    def stock_mrjob(self, script: str, data: str, *options: str) -> tuple[Result, list[Any]]:
        """Time a script in plain/ under mrjob's own runner, and give its pairs too."""
        from headframe.infra.storage import locate

        folder, output = self.cluster.folder, self._new_uri()
        command = [
            *(sys.executable, str(ROOT / "benchmarks" / "plain" / script), data, *options),
            *("--runner", "hadoop", "--no-conf", "--no-bootstrap-mrjob", "--python-bin", sys.executable),
            *("--hadoop-bin", f"{folder}/bin/hadoop", "--hadoop-streaming-jar", f"{folder}/hadoop-streaming.jar"),
            *("--hadoop-tmp-dir", self._new_uri(), "--output-dir", output),
        ]
        result = self.bench.process("stock mrjob", command)
        parts = [entry.location for entry in locate(output).children() if entry.location.name.startswith("part-")]
        lines = [line for part in parts for line in part.read_bytes().splitlines()]
        return result, [tuple(map(json.loads, line.split(b"\t"))) for line in lines]

    def _new_uri(self) -> str:
        return f"{self.cluster.store}/{uuid.uuid4().hex[:8]}"


def count_with_headframe(store: str, uber: bool) -> dict[str, Any]:
    from benchmarks.trivial_job import CountLines
    from headframe.infra.engines import open_engine
    from headframe.infra.storage import locate
    from headframe.schemas.resources import Resources

    engine = open_engine("hadoop", locate(store), Resources(uber=uber))
    return dict(engine.run(CountLines, None, ["a"], locate(store) / "trivial", 1).pairs)


@contextmanager
def on_hadoop(bench: Bench) -> Iterator[OnHadoop]:
    from headframe.infra.cluster import Cluster

    cluster = Cluster(tempfile.mkdtemp(dir=bench.scratch))
    try:
        cluster.start()
        # The daemons' first jobs are slow, until Java has compiled them.
        for _ in range(WARM_UP_JOBS):
            count_with_headframe(cluster.store, uber=True)
        yield OnHadoop(bench, cluster)
    finally:
        cluster.destroy()
