"""The ResourceManager, through its REST API."""

import subprocess
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple

import requests

from headframe.infra.hadoop.settings import Endpoint
from headframe.infra.hadoop.web import ClusterError, login, open_session, refused_login, untrusted
from headframe.infra.processes import attempts
from headframe.schemas.errors import HeadframeError, TransientError

_UNFINISHED = "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING"
_APPLICATION_COMMAND = "org.apache.hadoop.yarn.client.cli.ApplicationCLI"
_API = "/ws/v1/cluster/"


class Capacity(NamedTuple):
    nodes: int
    cores: int
    memory_mb: int


class UnknownApplication(TransientError):
    """YARN keeps a limited number of finished applications, and none over a restart unless recovery is on."""


class _Forbidden(HeadframeError):
    pass


class Yarn:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.url = endpoint.urls[0]
        """The ResourceManager that answered last."""
        self._known_good = False

    def capacity(self) -> Capacity:
        """A ResourceManager that has just taken over knows of no node until they report, so that is waited for."""
        for _ in attempts(self.endpoint.timeout):
            metrics = self._call("GET", "metrics", "clusterMetrics")
            if metrics["activeNodes"] and metrics["totalVirtualCores"]:
                return Capacity(metrics["activeNodes"], metrics["totalVirtualCores"], metrics["totalMB"])
        raise ClusterError(
            f"YARN at {self.url} has no working NodeManager ({metrics['unhealthyNodes']} unhealthy, "
            f"{metrics['lostNodes']} lost). Start one, or free the disk of one that is unhealthy."
        )

    def application(self, name: str) -> dict[str, Any]:
        return self._call("GET", f"apps/{name}", "app")

    def page(self, name: str) -> str:
        return f"{self.url}/cluster/app/{name}"

    def unfinished(self, tag: str) -> list[str]:
        found = self._call("GET", "apps", "apps", {"states": _UNFINISHED, "applicationTags": tag})
        return [application["id"] for application in (found or {}).get("app", [])]

    def kill(self, tag: str) -> None:
        """Return once no application with this tag is left."""
        for _ in attempts(self.endpoint.timeout):
            if not (names := self.unfinished(tag)):
                return
            for name in names:
                with suppress(UnknownApplication):
                    self._kill(name)
        raise ClusterError(f"{names[0]} would not stop. Stop it with `yarn application -kill`, and run again.")

    def master_logs(self, name: str) -> str:
        """The end of what the application master's container wrote, as far as its node still has it."""
        text, params = "", {"size": "-100000", **login(self.endpoint)}
        with suppress(requests.RequestException, HeadframeError, KeyError), open_session(self.endpoint) as session:
            node, _, rest = self.application(name)["amContainerLogs"].partition("/node/containerlogs/")
            for file in ("stdout", "stderr", "syslog"):
                url = f"{node}/ws/v1/node/containers/{rest.partition('/')[0]}/logs/{file}"
                text += session.get(url, params=params, timeout=self.endpoint.timeout).text
        return text

    def _kill(self, name: str) -> None:
        try:
            self._call("PUT", f"apps/{name}/state", "state", json={"state": "KILLED"})
        except _Forbidden:
            # A site may leave its web pages open to all, and then allows no change through them.
            command = [*self.endpoint.launcher, _APPLICATION_COMMAND, "application", "-kill", name]
            with suppress(OSError, subprocess.SubprocessError):
                subprocess.run(command, capture_output=True, check=True, timeout=self.endpoint.timeout)
                return
            raise

    def _call(self, method: str, path: str, field: str, params: dict[str, str] | None = None, **options: Any) -> Any:
        """A field of the reply. A failover or restart is waited for, unless no address has ever answered."""
        options |= {"params": (params or {}) | login(self.endpoint), "timeout": self.endpoint.timeout}
        # A session for each call, since `kill` may interrupt another from a signal handler.
        with open_session(self.endpoint) as session:
            for _ in attempts(self.endpoint.timeout):
                for url in dict.fromkeys([self.url, *self.endpoint.urls]):
                    try:
                        response = session.request(method, f"{url}{_API}{path}", **options)
                    except requests.RequestException as error:
                        if fault := untrusted(f"YARN at {url}", error):
                            raise fault from None
                        # Two that stand by may each send us to the other.
                        self._known_good |= isinstance(error, requests.TooManyRedirects)
                        continue
                    self._known_good = True
                    _raise_if_refused(response, url, path)
                    # One that stands by, and knows of no active one, answers in plain text.
                    with suppress(ValueError, LookupError, TypeError):
                        found = response.json()[field]
                        self.url = response.url.partition(_API)[0]
                        return found
                if not self._known_good:
                    break
        raise ClusterError(
            f"YARN does not answer at {';'.join(self.endpoint.urls)}. Start it (`headframe cluster start`, if it is "
            "on this machine), or set HADOOP_CONF_DIR or HEADFRAME_YARN to say where it is."
        )


def _raise_if_refused(response: requests.Response, url: str, path: str) -> None:
    status = response.status_code
    if status == HTTPStatus.UNAUTHORIZED:
        raise refused_login(f"YARN at {url}")
    if status == HTTPStatus.FORBIDDEN:
        raise _Forbidden(
            f"YARN at {url} refused {response.request.method} {path}. Set HADOOP_USER_NAME to a user who may do that, "
            "and check that any HADOOP_PROXY_USER is allowed."
        )
    if status == HTTPStatus.NOT_FOUND and "NotFoundException" in response.text and path.startswith("apps/"):
        raise UnknownApplication(f"YARN at {url} no longer knows {path.split('/')[1]}. Run again.")
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST):
        raise HeadframeError(f"{url} does not answer as YARN (HTTP {status}). Set HEADFRAME_YARN to its address.")
