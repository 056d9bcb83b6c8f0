"""How to reach a cluster."""

import getpass
import os
import shutil
import ssl
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, ValidationError, field_validator

from headframe.infra.folders import cluster_link
from headframe.infra.hadoop import addresses
from headframe.infra.hadoop.site import read_site, umask
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import HadoopProperties
from headframe.schemas.section import Section

LOOPBACK = ("127.0.0.1", "localhost")
PACKAGED_CONF_DIR = Path("/etc/hadoop/conf")

VARIABLES = {
    "webhdfs": "HEADFRAME_WEBHDFS",
    "yarn": "HEADFRAME_YARN",
    "user": "HADOOP_USER_NAME",
    "proxy_user": "HADOOP_PROXY_USER",
    "kerberos": "HEADFRAME_KERBEROS",
    "ca_bundle": "HEADFRAME_CA_BUNDLE",
    "http_proxy": "HEADFRAME_HTTP_PROXY",
    "conf_dir": "HADOOP_CONF_DIR",
    "hadoop_bin": "HEADFRAME_HADOOP_BIN",
    "streaming_jar": "HEADFRAME_STREAMING_JAR",
    "task_python": "HEADFRAME_TASK_PYTHON",
    "preinstalled": "HEADFRAME_PREINSTALLED",
    "packed_environment": "HEADFRAME_PACKED_ENVIRONMENT",
    "timeout": "HEADFRAME_TIMEOUT",
}


class Endpoint(NamedTuple):
    """A web service of the cluster, and who we are to it."""

    urls: tuple[str, ...]
    user: str
    kerberos: bool
    timeout: float
    proxy_user: str | None = None
    ca_bundle: str | None = None
    http_proxy: str | None = None
    umask: int = 0o022
    unconfirmed: str | None = None
    """A URI's authority, if `urls` are only thought to be its NameNode's. The server is asked before it is used."""
    launcher: tuple[str, ...] = ()
    """The command that runs Hadoop's own client, for what the service refuses to do."""


