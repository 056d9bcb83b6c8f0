"""The folder on HDFS through which one try at a job gets its work and gives back its results."""

import io
import json
import logging
import re
import uuid
from collections.abc import Iterable
from functools import cached_property, partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

from headframe.infra.codec import pack
from headframe.infra.hadoop import lines
from headframe.infra.hadoop.placement import CALLS_AT_ONCE, Group
from headframe.infra.hadoop.settings import Endpoint
from headframe.infra.hadoop.task import Fault
from headframe.infra.hadoop.webhdfs import Status
from headframe.infra.hdfs_storage import FILE_MODE, HdfsLocation
from headframe.infra.location import Location
from headframe.infra.mapreduce import Pair
from headframe.infra.object_storage import ObjectLocation
from headframe.infra.threads import parallel_map
from headframe.schemas.errors import HeadframeError, TransientError

log = logging.getLogger(__name__)

AUTHORITIES_FILE = "authorities.pem"


class InputLost(Exception):
    """A DataNode failed while it held the only copy of some input lines."""


class JobFolder:
    def __init__(self, scratch: HdfsLocation, name: str | None = None) -> None:
        # Stragglers of an earlier try may still write for a moment, so each try has a folder of its own.
        self.location = scratch / (name or uuid.uuid4().hex[:12])
        self._input, self.output = self.location / "input", self.location / "output"
        self._single_copies: list[HdfsLocation] = []
        self.clients = {scratch.root: scratch.client}
        """By URI root, the file systems that the job's work names. Its tasks reach them as we do."""
        self.buckets: dict[str, dict[str, Any]] = {}
        """The same for object stores, as the options that open them."""

    @property
    def input_glob(self) -> str:
        """Streaming takes its input as a list of globs, so each special character is replaced by `?`."""
        return self.location.root + re.sub(r"[^\w/.-]", "?", self._input.path, flags=re.ASCII)

    def write_work(self, config: Any, tasks: Iterable[Any]) -> tuple[int, list[bytes]]:
        """Write the config and the tasks as one file. Return the config's size, and an input line for each task."""
        named: list[Location] = []
        # Whoever could change the work would decide what the tasks do.
        self.location.make_folder(private=True)
        with (self.location / "work").create() as file:
            sizes = [file.write(pack(value, named)) for value in chain([config], tasks)]
        self.clients |= {each.root: each.client for each in named if isinstance(each, HdfsLocation)}
        self.buckets |= {each.root: each.bucket.options for each in named if isinstance(each, ObjectLocation)}
        ranges = enumerate(zip(accumulate(sizes), sizes[1:], strict=False))
        return sizes[0], [b"%d %d %d\n" % (number, *bounds) for number, bounds in ranges]

    @cached_property
    def work_status(self) -> Status:
        """Tells who HDFS takes us for, and how it stores a file here."""
        return (self.location / "work").status()

    @property
    def is_erasure_coded(self) -> bool:
        return bool(self.work_status.get("ecBit"))

    def share_access(self) -> tuple[dict[str, Endpoint], list[str]]:
        """How tasks reach each file system, and the cache entry that lets them trust the authorities that we do."""
        endpoints = {root: client.endpoint for root, client in self.clients.items()}
        bundles = sorted({Path(each.ca_bundle) for each in endpoints.values() if each.ca_bundle})
        files = [file for path in bundles for file in (sorted(path.glob("*.[0-9]")) if path.is_dir() else [path])]
        if files:
            # The certificates only, since a PEM file may also hold a private key.
            text = b"\n".join(file.read_bytes() for file in files)
            found = re.findall(rb"-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]+-----END [A-Z ]+-----", text)
            (self.location / AUTHORITIES_FILE).write_bytes(b"\n".join(found))
        for root, each in endpoints.items():
            endpoints[root] = each._replace(
                user=each.proxy_user or each.user,
                proxy_user=None,
                ca_bundle=each.ca_bundle and AUTHORITIES_FILE,
                http_proxy=None,
            )
        return endpoints, [cache_entry(self.location / AUTHORITIES_FILE, AUTHORITIES_FILE)] * bool(files)

    def write_input(self, task_lines: list[bytes], groups: list[Group]) -> str:
        """Write the lines as one file, or as a file for each group. Return the input format that reads them."""
        if not groups:
            self._input.write_bytes(b"".join(task_lines))
            return "org.apache.hadoop.mapred.lib.NLineInputFormat"

        def write(group: Group) -> None:
            file, data = self._input / str(group.tasks[0]), b"".join(task_lines[number] for number in group.tasks)
            if group.datanode and file.client.write_on(group.datanode, file.path, data, FILE_MODE):
                self._single_copies.append(file)
            else:
                file.write_bytes(data)

        self._input.make_folder()
        parallel_map(write, groups, CALLS_AT_ONCE)
        return "org.apache.hadoop.mapred.TextInputFormat"

    def replicate_input(self) -> None:
        """Call once Hadoop has placed the maps by the single copies. More copies let the job survive a lost node."""
        for file in self._single_copies:
            if not file.client.call(
                file.uri, partial(file.client.set_copies, file.path, self.work_status["replication"])
            ):
                log.debug("%s keeps a single copy", file)

    def check_input(self, client_log: str) -> None:
        missing = rf"BlockMissingException.*/{self.location.name}/input/"
        if self._single_copies and re.search(missing, client_log):
            raise InputLost

    def read_output(self) -> tuple[list[Pair], int]:
        """The pairs, and the bytes that they took, of a job that has succeeded. A site may turn `_SUCCESS` off."""
        parts = [entry for entry in self.output.children() if entry.location.name.startswith("part-")]
        if not parts:
            raise TransientError(f"Hadoop reported success, but {self.output} is incomplete. Run again.")
        records: list[lines.Record] = []
        for part in parts:
            if "." in part.location.name:
                raise HeadframeError(
                    f"Hadoop compressed {part.location}. Have the site no longer mark "
                    "mapreduce.output.fileoutputformat.compress as final."
                )
            data = part.location.read_bytes() if part.size else b""
            if len(data) != part.size:
                raise TransientError(f"{part.location} gave {len(data):,} of its {part.size:,} bytes. Run again.")
            records += lines.decode(io.BytesIO(data), self.location.connection)
        records.sort(key=lambda record: record.place)
        return [(record.key, record.value) for record in records], sum(part.size for part in parts)

    def read_faults(self) -> list[Fault]:
        """What the last few failed attempts have left, oldest first."""
        entries = sorted((self.location / "faults").children(), key=lambda entry: entry.modified_ns)
        finished = [entry.location for entry in entries if not entry.location.name.startswith(".")]
        return [Fault(*json.loads(file.read_bytes())) for file in finished[-5:]]


def cache_entry(file: HdfsLocation, name: str) -> str:
    """An entry of YARN's distributed cache, which appears under `name` in each task's folder."""
    return f"{file.root}{quote(file.path)}#{name}"
