"""The folder on HDFS through which one try at a job gets its work and gives back its results."""

import io
import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import Any
from urllib.parse import quote

from headframe.infra.codec import pack
from headframe.infra.hadoop import lines, webhdfs
from headframe.infra.hadoop.task import TOKENS_FILE, Fault
from headframe.infra.hdfs_storage import HdfsLocation
from headframe.infra.mapreduce import Pair
from headframe.schemas.errors import HeadframeError


class JobFolder:
    def __init__(self, scratch: HdfsLocation) -> None:
        # Stragglers of an earlier try may still write for a moment, so each try has a folder of its own.
        self.location = scratch / uuid.uuid4().hex[:12]
        self.output = self.location / "output"

    @property
    def input_glob(self) -> str:
        """Streaming takes its input as a list of globs, where `?` is the one safe spelling of an odd character."""
        return self.location.root + re.sub(r"[^\w/.-]", "?", f"{self.location.path}/input", flags=re.ASCII)

    def write_work(self, config: Any, tasks: Sequence[Any]) -> int:
        """Write the config and the tasks as one file, and an input line for each task. Return the config's size."""
        with (self.location / "work").create() as file:
            sizes = [file.write(pack(value)) for value in (config, *tasks)]
        places = enumerate(zip(accumulate(sizes), sizes[1:], strict=False))
        (self.location / "input").write_bytes(b"".join(b"%d %d %d\n" % (number, *place) for number, place in places))
        return sizes[0]

    def read_output(self) -> tuple[list[Pair], int]:
        """The pairs, and the bytes that they took."""
        entries = {entry.location.name: entry for entry in self.output.children()}
        if "_SUCCESS" not in entries:
            raise HeadframeError(f"Hadoop reported success, but {self.output} is incomplete. Run again.")
        records: list[lines.Record] = []
        for name, entry in entries.items():
            if name.startswith("part-") and entry.size:
                records += lines.decode(io.BytesIO(entry.location.read_bytes()))
        records.sort(key=lambda record: record.place)
        return [(record.key, record.value) for record in records], sum(entry.size for entry in entries.values())

    def read_faults(self) -> list[Fault]:
        """What the last few failed attempts have left, oldest first."""
        entries = sorted((self.location / "faults").children(), key=lambda entry: entry.modified_ns)
        finished = [entry.location for entry in entries if not entry.location.name.startswith(".")]
        return [Fault(*json.loads(file.read_bytes())) for file in finished[-5:]]

    @contextmanager
    def lend_tokens(self) -> Iterator[list[str]]:
        """Tasks have no Kerberos ticket, so they get delegation tokens, in a file that only the user can read."""
        clients = {root: client for root, client in webhdfs.clients.items() if client.endpoint.kerberos}
        tokens = {root: client.borrow_token() for root, client in clients.items()}
        try:
            if tokens:
                with (self.location / TOKENS_FILE).create(mode="600") as file:
                    file.write(json.dumps(tokens).encode())
            yield [cache_entry(self.location / TOKENS_FILE, TOKENS_FILE)] if tokens else []
        finally:
            for root, token in tokens.items():
                with suppress(HeadframeError, OSError):
                    clients[root].return_token(token)


def cache_entry(file: HdfsLocation, name: str) -> str:
    """An entry of YARN's distributed cache, which appears under `name` in each task's folder."""
    return f"{file.root}{quote(file.path)}#{name}"