class ClusterSettings(Section):
    """What is left unset comes from the environment, and then from Hadoop's configuration files."""

    webhdfs: str | None = None
    """The NameNode's web address, such as http://namenode:9870. Separate a failover pair with `;`."""
    yarn: str | None = None
    """The ResourceManager's web address, such as http://resourcemanager:8088, or several."""
    user: str | None = None
    proxy_user: str | None = None
    """The user to act for, as Hadoop's `doAs`."""
    kerberos: bool | None = None
    ca_bundle: Path | None = None
    """The certificate authorities to trust, as PEM."""
    http_proxy: str | None = None
    """The driver's way to the cluster. Like Hadoop's client, it ignores the variable `http_proxy`."""
    conf_dir: Path | None = None
    hadoop_bin: Path | None = None
    streaming_jar: Path | None = None
    task_python: str = f"python{sys.version_info.major}.{sys.version_info.minor}"
    """The interpreter on the nodes."""
    preinstalled: bool = False
    """Whether `task_python` has Headframe already, so that nothing need be shipped."""
    packed_environment: Path | None = None
    """An archive of a Python and Headframe's libraries, as conda-pack makes, for tasks to run in."""
    timeout: float = Field(60, gt=0)
    """Seconds to wait for an answer, or for a server to come back."""
    properties: HadoopProperties = {}
    """Hadoop properties on top of those in `conf_dir`."""

    @field_validator("webhdfs", "yarn", "http_proxy")
    @classmethod
    def _plain_urls(cls, urls: str | None) -> str | None:
        for url in map(urlsplit, urls.split(";") if urls else []):
            if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
                raise ValueError("give http://HOST:PORT or https://HOST:PORT, with no user or password")
        return urls

    @cached_property
    def site(self) -> dict[str, str]:
        if self.conf_dir and not self.conf_dir.is_dir():
            raise HeadframeError(
                f"{self.conf_dir} is not a folder. Point HADOOP_CONF_DIR at the cluster's *-site.xml files."
            )
        return (read_site(self.site_folder) if self.site_folder else {}) | self.properties

    @cached_property
    def site_folder(self) -> Path | None:
        """A release that was only unpacked has site files with nothing in them, which are passed over."""
        return self.conf_dir or next(filter(read_site, [self.home / "etc" / "hadoop", PACKAGED_CONF_DIR]), None)

    @property
    def home(self) -> Path:
        """Where Hadoop is installed."""
        if home := os.environ.get("HADOOP_HOME"):
            return Path(home)
        launcher = self.hadoop_bin or shutil.which("hadoop")
        return Path(launcher).resolve().parents[1] if launcher else Path("/opt/hadoop")

    @property
    def client_variables(self) -> dict[str, str]:
        """The environment variables that give Hadoop's own client these settings. An empty one is to be unset."""
        given = {"CONF_DIR": self.site_folder, "USER_NAME": self.user, "PROXY_USER": self.proxy_user}
        return {f"HADOOP_{name}": str(value or "") for name, value in given.items()}

    @property
    def _launcher(self) -> Path:
        return self.hadoop_bin or self.home / "bin" / "hadoop"

    def namenodes(self, root: str) -> Endpoint:
        """WebHDFS for `root`, which is a URI's scheme and authority."""
        scheme, _, authority = root.partition("://")
        site, given = self.site, self.webhdfs.split(";") if self.webhdfs else []
        if scheme != "hdfs":
            web = "https" if scheme == "swebhdfs" else "http"
            policy = {"dfs.http.policy": f"{web.upper()}_ONLY"}
            is_pair = addresses.is_pair(site, authority)
            return self._endpoint(
                addresses.namenode_urls(site | policy, authority) if is_pair else [f"{web}://{authority}"]
            )
        if given and (not authority or addresses.is_default(site, authority)):
            return self._endpoint(given)
        if not (authority := authority or addresses.default_authority(site)):
            raise HeadframeError(
                "hdfs:/// names no NameNode. Write hdfs://HOST:PORT/PATH, or set HADOOP_CONF_DIR or HEADFRAME_WEBHDFS."
            )
        if urls := addresses.namenode_urls(site, authority):
            return self._endpoint(urls)
        if not given or addresses.default_authority(site):
            given = [addresses.usual_namenode_url(site, authority)]
        return self._endpoint(given)._replace(unconfirmed=authority)

    def resource_managers(self) -> Endpoint:
        if urls := self.yarn.split(";") if self.yarn else addresses.resource_manager_urls(self.site):
            variables = [f"{name}={value}" for name, value in self.client_variables.items() if value]
            return self._endpoint(urls)._replace(launcher=("env", *variables, str(self._launcher)))
        raise HeadframeError(
            "No ResourceManager is configured. Point HADOOP_CONF_DIR at the cluster's *-site.xml files, "
            "or use the store that `headframe cluster start` prints."
        )

    def streaming_command(self) -> tuple[Path, Path]:
        """The `hadoop` launcher and the Streaming jar."""
        launcher = self._launcher
        if not os.access(launcher, os.X_OK):
            raise HeadframeError(f"There is no Hadoop client at {launcher}. Set HADOOP_HOME or HEADFRAME_HADOOP_BIN.")
        # Where Apache's release keeps it, and where vendors' packages do.
        folders = [self.home / "share" / "hadoop" / "tools" / "lib", self.home.parent / "hadoop-mapreduce"]
        found = (jar for folder in folders for jar in sorted(folder.glob("hadoop-streaming*.jar")))
        jar = self.streaming_jar or next(found, None)
        if not (jar and jar.is_file()):
            raise HeadframeError(
                f"There is no Hadoop Streaming jar at {jar or self.home}. Set HEADFRAME_STREAMING_JAR to its path."
            )
        return launcher, jar

    def _endpoint(self, urls: list[str]) -> Endpoint:
        secure = self.site.get("hadoop.security.authentication", "").lower() == "kerberos"
        kerberos = secure if self.kerberos is None else self.kerberos
        return Endpoint(
            tuple(dict.fromkeys(url.rstrip("/") for url in urls)),
            self.user or ("" if kerberos else _system_user()),
            kerberos,
            self.timeout,
            self.proxy_user,
            self._authorities() if any(url.startswith("https:") for url in urls) else None,
            self.http_proxy,
            umask(self.site),
        )

    def _authorities(self) -> str | None:
        """None leaves the public authorities that requests brings."""
        named = (os.environ.get(name) for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))
        bundle = self.ca_bundle or next(filter(None, named), None) or ssl.get_default_verify_paths().cafile
        if bundle and not Path(bundle).exists():
            raise HeadframeError(f"{bundle} does not exist. Set HEADFRAME_CA_BUNDLE to a file of PEM certificates.")
        return str(Path(bundle).absolute()) if bundle else None


def settings_for(uri: str, chosen: ClusterSettings | None = None) -> ClusterSettings:
    """The settings for a URI: those `chosen`, and for the rest the environment's."""
    given: dict[str, Any] = {field: os.environ[name] for field, name in VARIABLES.items() if os.environ.get(name)}
    if chosen:
        given |= chosen.model_dump(exclude_unset=True, exclude_none=True)
    if folder := _one_machine_cluster(uri):
        # The environment may describe another cluster, whose addresses must not be mixed in.
        given = {field: given[field] for field in given.keys() & {"user", "timeout", "properties"}} | {
            "conf_dir": folder / "conf",
            "hadoop_bin": folder / "bin" / "hadoop",
            "streaming_jar": folder / "hadoop-streaming.jar",
            "task_python": sys.executable,
            "preinstalled": True,
        }
    try:
        return ClusterSettings(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise HeadframeError(f"{VARIABLES[str(fault['loc'][0])]} is not usable: {fault['msg']}.") from None


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise HeadframeError("This process's user has no name, as in some containers. Set HADOOP_USER_NAME.") from None


def _one_machine_cluster(uri: str) -> Path | None:
    host, _, port = urlsplit(uri).netloc.partition(":")
    # A user with no home, or one that is closed to them, has started no cluster.
    with suppress(RuntimeError, PermissionError):
        if host in LOOPBACK and port.isdigit() and (link := cluster_link(int(port))).is_dir():
            return link.resolve()
    return None
