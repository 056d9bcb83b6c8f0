"""The `hdfs` package's client, with every reply checked, and retries across a restart or failover."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import parse_qs, quote, unquote, urljoin, urlsplit

import hdfs
import requests
import urllib3

from headframe.infra.hadoop.addresses import is_same_namenode
from headframe.infra.hadoop.settings import Endpoint
from headframe.infra.hadoop.web import ClusterError, login, open_session, refused_login
from headframe.infra.hadoop.webhdfs_errors import explain_refusal, explain_silence, not_webhdfs
from headframe.infra.processes import attempts
from headframe.schemas.errors import HeadframeError

Result = TypeVar("Result")
Status = dict[str, Any]
"""WebHDFS's FileStatus."""

_UNUSED_PATH = "/.headframe-probe"


class WebHdfs(hdfs.Client):
    """Each operation here is one try, to be made within `call`.

    They use the package's request methods, such as `_rename`, since its public ones log a line for every call.
    """

    def __init__(self, endpoint: Endpoint, token: str | None = None, known_good: bool = False) -> None:
        super().__init__(";".join(endpoint.urls), timeout=endpoint.timeout, session=open_session(endpoint, token))
        self.endpoint = endpoint
        self._login = login(endpoint, token)
        self._known_good, self._unconfirmed = known_good, endpoint.unconfirmed

    _get_delegation_token = hdfs.client._Request("GET")
    _open = hdfs.client._Request("GET", allow_redirects=False, stream=True)
    # The package would take the operation from the name, less its underscores.
    _list_status_batch = hdfs.client._Request("GET").to_method("LISTSTATUS_BATCH")

    def call(self, uri: str, action: Callable[[], Result]) -> Result:
        """Do something that is safe to repeat. An address that has never answered gets one try only."""
        for _ in attempts(self.endpoint.timeout):
            try:
                if self._unconfirmed:
                    self._confirm(self._unconfirmed)
                return action()
            except hdfs.HdfsError as error:
                fault = explain_refusal(error, uri)
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                fault = explain_silence(error, uri, self.url)
            except ClusterError as error:
                fault = error
            if not (isinstance(fault, ClusterError) and self._known_good):
                break
        # Not chained: the library's own message holds the URL, and so any token.
        raise fault

    def file_status(self, path: str) -> Status:
        return self._field(self._get_file_status(self._for_get(path)), "FileStatus")

    def list_page(self, path: str, after: str) -> tuple[list[Status], bool]:
        """The entries that follow a name, and whether there are more."""
        try:
            page = self._field(
                self._list_status_batch(self._for_get(path), startAfter=after or None), "DirectoryListing"
            )
        except hdfs.HdfsError as error:
            if "LISTSTATUS_BATCH" not in str(error.message):
                raise
            # A server that does not know the operation gives whole listings.
            return self._field(self._list_status(self._for_get(path)), "FileStatuses")["FileStatus"], False
        return page["partialListing"]["FileStatuses"]["FileStatus"], page["remainingEntries"] > 0

    def get(self, path: str, offset: int, length: int | None) -> bytes:
        response = self._open(self._for_get(path), offset=offset, length=length)
        if response.is_redirect:
            response = self._follow(response, "GET", stream=True)
        with response:
            self._expect(response, HTTPStatus.OK)
            # urllib3 1 would otherwise take a connection that is cut for the end of the file.
            response.raw.enforce_content_length = True
            return b"".join(response.raw.stream(1 << 24, decode_content=True))

    def put(self, path: str, data: Any, mode: int, datanode: str | None = None) -> None:
        """Write a new file. Through a `datanode`, write a single copy, which that node keeps."""
        offer = self._create(path, replication=1 if datanode else None, **self._permissions(mode))
        self._expect(self._follow(offer, "PUT", datanode, data=data), HTTPStatus.CREATED)

    def make_folders(self, path: str, mode: int) -> None:
        if not self._field(self._mkdirs(path, **self._permissions(mode)), "boolean"):
            raise ClusterError(f"HDFS at {self.url} did not make {path}. Check it with `headframe doctor`.")

    def move(self, path: str, target: str, replace: bool) -> bool:
        """True if the reply proves the move. HttpFS ignores `renameoptions`, and its boolean proves nothing."""
        response = self._rename(path, destination=target, renameoptions="OVERWRITE" if replace else "NONE")
        if response.content:
            self._field(response, "boolean")
        return not response.content

    def remove(self, path: str) -> bool:
        """False if nothing was removed."""
        return self._field(self._delete(path, recursive=True), "boolean")

    def set_mode(self, path: str, mode: int) -> None:
        self._expect(self._set_permission(path, permission=f"{mode:o}"), HTTPStatus.OK)

    def set_copies(self, path: str, copies: int) -> bool:
        return self._field(self._set_replication(path, replication=copies), "boolean")

    def new_token(self, renewer: str | None, kind: str | None) -> str:
        return self._field(self._get_delegation_token("/", renewer=renewer, kind=kind), "Token")["urlString"]

    def datanode_of(self, path: str, offset: int) -> str | None:
        """The address that a read of this byte is sent on to. None behind a gateway, or if the read would fail."""
        with (
            suppress(hdfs.HdfsError, requests.RequestException),
            self._open(self._for_get(path), offset=offset, length=1) as response,
        ):
            return urlsplit(response.headers.get("location", "")).netloc or None
        return None

    def write_on(self, datanode: str, path: str, data: bytes, mode: int) -> bool:
        with suppress(hdfs.HdfsError, requests.RequestException):
            self.put(path, data, mode, datanode)
            return True
        return False

    def namenode_name(self) -> str:
        """The NameNode's RPC address, or its failover pair's name; empty behind a gateway.

        It is taken from the redirect that answers CREATE. The redirect is not followed, so nothing is written.
        """
        offer = self._create(_UNUSED_PATH)
        return parse_qs(urlsplit(self._location(offer)).query).get("namenoderpcaddress", [""])[0]

    def resolve(self, hdfs_path: str) -> str:
        """The package would expand `#LATEST`, which to us is a name like any other."""
        return hdfs_path

    def _request(self, method: str, url: str, **options: Any) -> requests.Response:
        """A success, a redirect or Hadoop's own error. After a ConnectionError, the package tries the next URL."""
        if "params" in options:
            options["params"] = options["params"] | self._login
        response = super()._request(method, url, **options)
        self._known_good, status = True, response.status_code
        if status == HTTPStatus.UNAUTHORIZED:
            raise refused_login(f"HDFS at {self.url}")
        if response.is_redirect or (response.ok and "html" not in response.headers.get("content-type", "")):
            return response
        with suppress(ValueError, LookupError, TypeError):
            if response.json()["RemoteException"]["exception"] == "ObserverRetryOnActiveException":
                raise requests.ConnectionError(response=response)
            return response
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
            raise requests.ConnectionError(response=response)
        if status == HTTPStatus.FORBIDDEN:
            raise PermissionError(f"{self.url} refused a {method} request (HTTP 403). Have its administrator allow it.")
        raise not_webhdfs(self.url, status)

    def _follow(
        self, redirect: requests.Response, method: str, host: str | None = None, **options: Any
    ) -> requests.Response:
        url = urlsplit(self._location(redirect))
        # The NameNode leaves `+` as it is, which older DataNodes take for a space.
        path = quote(self._for_get(unquote(url.path)))
        response = self._request(method, url._replace(netloc=host or url.netloc, path=path).geturl(), **options)
        if not response.ok:
            raise hdfs.client._to_error(response)
        return response

    def _location(self, redirect: requests.Response) -> str:
        if not redirect.is_redirect:
            raise not_webhdfs(self.url, redirect.status_code)
        return urljoin(redirect.url, redirect.headers["location"])

    def _expect(self, response: requests.Response, status: HTTPStatus) -> None:
        if response.status_code != status:
            raise not_webhdfs(self.url, response.status_code)

    def _field(self, response: requests.Response, name: str) -> Any:
        try:
            # Not `response.json`, which reads Latin-1 if a gateway calls the reply text.
            return json.loads(response.content)[name]
        except (ValueError, LookupError, TypeError):
            raise not_webhdfs(self.url, response.status_code) from None

    def _permissions(self, mode: int) -> dict[str, str]:
        """WebHDFS leaves the umask to its caller. Under a default ACL, HDFS uses the unmasked mode instead."""
        return {"permission": f"{mode & ~self.endpoint.umask:o}", "unmaskedpermission": f"{mode:o}"}

    def _for_get(self, path: str) -> str:
        """The path for a NameNode's GET or any DataNode call: quoted once more if the server decodes it twice."""
        return quote(path) if ("%" in path or "+" in path) and self._decodes_twice else path

    @cached_property
    def _decodes_twice(self) -> bool:
        """Some releases decode a path twice (HDFS-14423), and so look for `a b` when asked for `a+b`."""
        try:
            self._get_file_status(f"{_UNUSED_PATH}-%41")
        except hdfs.HdfsError as error:
            if isinstance(explain_refusal(error, self.url), ClusterError):
                raise
            return f"{_UNUSED_PATH}-A" in str(error.message)
        return False

    def _confirm(self, authority: str) -> None:
        name = self.namenode_name()
        if not is_same_namenode(authority, name, self.endpoint.urls):
            found = f"serves hdfs://{name}" if name else "does not say which cluster it serves"
            raise HeadframeError(
                f"The configuration does not describe hdfs://{authority}, and {self.url} {found}. Point "
                "HADOOP_CONF_DIR at that cluster's files, or give its web address as webhdfs://HOST:PORT/PATH. For the "
                "cluster at HEADFRAME_WEBHDFS, write hdfs:///PATH."
            )
        self._unconfirmed = None
