"""The `hdfs` package's client, with retries across a restart or failover, and errors that give the remedy."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

import hdfs
import requests
import urllib3

from headframe.infra.hadoop.settings import Endpoint
from headframe.infra.hadoop.web import ClusterError, open_session, refused_login
from headframe.infra.processes import attempts
from headframe.schemas.errors import HeadframeError

Result = TypeVar("Result")

_ERRNO = {
    "FileNotFoundException": errno.ENOENT,
    "FileAlreadyExistsException": errno.EEXIST,
    "ParentNotDirectoryException": errno.ENOTDIR,
}


class WebHdfs(hdfs.Client):
    """We call its request methods, such as `_open`, since their public wrappers log a line for every call."""

    def __init__(self, endpoint: Endpoint, token: str | None = None, known_good: bool = False) -> None:
        super().__init__(";".join(endpoint.urls), timeout=endpoint.timeout, session=open_session(endpoint, token))
        self.endpoint = endpoint
        self._known_good = known_good

    _get_delegation_token = hdfs.client._Request("GET")
    _cancel_delegation_token = hdfs.client._Request("PUT")
    # The package takes the operation from the name, less its digits.
    _open_1 = hdfs.client._Request("GET", allow_redirects=False)

    def resolve(self, hdfs_path: str) -> str:
        """The package would expand `#LATEST`, which to us is a name like any other."""
        return hdfs_path

    def _request(self, method: str, url: str, **options: Any) -> requests.Response:
        response = super()._request(method, url, **options)
        if response.status_code == requests.codes.unauthorized:
            raise refused_login(f"HDFS at {self.url}")
        return response

    def call(self, uri: str, action: Callable[[], Result]) -> Result:
        """Do something that is safe to repeat. An address that has never answered gets one try only."""
        for _ in attempts(self.endpoint.timeout):
            try:
                result = action()
            except hdfs.HdfsError as error:
                self._known_good = True
                fault = self._explain(error, uri)
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                fault = self._explain_no_response(error, uri)
            else:
                self._known_good = True
                return result
            if not (isinstance(fault, ClusterError) and self._known_good):
                break
        # Not chained: the library's own message holds the URL, and so any token.
        raise fault

    def datanode_of(self, path: str, offset: int) -> str | None:
        """The address that a read of this byte is sent on to. None behind a gateway, or if the read would fail."""
        with suppress(hdfs.HdfsError, requests.RequestException):
            return urlsplit(self._open_1(path, offset=offset, length=1).headers.get("location", "")).netloc or None
        return None

    def put(self, path: str, data: Any, mode: str, datanode: str | None = None) -> None:
        """Write a new file. Through a `datanode`, write a single copy, which that node keeps."""
        offer = self._create(path, replication=1 if datanode else None, permission=mode)
        url = urlsplit(offer.headers.get("location", ""))
        if not (response := self._request("PUT", url._replace(netloc=datanode or url.netloc).geturl(), data=data)):
            raise hdfs.client._to_error(response)

    def write_on(self, datanode: str, path: str, data: bytes, mode: str) -> bool:
        with suppress(hdfs.HdfsError, requests.RequestException):
            self.put(path, data, mode, datanode)
            return True
        return False

    def get_token(self) -> str:
        return self.call(self.url, lambda: self._get_delegation_token("/").json())["Token"]["urlString"]

    def cancel_token(self, token: str) -> None:
        self.call(self.url, lambda: self._cancel_delegation_token("/", token=token))

    def _explain(self, error: hdfs.HdfsError, uri: str) -> Exception:
        kind, message = error.exception or "", str(error.message).strip().partition("\n")[0]
        if code := _ERRNO.get(kind) or ("is not a directory" in message and errno.ENOTDIR):
            return OSError(code, os.strerror(code), uri)
        if not kind:
            return HeadframeError(f"{self.url} does not answer as WebHDFS. Set HEADFRAME_WEBHDFS to its address.")
        if kind in ("AccessControlException", "SecurityException"):
            remedy = "Have the folder's owner grant access, or set HADOOP_USER_NAME to a user who has it."
            return PermissionError(f"HDFS refused access to {uri}: {message.rstrip('.')}. {remedy}")
        if "Quota" in kind:
            remedy = "Delete old data, lower `keep`, or have the quota raised with `hdfs dfsadmin`."
            return HeadframeError(f"An HDFS quota is used up, so {uri} cannot be written: {message}. {remedy}")
        if "safe mode" in message:
            passing = "turned off automatically" in error.message or "minimum" in error.message
            return (ClusterError if passing else HeadframeError)(
                f"The NameNode is in safe mode, so {uri} cannot be changed. Wait for it to finish starting, or "
                "check its disk and run `hdfs dfsadmin -safemode leave`."
            )
        if "could only be written to" in message or "Failed to find datanode" in message:
            return ClusterError(
                f"No DataNode can serve {uri}: they are down, or their disks are full. "
                "See `hdfs dfsadmin -report`, then start them or free some space."
            )
        if kind in ("InvalidPathException", "IllegalArgumentException", "PathComponentTooLongException"):
            return HeadframeError(f"HDFS does not accept the path {uri}: {message}. Choose a plainer name.")
        return ClusterError(f"HDFS failed on {uri}: {message} ({kind}). Check the cluster with `headframe doctor`.")

    def _explain_no_response(self, error: Exception, uri: str) -> ClusterError:
        address = urlsplit(getattr(getattr(error, "request", None), "url", "")).netloc
        if address and address not in self.url:
            return ClusterError(
                f"The NameNode sent us to the DataNode at {address} for {uri}, and it does not answer. Start it, "
                "or make that address reachable from here (see dfs.datanode.hostname)."
            )
        return ClusterError(
            f"HDFS does not answer at {self.url}. Start it (`headframe cluster start`, if it is on this machine), "
            "or set HADOOP_CONF_DIR or HEADFRAME_WEBHDFS to say where it is."
        )
