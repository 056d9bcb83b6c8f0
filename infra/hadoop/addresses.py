"""The web addresses of a cluster's servers, from its configuration."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from headframe.infra.hadoop.site import Properties, default_file_system, items

RPC_PORT = "8020"
_ANY_HOST = "0.0.0.0"
_NAMENODE_PORTS = {"http": 9870, "https": 9871}
_ROUTER_PORTS = {"http": 50071, "https": 50072}
_ROUTER_RPC = f"{_ANY_HOST}:8888"


def default_authority(site: Properties) -> str:
    """Empty unless the default file system is HDFS."""
    scheme, authority = default_file_system(site)
    return authority if scheme == "hdfs" else ""


def is_default(site: Properties, authority: str) -> bool:
    default = default_authority(site)
    return bool(default) and _with_port(authority) == _with_port(default)


def is_pair(site: Properties, authority: str) -> bool:
    return f"dfs.ha.namenodes.{authority}" in site


def namenode_urls(site: Properties, authority: str) -> list[str]:
    """The web addresses of the NameNodes of `hdfs://authority`. Empty if the configuration does not describe it."""
    prefix = "dfs.namenode.rpc-address"
    addresses = {name.removeprefix(prefix): value for name, value in site.items() if name.startswith(prefix)}
    if members := items(site.get(f"dfs.ha.namenodes.{authority}")):
        suffixes = {f".{authority}.{member}": member for member in members}
        return [_namenode_url(site, suffix, addresses.get(suffix, member)) for suffix, member in suffixes.items()]
    for suffix, address in addresses.items():
        if suffix == f".{authority}" or _with_port(address) == _with_port(authority):
            return [_namenode_url(site, suffix, address)]
    return [_namenode_url(site, "", authority)] if is_default(site, authority) else []


def usual_namenode_url(site: Properties, authority: str) -> str:
    """A guess, for a file system that the configuration does not describe."""
    return _namenode_url({"dfs.http.policy": site.get("dfs.http.policy", "")}, "", authority)


def is_same_namenode(authority: str, reported: str, urls: Sequence[str]) -> bool:
    """Whether `hdfs://authority` is the server at `urls`, which calls itself `reported`.

    A pair reports its name and no port, and a gateway reports nothing.
    """
    (host, port), (their_host, their_port) = _split(authority), _split(reported)
    if their_port and their_port != (port or RPC_PORT):
        return False
    if host.lower() == their_host.lower():
        return True
    hosts = [str(urlsplit(url).hostname) for url in urls] + [their_host] * bool(their_port)
    return host.lower() in hosts or _ip_address(host) in map(_ip_address, hosts)


def resource_manager_urls(site: Properties) -> list[str]:
    secure = site.get("yarn.http.policy") == "HTTPS_ONLY"
    scheme, key, port = ("https", "webapp.https.address", 8090) if secure else ("http", "webapp.address", 8088)
    urls = []
    for suffix in [f".{member}" for member in items(site.get("yarn.resourcemanager.ha.rm-ids"))] or [""]:
        web, host, rpc = (site.get(f"yarn.resourcemanager.{name}{suffix}") for name in (key, "hostname", "address"))
        if known := host or rpc or web:
            urls.append(_url(scheme, web, known, port))
    return urls


def _namenode_url(site: Properties, suffix: str, rpc_address: str) -> str:
    """Clients are told of a federation's router as if it were a NameNode, so only its port tells them apart."""
    scheme = "https" if site.get("dfs.http.policy") == "HTTPS_ONLY" else "http"
    own, shared = (site.get(f"dfs.namenode.{scheme}-address{each}") for each in (suffix, ""))
    is_router = _split(rpc_address)[1] == _split(site.get("dfs.federation.router.rpc-address", _ROUTER_RPC))[1]
    if is_router and not (suffix and own):
        return _url(
            scheme, _port_of(site.get(f"dfs.federation.router.{scheme}-address")), rpc_address, _ROUTER_PORTS[scheme]
        )
    return _url(scheme, own or _port_of(shared), rpc_address, _NAMENODE_PORTS[scheme])


def _url(scheme: str, address: str | None, other_address: str, default_port: int) -> str:
    """A server that listens on 0.0.0.0 is reached by the host of its other address."""
    host, port = _split(address or _ANY_HOST)
    return f"{scheme}://{_split(other_address)[0] if host == _ANY_HOST else host}:{port or default_port}"


def _port_of(address: str | None) -> str:
    """The address without its host. A setting that several servers share may name another server's host."""
    return f"{_ANY_HOST}:{_split(address or '')[1]}"


def _split(address: str) -> tuple[str, str]:
    host, _, port = address.partition(":")
    return host, port


def _with_port(address: str) -> str:
    host, port = _split(address)
    return f"{host.lower()}:{port or RPC_PORT}"


def _ip_address(host: str) -> str:
    with suppress(OSError, UnicodeError):
        return socket.gethostbyname(host)
    return host
