"""Secrets for tasks, in the job's own credentials.

Hadoop hands those to each container, and to nobody else. YARN renews the tokens among them while the job runs, whether
or not the driver still does, and cancels them when it ends.
"""

import io
import json
import os
from base64 import urlsafe_b64decode
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import urlsplit

from headframe.infra.hadoop import addresses
from headframe.infra.hadoop.settings import ClusterSettings
from headframe.infra.hadoop.site import items
from headframe.infra.hadoop.webhdfs import WebHdfs
from headframe.schemas.errors import HeadframeError

_HEADER = b"HDTS\0"
_ALIAS = b"headframe"
_HDFS_KIND = "HDFS_DELEGATION_TOKEN"


class Secrets(NamedTuple):
    """WebHDFS tokens, and the options that open object stores. Both are keyed by URI root."""

    tokens: dict[str, str]
    buckets: dict[str, dict[str, Any]]


def job_credentials(
    clients: Mapping[str, WebHdfs], buckets: dict[str, dict[str, Any]], settings: ClusterSettings
) -> bytes | None:
    """As Hadoop's token file, which holds tokens and then secret keys. None if tasks need no secret."""
    site, tokens, renewed = settings.site, {}, []
    manager = str(urlsplit(settings.resource_managers().urls[0]).hostname)
    renewer = site.get("yarn.resourcemanager.principal", "").replace("_HOST", manager) or None
    excluded = items(site.get("mapreduce.job.hdfs-servers.token-renewal.exclude"))
    for root, client in clients.items():
        if client.endpoint.kerberos:
            tokens[root] = _new_token(root, client, renewer)
            if renewer and urlsplit(root).hostname not in excluded:
                renewed.append(_field(_ALIAS + root.encode()) + _for_yarn(tokens[root], root, client, settings))
    if not (tokens or buckets):
        return None
    key = _field(_ALIAS) + _field(json.dumps(Secrets(tokens, buckets)).encode())
    return b"".join([_HEADER, _number(len(renewed)), *renewed, _number(1), key])


def task_secrets() -> Secrets:
    """In a container, read back what `job_credentials` wrote."""
    file = io.BytesIO(Path(os.environ["HADOOP_TOKEN_FILE_LOCATION"]).read_bytes())
    if file.read(len(_HEADER)) == _HEADER:
        for _ in range(5 * _read_number(file)):  # An alias and four fields for each token.
            _read_field(file)
        keys = {_read_field(file): _read_field(file) for _ in range(_read_number(file))}
        if _ALIAS in keys:
            return Secrets(*json.loads(keys[_ALIAS]))
    raise HeadframeError("The job's credentials did not reach its tasks. Is mapreduce.job.credentials.binary final?")


def _new_token(root: str, client: WebHdfs, renewer: str | None) -> str:
    """Ask for HDFS's own kind of token, which YARN renews by RPC as for any job. A gateway gives its own kind."""
    kind = _HDFS_KIND if root.startswith("hdfs:") else None
    return client.call(root, lambda: client.new_token(renewer, kind))


def _for_yarn(token: str, root: str, client: WebHdfs, settings: ClusterSettings) -> bytes:
    """The token, with the address at which to renew it."""
    file = io.BytesIO(urlsafe_b64decode(token + "=="))
    identifier, password, kind = (_read_field(file) for _ in range(3))
    scheme, _, authority = root.partition("://")
    authority = authority or addresses.default_authority(settings.site)
    if scheme == "hdfs" and kind != _HDFS_KIND.encode():
        service = urlsplit(client.endpoint.urls[0]).netloc
    elif addresses.is_pair(settings.site, authority):
        service = f"ha-{scheme}:{authority}"
    else:
        service = authority if ":" in authority else f"{authority}:{addresses.RPC_PORT}"
    return b"".join(map(_field, (identifier, password, kind, service.encode())))


def _number(value: int) -> bytes:
    """Hadoop's VInt: one byte, or a byte that gives the length and then the value."""
    size = (value.bit_length() + 7) // 8
    return bytes([value]) if value < 128 else bytes([144 - size]) + value.to_bytes(size, "big")


def _field(data: bytes) -> bytes:
    return _number(len(data)) + data


def _read_number(file: BinaryIO) -> int:
    [first] = file.read(1)
    return first if first < 128 else int.from_bytes(file.read(144 - first), "big")


def _read_field(file: BinaryIO) -> bytes:
    return file.read(_read_number(file))
