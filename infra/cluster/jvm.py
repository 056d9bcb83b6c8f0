"""Java options that make a JVM start quickly, since a short job is little more than two or three of them starting."""

import hashlib
import logging
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from headframe.infra.cluster.jars import find_jars
from headframe.infra.folders import cache_folder
from headframe.schemas.errors import HeadframeError

log = logging.getLogger(__name__)

TRAINING_SECONDS = 300
_OPENED = ("io", "lang", "lang.reflect", "math", "net", "text", "util", "util.concurrent", "util.zip")
_OPTIONS = (
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    *(f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in _OPENED),
)


@dataclass(frozen=True)
class Jvm:
    java: Path
    jars: list[Path]

    @property
    def archive(self) -> Path:
        """Hadoop's classes, parsed and verified ahead of time. Java passes over an archive that is missing."""
        files = [(str(file), file.stat().st_mtime_ns) for file in (self.java, *self.jars)]
        return cache_folder() / f"classes-{hashlib.sha256(repr(files).encode()).hexdigest()[:12]}.jsa"

    def arguments(self, conf: Path) -> str:
        """A file for `java @file`. The archive applies only to a class path that starts with its own jars."""
        classpath = os.pathsep.join(map(str, [*self.jars, conf]))
        return "\n".join([*_OPTIONS, f'"-XX:SharedArchiveFile={self.archive}"', f'-cp "{classpath}"', ""])

    def share_classes(self, cluster: Path) -> None:
        """Make the archive, once, from the classes that a tiny job loads on this running cluster."""
        if self.archive.exists():
            return
        log.info("Archiving Hadoop's classes, once, so that jobs start sooner")
        self.archive.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cluster) as scratch:
            classes, draft = Path(scratch, "classes"), self.archive.with_suffix(f".{os.getpid()}")
            try:
                classes.write_text("\n".join(_classes_of_a_job(cluster, Path(scratch))))
                dump = ["-Xshare:dump", f"-XX:SharedClassListFile={classes}", f"-XX:SharedArchiveFile={draft}"]
                _run([self.java, *dump, "-cp", os.pathsep.join(map(str, self.jars))])
                draft.replace(self.archive)
            except (OSError, subprocess.SubprocessError):
                log.warning("That failed, so jobs will start more slowly. Check the cluster with `headframe doctor`.")


def find_jvm() -> Jvm:
    home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which("java", path=Path(home, "bin") if home else None)):
        raise HeadframeError("Hadoop needs Java 25, and none was found. Install it, or correct JAVA_HOME.")
    return Jvm(Path(java).resolve(), find_jars())


def _classes_of_a_job(cluster: Path, scratch: Path) -> list[str]:
    client, master, text = scratch / "client", scratch / "master", scratch / "input"
    text.write_text("a line\n")
    job: list[str | Path] = [
        *("-D", "mapreduce.job.name=headframe warm-up"),
        *("-D", "mapreduce.job.ubertask.enable=true"),
        *("-D", f"yarn.app.mapreduce.am.command-opts=-XX:DumpLoadedClassList={master}"),
        *("-input", text.as_uri(), "-output", f"/tmp/{scratch.name}", "-mapper", "cat", "-reducer", "cat"),
    ]
    launch: list[str | Path] = [cluster / "bin" / "hadoop", "jar", cluster / "hadoop-streaming.jar"]
    _run([*launch, *job], HADOOP_OPTS=f"-XX:DumpLoadedClassList={client}")
    lines = [line for file in (master, client) for line in file.read_text().splitlines()]
    # Newer JVMs number the classes in each list, and two lists' numbers would clash.
    return list(dict.fromkeys(line.partition(" id: ")[0] for line in lines if " source: " not in line))


def _run(command: list[str | Path], **variables: str) -> None:
    environment = {"PATH": os.environ["PATH"], **variables}
    subprocess.run(command, env=environment, capture_output=True, check=True, timeout=TRAINING_SECONDS)
