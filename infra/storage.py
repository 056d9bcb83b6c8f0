"""From a URI to its location."""

from pathlib import Path

from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Connection, Location
from headframe.schemas.errors import HeadframeError


def locate(uri: str | Path | Location, connection: Connection | None = None) -> Location:
    if isinstance(uri, Location):
        return uri
    connection = connection or Connection()
    scheme, separator, path = str(uri).partition("://")
    if not separator:
        return LocalLocation(Path(uri).expanduser(), connection)
    if scheme == "file":
        return LocalLocation(path, connection)
    authority, _, path = path.partition("/")
    if "@" in authority:
        raise HeadframeError(f"A {scheme}:// URI takes no user or password. Set HADOOP_USER_NAME, or use Kerberos.")
    if scheme.lower() in ("hdfs", "webhdfs", "swebhdfs"):
        # Imported here, so that a local run loads no HTTP client.
        from headframe.infra.hdfs_storage import HdfsLocation

        return HdfsLocation(f"{scheme.lower()}://{authority}", path, connection)
    raise HeadframeError(f"Cannot reach {uri}: use a local path or an hdfs:// URI.")
