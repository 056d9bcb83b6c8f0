"""The ResourceManager, through its REST API."""

from contextlib import suppress
from typing import Any, NamedTuple

import requests

from headframe.infra.hadoop.settings import Endpoint
from headframe.infra.hadoop.web import ClusterError, open_session, refused_login
from headframe.infra.processes import attempts
from headframe.schemas.errors import HeadframeError

_UNFINISHED = "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING"


class Capacity(NamedTuple):
    nodes: int
    cores: int
    memory_mb: int


class Yarn:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.url = endpoint.urls[0]
        """The ResourceManager that answered last."""

    def capacity(self) -> Capacity:
        metrics = self._call("GET", "metrics")["clusterMetrics"]
        if not metrics["activeNodes"]:
            raise ClusterError(
                f"YARN at {self.url} has no working NodeManager ({metrics['unhealthyNodes']} unhealthy, "
                f"{metrics['lostNodes']} lost). Start one, or free the disk of one that is unhealthy."
            )
        return Capacity(metrics["activeNodes"], metrics["totalVirtualCores"], metrics["totalMB"])

    def application(self, name: str) -> dict[str, Any]:
        return self._call("GET", f"apps/{name}")["app"]

    def page(self, name: str) -> str:
        return f"{self.url}/cluster/app/{name}"

    def unfinished(self, tag: str) -> list[str]:
        found = self._call("GET", "apps", params={"states": _UNFINISHED, "applicationTags": tag})["apps"]
        return [application["id"] for application in (found or {}).get("app", [])]

    def kill(self, tag: str) -> None:
        """Return once no application with this tag is left."""
        for _ in attempts(self.endpoint.timeout):
            if not (names := self.unfinished(tag)):
                return
            for name in names:
                self._call("PUT", f"apps/{name}/state", json={"state": "KILLED"})
        raise ClusterError(f"{names[0]} would not stop. Stop it with `yarn application -kill`, and run again.")

    def master_logs(self, name: str) -> str:
        """The end of what the application master's container wrote, as far as its node still has it."""
        text = ""
        with suppress(requests.RequestException, ClusterError, KeyError), open_session(self.endpoint) as session:
            node, _, rest = self.application(name)["amContainerLogs"].partition("/node/containerlogs/")
            for file in ("stderr", "syslog"):
                url = f"{node}/ws/v1/node/containers/{rest.partition('/')[0]}/logs/{file}?size=-100000"
                text += session.get(url, timeout=self.endpoint.timeout).text
        return text

    def _call(self, method: str, path: str, **options: Any) -> Any:
        # A session for each call, since `kill` may interrupt another from a signal handler.
        with open_session(self.endpoint) as session:
            for url in dict.fromkeys([self.url, *self.endpoint.urls]):
                with suppress(requests.RequestException):
                    address = f"{url.rstrip('/')}/ws/v1/cluster/{path}"
                    response = session.request(method, address, timeout=self.endpoint.timeout, **options)
                    if response.status_code == requests.codes.unauthorized:
                        raise refused_login(f"YARN at {url}")
                    if response.status_code == requests.codes.forbidden:
                        raise HeadframeError(f"YARN refused {method} {address}. Set HADOOP_USER_NAME to its owner.")
                    response.raise_for_status()
                    self.url = url.rstrip("/")
                    return response.json()
        raise ClusterError(
            f"YARN does not answer at {';'.join(self.endpoint.urls)}. Start it (`headframe cluster start`, if it is "
            "on this machine), or set HADOOP_CONF_DIR or HEADFRAME_YARN to say where it is."
        )
