"""From a URI to its location."""

from pathlib import Path

from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Location
from headframe.schemas.errors import HeadframeError


def locate(uri: str | Path | Location) -> Location:
    if isinstance(uri, Location):
        return uri
    scheme, separator, path = str(uri).partition("://")
    if not separator:
        return LocalLocation(Path(uri).expanduser())
    if scheme == "file":
        return LocalLocation(path)
    raise HeadframeError(f"Cannot reach {uri}: use a local path or an hdfs:// URI.")
