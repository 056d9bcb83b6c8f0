"""From a `viewfs://` URI to the file system that the site's mount table puts there."""

import posixpath
import re
from fnmatch import fnmatchcase

from headframe.infra.hadoop.site import Properties, default_file_system
from headframe.schemas.errors import HeadframeError


def resolve(site: Properties, table: str, path: str) -> str:
    """The URI of `viewfs://table/path`, which may be a glob. It must lie within one mount."""
    uri, names = f"viewfs://{table}/{path}", _names(path)
    scheme, default = default_file_system(site)
    table = table or (default if scheme == "viewfs" else "")
    table = table or site.get("fs.viewfs.mounttable.default.name.key", "default")
    prefix = f"fs.viewfs.mounttable.{table}."
    entries = {name.removeprefix(prefix): target for name, target in site.items() if name.startswith(prefix)}
    if not entries:
        raise HeadframeError(
            f"The configuration has no mount table {table!r}, for {uri}. "
            "Point HADOOP_CONF_DIR at the cluster's *-site.xml files."
        )
    mounts = {_names(key.removeprefix("link.")): target for key, target in entries.items() if key.startswith("link.")}
    # A link by pattern comes before the fallback, which may therefore be the wrong answer.
    if (root := entries.get("linkMergeSlash") or entries.get("linkFallback")) and not any(
        key.startswith(("linkRegex", "linkNfly", "linkMerge.")) for key in entries
    ):
        mounts[()] = root
    nearest = max((mount for mount in mounts if names[: len(mount)] == mount), key=len, default=None)
    others = [mount for mount in mounts if names[: len(mount)] != mount and _may_reach(names, mount)]
    if others or nearest is None:
        choices = ", ".join(sorted("/" + "/".join(mount) for mount in others or mounts)[:10])
        raise HeadframeError(f"{uri} does not lie within one plain mount. Name a path in one of these: {choices}.")
    target = re.sub(r"^(file:)?/+", "file:///", mounts[nearest])
    if target.startswith("viewfs:"):
        raise HeadframeError(f"{uri} is mounted on another mount table, {target}. Name that path instead.")
    return posixpath.join(target, *names[len(nearest) :])


def _names(path: str) -> tuple[str, ...]:
    return tuple(filter(None, posixpath.normpath(f"/{path}").split("/")))


def _may_reach(patterns: tuple[str, ...], mount: tuple[str, ...]) -> bool:
    """Whether a folder or glob could take in files of this mount."""
    for pattern, name in zip(patterns, mount, strict=False):
        if pattern == "**":
            return True
        if not fnmatchcase(name, re.sub(r"\{.*\}", "*", pattern)):
            return False
    return True
