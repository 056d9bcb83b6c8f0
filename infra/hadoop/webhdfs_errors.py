"""From WebHDFS's errors to ours, which give the remedy. A `ClusterError` is worth another try."""

import errno
import os
from urllib.parse import urlsplit

import hdfs

from headframe.infra.hadoop.web import ClusterError, untrusted
from headframe.schemas.errors import HeadframeError, TransientError

_ERRNO_BY_KIND = {
    "FileNotFoundException": errno.ENOENT,
    "FileAlreadyExistsException": errno.EEXIST,
    "ParentNotDirectoryException": errno.ENOTDIR,
}
_ERRNO_BY_TEXT = {
    "is not a directory": errno.ENOTDIR,
    "Path is not a file": errno.EISDIR,
    "must both be directories": errno.EEXIST,
}
_BAD_PATH = ("InvalidPathException", "IllegalArgumentException", "PathComponentTooLongException")
_LASTING = ("SnapshotException", "SnapshotAccessControlException", "MaxDirectoryItemsExceededException")


def not_webhdfs(url: str, status: int) -> HeadframeError:
    return HeadframeError(f"{url} does not answer as WebHDFS (HTTP {status}). Set HEADFRAME_WEBHDFS to its address.")


def explain_refusal(error: hdfs.HdfsError, uri: str) -> Exception:
    kind, message = error.exception or "", str(error.message).strip().partition("\n")[0]
    if code := _ERRNO_BY_KIND.get(kind) or next((code for text, code in _ERRNO_BY_TEXT.items() if text in message), 0):
        return OSError(code, os.strerror(code), uri)
    if "impersonate" in message or "Unauthorized connection for super-user" in message:
        remedy = "Have hadoop.proxyuser.* allow it, or unset HADOOP_PROXY_USER."
        return PermissionError(f"HDFS refused access to {uri}: {message.rstrip('.')}. {remedy}")
    if kind == "InvalidToken" or "InvalidToken" in message:
        return TransientError("HDFS no longer accepts the job's token, which has reached its lifetime. Run again.")
    if kind in ("AccessControlException", "SecurityException"):
        remedy = "Have the folder's owner grant access, or set HADOOP_USER_NAME to a user who has it."
        return PermissionError(f"HDFS refused access to {uri}: {message.rstrip('.')}. {remedy}")
    if "Quota" in kind:
        remedy = "Delete old data, lower `keep`, or have the quota raised with `hdfs dfsadmin`."
        return HeadframeError(f"An HDFS quota is used up, so {uri} cannot be written: {message}. {remedy}")
    if "safe mode" in message:
        passing = "turned off automatically" in error.message or "minimum" in error.message
        return (ClusterError if passing else HeadframeError)(
            f"The NameNode is in safe mode, so {uri} cannot be changed. Wait for it to finish starting, or "
            "check its disk and run `hdfs dfsadmin -safemode leave`."
        )
    if "could only be written to" in message or "Failed to find datanode" in message:
        return ClusterError(
            f"No DataNode can serve {uri}: they are down, their disks are full, or they are too few for the folder's "
            "erasure coding. See `hdfs dfsadmin -report`, then start them or free some space."
        )
    if kind in _BAD_PATH:
        return HeadframeError(f"HDFS does not accept the path {uri}: {message}. Choose a plainer name.")
    if kind in _LASTING or "encryption zone" in message:
        return HeadframeError(f"HDFS refused to change {uri}: {message.rstrip('.')}. Choose another folder.")
    return ClusterError(f"HDFS failed on {uri}: {message} ({kind}). Check the cluster with `headframe doctor`.")


def explain_silence(error: Exception, uri: str, urls: str) -> HeadframeError:
    address = urlsplit(getattr(getattr(error, "request", None), "url", "")).netloc
    if fault := untrusted(f"HDFS at {address or urls}", error):
        return fault
    if (response := getattr(error, "response", None)) is not None:
        return ClusterError(
            f"HDFS at {address} is unavailable (HTTP {response.status_code}). Run again when it is back."
        )
    if address and address not in urls:
        return ClusterError(
            f"The NameNode sent us to the DataNode at {address} for {uri}, and it does not answer. Start it, "
            "or make that address reachable from here (see dfs.datanode.hostname)."
        )
    return ClusterError(
        f"HDFS does not answer at {urls}. Start it (`headframe cluster start`, if it is on this machine), "
        "or set HADOOP_CONF_DIR or HEADFRAME_WEBHDFS to say where it is."
    )
