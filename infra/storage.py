"""From a URI to its location."""

from pathlib import Path

from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Connection, Location
from headframe.schemas.errors import HeadframeError

OBJECT_STORES = ("s3", "s3a", "gs", "abfs", "abfss")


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
    scheme = scheme.lower()
    # These are imported here, so that a local run loads no HTTP client.
    if scheme in OBJECT_STORES:
        from headframe.infra.object_storage import ObjectLocation

        return ObjectLocation(f"{scheme}://{authority}", path, connection)
    if "@" in authority:
        raise HeadframeError(f"A {scheme}:// URI takes no user or password. Set HADOOP_USER_NAME, or use Kerberos.")
    if scheme in ("hdfs", "webhdfs", "swebhdfs"):
        from headframe.infra.hdfs_storage import HdfsLocation

        return HdfsLocation(f"{scheme}://{authority}", path, connection)
    if scheme == "viewfs":
        from headframe.infra.hadoop import settings, viewfs

        site = settings.settings_for("viewfs://", connection.settings).site
        return locate(viewfs.resolve(site, authority, path), connection)
    raise HeadframeError(f"Cannot reach {uri}: use a local path, or hdfs://, viewfs://, s3a://, gs:// or abfs://.")
