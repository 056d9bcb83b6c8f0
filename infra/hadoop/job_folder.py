"""The folder on HDFS through which one try at a job gets its work and gives back its results."""

import io
import json
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate, chain
from typing import Any, cast
from urllib.parse import quote

from headframe.infra.codec import pack
from headframe.infra.hadoop import lines
from headframe.infra.hadoop.placement import CALLS_AT_ONCE, Group
from headframe.infra.hadoop.task import TOKENS_FILE, Fault
from headframe.infra.hdfs_storage import FILE_MODE, HdfsLocation
from headframe.infra.location import Location
from headframe.infra.mapreduce import JobSubmitted, Pair
from headframe.infra.storage import locate
from headframe.infra.threads import parallel_map
from headframe.schemas.errors import HeadframeError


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

    @property
    def input_glob(self) -> str:
        """Streaming takes its input as a list of globs, so each special character is replaced by `?`."""
        return self.location.root + re.sub(r"[^\w/.-]", "?", self._input.path, flags=re.ASCII)

    def write_work(self, config: Any, tasks: Iterable[Any]) -> tuple[int, list[bytes]]:
        """Write the config and the tasks as one file. Return the config's size, and an input line for each task."""
        named: list[Location] = []
        with (self.location / "work").create() as file:
            sizes = [file.write(pack(value, named)) for value in chain([config], tasks)]
        self.clients |= {each.root: each.client for each in named if isinstance(each, HdfsLocation)}
        ranges = enumerate(zip(accumulate(sizes), sizes[1:], strict=False))
        return sizes[0], [b"%d %d %d\n" % (number, *bounds) for number, bounds in ranges]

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
        if self._single_copies:
            client, copies = self.location.client, (self.location / "work").status()["replication"]
            for file in self._single_copies:
                client.call(file.uri, partial(client.set_replication, file.path, copies))

    def check_input(self, client_log: str) -> None:
        missing = rf"BlockMissingException.*/{self.location.name}/input/"
        if self._single_copies and re.search(missing, client_log):
            raise InputLost

    def read_output(self) -> tuple[list[Pair], int]:
        """The pairs, and the bytes that they took."""
        entries = {entry.location.name: entry for entry in self.output.children()}
        if "_SUCCESS" not in entries:
            raise HeadframeError(f"Hadoop reported success, but {self.output} is incomplete. Run again.")
        records: list[lines.Record] = []
        for name, entry in entries.items():
            if name.startswith("part-") and entry.size:
                records += lines.decode(io.BytesIO(entry.location.read_bytes()), self.location.connection)
        records.sort(key=lambda record: record.place)
        return [(record.key, record.value) for record in records], sum(entry.size for entry in entries.values())

    def read_faults(self) -> list[Fault]:
        """What the last few failed attempts have left, oldest first."""
        entries = sorted((self.location / "faults").children(), key=lambda entry: entry.modified_ns)
        finished = [entry.location for entry in entries if not entry.location.name.startswith(".")]
        return [Fault(*json.loads(file.read_bytes())) for file in finished[-5:]]

    @contextmanager
    def delegation_tokens(self) -> Iterator[list[str]]:
        """Tasks have no Kerberos ticket, so they get delegation tokens, in a file that only the user can read."""
        tokens = {root: client.get_token() for root, client in self.clients.items() if client.endpoint.kerberos}
        try:
            if tokens:
                with (self.location / TOKENS_FILE).create(mode="600") as file:
                    file.write(json.dumps(tokens).encode())
            yield [cache_entry(self.location / TOKENS_FILE, TOKENS_FILE)] if tokens else []
        except JobSubmitted:
            tokens = {}  # The job still needs them.
            raise
        finally:
            self._cancel(tokens)

    def cancel_tokens(self) -> None:
        """For a job that another process submitted."""
        with suppress(FileNotFoundError):
            self._cancel(json.loads((self.location / TOKENS_FILE).read_bytes()))

    def _cancel(self, tokens: dict[str, str]) -> None:
        for root, token in tokens.items():
            with suppress(HeadframeError, OSError):
                cast(HdfsLocation, locate(f"{root}/", self.location.connection)).client.cancel_token(token)


def cache_entry(file: HdfsLocation, name: str) -> str:
    """An entry of YARN's distributed cache, which appears under `name` in each task's folder."""
    return f"{file.root}{quote(file.path)}#{name}"
