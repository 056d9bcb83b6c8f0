"""Hadoop's configuration files."""

import os
import re
from collections.abc import Iterator, Mapping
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
_CLIENT_FILES = ("core-site.xml", "hdfs-site.xml", "hdfs-rbf-site.xml", "mapred-site.xml", "yarn-site.xml")
_XINCLUDE = "{http://www.w3.org/2001/XInclude}"
_REFERENCE = re.compile(r"\$\{([^${}\s]+)\}")
_VARIABLE = re.compile(r"env\.(\w+)(?:(:?)-(.*))?")
_MAX_DEPTH = 20


def read_site(folder: Path) -> dict[str, str]:
    """As Hadoop's client reads it: the last value wins unless an earlier one is final, and references are expanded."""
    found: dict[str, str] = {}
    final = set()
    for path in (folder / name for name in _CLIENT_FILES):
        for fields in _properties(_parse(path), (path,)) if path.exists() else []:
            name = fields.get("name", "")
            if name not in final and fields.get("value"):
                found[name] = fields["value"]
            if fields.get("final") == "true":
                final.add(name)
    return {name: _expanded(value, found) for name, value in found.items()}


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


def items(text: str | None) -> list[str]:
    """The items of a property that lists them with commas or spaces."""
    return (text or "").replace(",", " ").split()


def default_file_system(site: Properties) -> tuple[str, str]:
    """Its scheme and authority."""
    scheme, _, rest = (site.get("fs.defaultFS") or site.get("fs.default.name", "")).partition("://")
    return scheme.lower(), rest.partition("/")[0]


def umask(site: Properties) -> int:
    """Given in octal, or as the permissions that it leaves: `u=rwx,g=rx,o=`."""
    text = site.get("fs.permissions.umask-mode", "022")
    if re.fullmatch(r"[0-7]{3,4}", text):
        return int(text, 8) & 0o777
    allowed = 0
    for clause in items(text):
        if not (found := re.fullmatch(r"([ugoa]*)[=+]([-rwx]*)", clause)):
            raise HeadframeError(f"fs.permissions.umask-mode is {text!r}. Give it in octal, such as 022.")
        bits = sum(bit for letter, bit in zip("rwx", (4, 2, 1), strict=True) if letter in found[2])
        for who in (found[1] or "a").replace("a", "ugo"):
            allowed |= bits << 3 * "ogu".index(who)
    return 0o777 & ~allowed


def _parse(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, OSError) as error:
        raise HeadframeError(f"{path} cannot be read as XML ({error}). Copy it from the cluster again.") from None


def _properties(element: ElementTree.Element, files: tuple[Path, ...]) -> Iterator[dict[str, str]]:
    """Each property's fields. `files` ends with the element's own file, after those that include it."""
    if element.tag == "property":
        yield element.attrib | {field.tag: (field.text or "").strip() for field in element}
    elif element.tag == f"{_XINCLUDE}include":
        path = files[-1].parent / re.sub(r"^file:(//)?", "", element.get("href", ""))
        fallback = element.find(f"{_XINCLUDE}fallback")
        if len(files) > _MAX_DEPTH:
            raise HeadframeError(f"{path} includes itself. Copy it from the cluster again.")
        if fallback is None or path.exists():
            yield from _properties(_parse(path), (*files, path))
        else:
            yield from _properties(fallback, files)
    else:
        for child in element:
            yield from _properties(child, files)


def _expanded(value: str, site: Properties) -> str:
    def look_up(reference: re.Match[str]) -> str:
        if variable := _VARIABLE.fullmatch(reference[1]):
            name, unless_empty, default = variable.groups()
            found = os.environ.get(name)
            if found is None or (unless_empty and not found):
                return reference[0] if default is None else default
            return found
        return site.get(reference[1], reference[0])

    for _ in range(_MAX_DEPTH):
        value, before = _REFERENCE.sub(look_up, value), value
        if value == before:
            break
    return value
