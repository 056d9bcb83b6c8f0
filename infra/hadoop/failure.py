"""Telling the user why a job failed."""

import re

from headframe.infra.hadoop.environment import PACK_ONE
from headframe.infra.hadoop.task import Fault
from headframe.schemas.errors import HeadframeError, TransientError

_MORE_MEMORY = "A task ran out of memory. Raise `hadoop: {memory_mb: ...}` in the job file, or raise `splits`."
_UNLOADABLE = r"GLIBC(XX)?_[\d.]+' not found|cannot open shared object file|undefined symbol|wrong ELF class"
_OTHER_SYSTEM = f"The tasks' libraries do not load on a node, whose system is older or of another kind. {PACK_ONE}"
_CAUSES = {
    _UNLOADABLE: _OTHER_SYSTEM,
    r"beyond the 'VIRTUAL' memory limit|beyond virtual memory": (
        "YARN killed a container for the address space that it reserved. Raise `hadoop: {memory_mb: ...}` in the job "
        "file, or for an application master yarn.app.mapreduce.am.resource.mb, or have "
        "yarn.nodemanager.vmem-check-enabled turned off."
    ),
    r"Could not find or load main class": (
        "The nodes cannot find MapReduce's jars. Set mapreduce.application.classpath, or HADOOP_MAPRED_HOME in "
        "yarn.app.mapreduce.am.env, mapreduce.map.env and mapreduce.reduce.env."
    ),
    r"Could not create the Java Virtual Machine|Error occurred during initialization of VM": (
        "Java refused a container's options. Check the site's, and those in `hadoop: {properties: ...}`."
    ),
    r"auxService:mapreduce_shuffle does not exist": "Have mapreduce_shuffle added to yarn.nodemanager.aux-services.",
    r"Failed to renew token": (
        "YARN cannot renew a token. Let the ResourceManager reach that file system, or add its host to "
        "mapreduce.job.hdfs-servers.token-renewal.exclude."
    ),
    r"not allowed to impersonate": "Have hadoop.proxyuser.* allow this, or unset HADOOP_PROXY_USER.",
    r"Client cannot authenticate via|Failed to find any Kerberos tgt": (
        "Hadoop's client found no Kerberos ticket. Run `kinit`, with KRB5CCNAME naming a file, which Java can read."
    ),
    r"certificate of .* is not trusted": "A task does not trust HDFS's certificate. Set HEADFRAME_CA_BUNDLE.",
    r"HDFS does not answer at": "A node cannot reach WebHDFS. Give an address that works from the nodes too.",
    r"beyond the 'PHYSICAL' memory limit|beyond physical memory|MemoryError": _MORE_MEMORY,
    r"unknown queue|non-leaf queue|cannot submit applications? to queue|does not have permission to submit": (
        "YARN refused the queue. Set `hadoop: {queue: ...}` in the job file to one that you may use."
    ),
    r"Invalid resource request|more than the supported max container": (
        "The job asks for a bigger container than YARN allows. Lower `hadoop: {memory_mb: ...}` in the job file."
    ),
    r"Cannot run program|No module named|ImportError": (
        "A node could not start the task's Python. Install the driver's Python version on every node, "
        "set HEADFRAME_TASK_PYTHON to its path there, or set HEADFRAME_PACKED_ENVIRONMENT."
    ),
    r"safe mode": "The NameNode is in safe mode. Wait for it, or run `hdfs dfsadmin -safemode leave`.",
    r"QuotaExceeded|quota of .* is exceeded": "An HDFS quota is used up. Delete old data, or have the quota raised.",
    r"No space left on device|could only be written to|DiskErrorException": "A node's disk is full. Free some space.",
    r"Permission denied": "HDFS refused access. Have it granted, or set HADOOP_USER_NAME to a user who has it.",
    r"state KILLED|killed by user": "Someone killed the application. Run again once that is settled.",
    r"failed with code 137|exit code: 137": (
        "A task was killed, by someone or for want of memory on its node. Run again; if it recurs, raise `splits`."
    ),
    r"subprocess failed with code 1\b": (
        "A task ended without leaving a reason on HDFS. Check that the nodes can reach WebHDFS, "
        "and their Python with `headframe doctor`."
    ),
    r"ConnectException|SocketTimeoutException|UnknownHostException": (
        "A Hadoop server did not answer. Check the cluster with `headframe doctor`, and run again."
    ),
}


def explain(
    job: str, faults: list[Fault], output: str, master_logs: str = "", page: str | None = None
) -> HeadframeError:
    """`output` is what Hadoop's client wrote."""
    logs = f"\nIts logs: {page}" if page else ""
    if faults:
        last = next((fault for fault in faults if fault.final), faults[-1])
        if last.expected:
            return (HeadframeError if last.final else TransientError)(last.text)
        remedy = f"\n{_MORE_MEMORY}" if "MemoryError" in last.text else ""
        remedy = f"\n{_OTHER_SYSTEM}" if re.search(_UNLOADABLE, last.text) else remedy
        return TransientError(f"A task of {job} failed:\n{last.text.rstrip()}{remedy}{logs}")
    for pattern, cause in _CAUSES.items():
        if found := re.search(f"^.*(?:{pattern}).*$", f"{output}\n{master_logs}", re.MULTILINE):
            return TransientError(f"{job} failed. {cause}\nHadoop said: {found[0].strip()[:500]}{logs}")
    last_lines = [line[:300] for line in output.splitlines() if line.strip() and not line.startswith("\t")][-8:]
    return TransientError(
        f"{job} failed. Check the cluster with `headframe doctor`, and run again. Hadoop said:\n"
        + "\n".join(last_lines)
        + logs
    )
