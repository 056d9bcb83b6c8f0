"""Hadoop's configuration files, and the addresses in them."""

import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from headframe.schemas.errors import HeadframeError

Properties = Mapping[str, str]

_FILE_BY_PREFIX = {
    "yarn.scheduler.capacity.": "capacity-scheduler.xml",
    "yarn.app.mapreduce.": "mapred-site.xml",
    "mapreduce.": "mapred-site.xml",
    "yarn.": "yarn-site.xml",
    "dfs.": "hdfs-site.xml",
    "security.": "hadoop-policy.xml",
    "": "core-site.xml",
}


def read_site(folder: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for path in sorted(folder.glob("*-site.xml")):
        try:
            entries = ElementTree.parse(path).iter("property")
        except ElementTree.ParseError as error:
            raise HeadframeError(f"{path} is not valid XML ({error}). Copy it from the cluster again.") from None
        found |= {entry.findtext("name", "").strip(): entry.findtext("value", "").strip() for entry in entries}
    return {
        name: re.sub(r"\$\{(.+?)\}", lambda reference: found.get(reference[1], reference[0]), value)
        for name, value in found.items()
    }


def write_site(folder: Path, properties: Mapping[str, object]) -> None:
    """Put each property in the file where Hadoop looks for it."""
    files = {name: ElementTree.Element("configuration") for name in _FILE_BY_PREFIX.values()}
    for name, value in properties.items():
        file = next(file for prefix, file in _FILE_BY_PREFIX.items() if name.startswith(prefix))
        entry = ElementTree.SubElement(files[file], "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = as_text(value)
    for file, root in files.items():
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(folder / file, encoding="utf-8")


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def namenode_urls(site: Properties, authority: str) -> list[str]:
    """The web addresses behind `hdfs://authority`, which may name a pair of NameNodes."""
    scheme, port = ("https", 9871) if site.get("dfs.http.policy") == "HTTPS_ONLY" else ("http", 9870)
    if members := _items(site.get(f"dfs.ha.namenodes.{authority}")):
        return [
            _url(
                scheme,
                site.get(f"dfs.namenode.{scheme}-address.{authority}.{member}"),
                site.get(f"dfs.namenode.rpc-address.{authority}.{member}", member),
                port,
            )
            for member in members
        ]
    address = site.get(f"dfs.namenode.{scheme}-address") if describes(site, authority) else None
    return [_url(scheme, address, authority, port)]


def resource_manager_urls(site: Properties) -> list[str]:
    secure = site.get("yarn.http.policy") == "HTTPS_ONLY"
    scheme, key, port = ("https", "webapp.https.address", 8090) if secure else ("http", "webapp.address", 8088)
    urls = []
    for suffix in [f".{member}" for member in _items(site.get("yarn.resourcemanager.ha.rm-ids"))] or [""]:
        web, host, rpc = (site.get(f"yarn.resourcemanager.{name}{suffix}") for name in (key, "hostname", "address"))
        if known := host or rpc or web:
            urls.append(_url(scheme, web, known, port))
    return urls


def default_authority(site: Properties) -> str:
    scheme, _, rest = site.get("fs.defaultFS", "").partition("://")
    return rest.strip("/") if scheme == "hdfs" else ""


def describes(site: Properties, authority: str) -> bool:
    """False if the configuration is that of another file system."""
    default = default_authority(site)
    return not default or authority.removesuffix(":8020").lower() == default.removesuffix(":8020").lower()


def _url(scheme: str, address: str | None, other_address: str, default_port: int) -> str:
    """A server that listens on 0.0.0.0 is reached by the host of its other address."""
    host, _, port = (address or "0.0.0.0").partition(":")
    return f"{scheme}://{_host(other_address) if host == '0.0.0.0' else host}:{port or default_port}"


def _host(address: str) -> str:
    return address.partition(":")[0]


def _items(text: str | None) -> list[str]:
    return (text or "").replace(",", " ").split()
