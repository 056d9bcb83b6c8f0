"""Sources and outputs on S3, Google Cloud Storage and Azure, through pyarrow's file systems."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, BinaryIO, Self, cast

import pyarrow as pa
from pyarrow import fs

from headframe.infra.hadoop.settings import settings_for
from headframe.infra.hadoop.site import Properties
from headframe.infra.hadoop.web import ClusterError
from headframe.infra.location import Connection, Entry, RemoteLocation
from headframe.infra.remote_file import open_remote
from headframe.schemas.errors import HeadframeError

_REFUSED = re.compile(
    r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT_MATCH|"
    r"PERMISSION_DENIED|UNAUTHENTICATED|Authorization|status 40[13]"
)
_ABSENT = re.compile(r"NO_SUCH_KEY|RESOURCE_NOT_FOUND")


class Bucket:
    """A bucket or container. `options` are pyarrow's, and may hold keys."""

    def __init__(self, root: str, options: dict[str, Any]) -> None:
        self.options = options
        self._scheme, _, authority = root.partition("://")
        self.name = authority.partition("@")[0]

    @classmethod
    def at(cls, root: str, site: Properties) -> Self:
        """Whatever is not set here is left to the provider's own library, which knows profiles and machines' roles."""
        scheme, _, authority = root.partition("://")
        if scheme.startswith("abfs"):
            options = _azure_options(authority, site)
        elif not re.fullmatch(r"[\w.-]+", authority):
            raise HeadframeError(f"Write {scheme}://BUCKET/PATH, with no key in it.")
        else:
            options = {} if scheme == "gs" else _s3_options(authority, site)
        return cls(root, {name: value for name, value in options.items() if value})

    @cached_property
    def file_system(self) -> fs.FileSystem:
        if self._scheme == "gs":
            return fs.GcsFileSystem(**self.options)
        if self._scheme.startswith("abfs"):
            return fs.AzureFileSystem(**self.options)
        if "endpoint_override" in self.options:
            return fs.S3FileSystem(**{"region": "us-east-1", **self.options})
        # The bucket's region need not be the machine's, and pyarrow follows no redirect.
        return fs.S3FileSystem(**self.options | {"region": fs.resolve_s3_region(self.name)})


class ObjectLocation(RemoteLocation):
    renames_atomically = False

    def __init__(self, root: str, path: str, connection: Connection) -> None:
        super().__init__(root, path, connection)
        if root not in connection.buckets:
            connection.buckets[root] = Bucket.at(root, settings_for("", connection.settings).site)
        self.bucket = connection.buckets[root]
        self._key = f"{self.bucket.name}{self.path}".rstrip("/")

    def stat(self) -> Entry | None:
        with self._reaching() as files:
            info = files.get_file_info(self._key)
        return None if info.type == fs.FileType.NotFound else self._entry(info)

    def children(self) -> list[Entry]:
        with self._reaching() as files:
            infos = files.get_file_info(fs.FileSelector(self._key, allow_not_found=True))
        return [(self / info.base_name)._entry(info) for info in sorted(infos, key=lambda info: info.base_name)]

    def open(self) -> pa.NativeFile:
        return open_remote(self)

    def read_bytes(self, offset: int = 0, length: int | None = None) -> bytes:
        with self._reaching() as files, files.open_input_file(self._key) as file:
            left = file.size() - offset
            return file.read_at(left if length is None else min(length, left), offset) if left > 0 else b""

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        # Spooled to disk, since closing pyarrow's stream would publish whatever a failed block had written.
        with tempfile.TemporaryFile(prefix="headframe-") as spool:
            yield cast(BinaryIO, spool)
            spool.seek(0)
            with self._reaching() as files, files.open_output_stream(self._key, compression=None) as stream:
                shutil.copyfileobj(spool, stream, 8 << 20)

    def rename(self, target: Self) -> None:
        if target.exists():
            raise FileExistsError(errno.EEXIST, "File exists", target.uri)
        self.replace(target)

    def replace(self, target: Self) -> None:
        with self._reaching() as files:
            files.copy_file(self._key, target._key)
            files.delete_file(self._key)

    def delete(self) -> None:
        if entry := self.stat():
            with suppress(FileNotFoundError), self._reaching() as files:
                (files.delete_dir if entry.is_dir else files.delete_file)(self._key)

    @contextmanager
    def _reaching(self) -> Iterator[fs.FileSystem]:
        """The providers' libraries have tried again already."""
        try:
            yield self.bucket.file_system
        except (OSError, pa.ArrowException) as error:
            if isinstance(error, FileNotFoundError) or _ABSENT.search(str(error)):
                raise FileNotFoundError(errno.ENOENT, "No such file or directory", self.uri) from None
            if isinstance(error, PermissionError) or _REFUSED.search(str(error)):
                remedy = "Give this process credentials that allow it."
                raise PermissionError(f"Access to {self} was refused: {str(error).rstrip('.')}. {remedy}") from None
            raise ClusterError(f"Cannot reach {self}: {error}. Check the bucket's name and endpoint.") from None

    def _entry(self, info: fs.FileInfo) -> Entry:
        # In whole seconds, since S3 gives fractions in a listing and none for a single object.
        seconds = (info.mtime_ns or 0) // 10**9
        return Entry(self, info.type == fs.FileType.Directory, info.size or 0, seconds * 10**9)


def _s3_options(bucket: str, site: Properties) -> dict[str, str | None]:
    def setting(name: str) -> str | None:
        return site.get(f"fs.s3a.bucket.{bucket}.{name}") or site.get(f"fs.s3a.{name}")

    endpoint = _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL") or setting("endpoint")
    if endpoint and "://" not in endpoint:
        endpoint = f"{'http' if setting('connection.ssl.enabled') == 'false' else 'https'}://{endpoint}"
    keys = [_variable(f"AWS_{name}") for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")]
    if not keys[0]:
        keys = [setting(name) for name in ("access.key", "secret.key", "session.token")]
    return {
        "endpoint_override": endpoint,
        "region": _variable("AWS_REGION", "AWS_DEFAULT_REGION") or setting("endpoint.region"),
        **dict(zip(("access_key", "secret_key", "session_token"), keys, strict=True)),
    }


def _azure_options(authority: str, site: Properties) -> dict[str, str | None]:
    if not (found := re.fullmatch(r"[\w$-]+@((\w+)\.dfs\.([\w.-]+))", authority)):
        raise HeadframeError("Write abfs://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH, with no key in it.")
    host, account, cloud = found.groups()
    return {
        "account_name": account,
        "account_key": _variable("AZURE_STORAGE_KEY") or site.get(f"fs.azure.account.key.{host}"),
        "blob_storage_authority": f".blob.{cloud}",
        "dfs_storage_authority": f".dfs.{cloud}",
    }


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
