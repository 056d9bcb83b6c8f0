"""How to reach a cluster."""

import getpass
import os
import shutil
import sys
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, ValidationError, field_validator

from headframe.infra.folders import cluster_link
from headframe.infra.hadoop.site import default_authority, describes, namenode_urls, read_site, resource_manager_urls
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import HadoopProperties
from headframe.schemas.section import Section

LOOPBACK = ("127.0.0.1", "localhost")

VARIABLES = {
    "webhdfs": "HEADFRAME_WEBHDFS",
    "yarn": "HEADFRAME_YARN",
    "user": "HADOOP_USER_NAME",
    "kerberos": "HEADFRAME_KERBEROS",
    "conf_dir": "HADOOP_CONF_DIR",
    "hadoop_bin": "HEADFRAME_HADOOP_BIN",
    "streaming_jar": "HEADFRAME_STREAMING_JAR",
    "task_python": "HEADFRAME_TASK_PYTHON",
    "preinstalled": "HEADFRAME_PREINSTALLED",
    "timeout": "HEADFRAME_TIMEOUT",
}


class Endpoint(NamedTuple):
    """A web service of the cluster, and who we are to it."""

    urls: tuple[str, ...]
    user: str
    kerberos: bool
    timeout: float


class ClusterSettings(Section):
    """What is left unset comes from the environment, and then from Hadoop's configuration files."""

    webhdfs: str | None = None
    """The NameNode's web address, such as http://namenode:9870. Separate a failover pair with `;`."""
    yarn: str | None = None
    """The ResourceManager's web address, such as http://resourcemanager:8088, or several."""
    user: str | None = None
    kerberos: bool | None = None
    conf_dir: Path | None = None
    hadoop_bin: Path | None = None
    streaming_jar: Path | None = None
    task_python: str = f"python{sys.version_info.major}.{sys.version_info.minor}"
    """The interpreter on the nodes."""
    preinstalled: bool = False
    """Whether `task_python` has Headframe already, so that nothing need be shipped."""
    timeout: float = Field(60, gt=0)
    """Seconds to wait for an answer, or for a server to come back."""
    properties: HadoopProperties = {}
    """Hadoop properties on top of those in `conf_dir`."""

    @field_validator("webhdfs", "yarn")
    @classmethod
    def _plain_urls(cls, urls: str | None) -> str | None:
        for url in map(urlsplit, urls.split(";") if urls else []):
            if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
                raise ValueError("give http://HOST:PORT or https://HOST:PORT, with no user or password")
        return urls

    @cached_property
    def site(self) -> dict[str, str]:
        folder = self.conf_dir or self.home / "etc" / "hadoop"
        if self.conf_dir and not folder.is_dir():
            raise HeadframeError(f"{folder} is not a folder. Point HADOOP_CONF_DIR at the cluster's *-site.xml files.")
        return read_site(folder) | self.properties

    @property
    def home(self) -> Path:
        """Where Hadoop is installed."""
        if home := os.environ.get("HADOOP_HOME"):
            return Path(home)
        launcher = self.hadoop_bin or shutil.which("hadoop")
        return Path(launcher).resolve().parents[1] if launcher else Path("/opt/hadoop")

    def namenodes(self, root: str) -> Endpoint:
        """For a URI's scheme and authority."""
        scheme, _, authority = root.partition("://")
        default = default_authority(self.site)
        if scheme != "hdfs" and f"dfs.ha.namenodes.{authority}" not in self.site:
            return self._endpoint([f"{'https' if scheme == 'swebhdfs' else 'http'}://{authority}"])
        if self.webhdfs and describes(self.site, authority or default):
            return self._endpoint(self.webhdfs.split(";"))
        if not (authority or default):
            raise HeadframeError(
                "hdfs:/// names no NameNode. Write hdfs://HOST:PORT/PATH, or set HADOOP_CONF_DIR or HEADFRAME_WEBHDFS."
            )
        return self._endpoint(namenode_urls(self.site, authority or default))

    def resource_managers(self) -> Endpoint:
        if urls := self.yarn.split(";") if self.yarn else resource_manager_urls(self.site):
            return self._endpoint(urls)
        raise HeadframeError(
            "No ResourceManager is configured. Point HADOOP_CONF_DIR at the cluster's *-site.xml files, "
            "or use the store that `headframe cluster start` prints."
        )

    def streaming_command(self) -> tuple[Path, Path]:
        """The `hadoop` launcher and the Streaming jar."""
        launcher = self.hadoop_bin or self.home / "bin" / "hadoop"
        if not os.access(launcher, os.X_OK):
            raise HeadframeError(f"There is no Hadoop client at {launcher}. Set HADOOP_HOME or HEADFRAME_HADOOP_BIN.")
        jar = self.streaming_jar or min(self.home.glob("share/hadoop/tools/lib/hadoop-streaming*.jar"), default=None)
        if not (jar and jar.is_file()):
            raise HeadframeError(
                f"There is no Hadoop Streaming jar at {jar or self.home}. Set HEADFRAME_STREAMING_JAR to its path."
            )
        return launcher, jar

    def _endpoint(self, urls: list[str]) -> Endpoint:
        secure = self.site.get("hadoop.security.authentication", "").lower() == "kerberos"
        kerberos = secure if self.kerberos is None else self.kerberos
        return Endpoint(tuple(urls), self.user or getpass.getuser(), kerberos, self.timeout)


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


def _one_machine_cluster(uri: str) -> Path | None:
    host, _, port = urlsplit(uri).netloc.partition(":")
    if host in LOOPBACK and port.isdigit() and (link := cluster_link(int(port))).is_dir():
        return link.resolve()
    return None
