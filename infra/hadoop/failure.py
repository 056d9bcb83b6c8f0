"""Telling the user why a job failed."""

import re

from headframe.infra.hadoop.task import Fault
from headframe.schemas.errors import HeadframeError

_MORE_MEMORY = "A task ran out of memory. Raise `hadoop: {memory_mb: ...}` in the job file, or raise `splits`."
_CAUSES = {
    r"beyond the 'PHYSICAL' memory limit|beyond physical memory|MemoryError": _MORE_MEMORY,
    r"unknown queue|non-leaf queue|cannot submit applications? to queue|does not have permission to submit": (
        "YARN refused the queue. Set `hadoop: {queue: ...}` in the job file to one that you may use."
    ),
    r"Invalid resource request|more than the supported max container": (
        "The job asks for a bigger container than YARN allows. Lower `hadoop: {memory_mb: ...}` in the job file."
    ),
    r"Cannot run program|No module named|ImportError": (
        "A node could not start the task's Python. Install the driver's Python version on every node, "
        "or set HEADFRAME_TASK_PYTHON to its path there."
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
            return HeadframeError(last.text)
        remedy = f"\n{_MORE_MEMORY}" if "MemoryError" in last.text else ""
        return HeadframeError(f"A task of {job} failed:\n{last.text.rstrip()}{remedy}{logs}")
    for pattern, cause in _CAUSES.items():
        if found := re.search(f"^.*(?:{pattern}).*$", f"{output}\n{master_logs}", re.MULTILINE):
            return HeadframeError(f"{job} failed. {cause}\nHadoop said: {found[0].strip()[:500]}{logs}")
    last_lines = [line[:300] for line in output.splitlines() if line.strip() and not line.startswith("\t")][-8:]
    return HeadframeError(
        f"{job} failed. Check the cluster with `headframe doctor`, and run again. Hadoop said:\n"
        + "\n".join(last_lines)
        + logs
    )
