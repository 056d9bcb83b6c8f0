"""Apache Hadoop's jars: from an installation, or through Maven."""

import hashlib
import logging
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from headframe.infra.folders import cache_folder
from headframe.schemas.errors import HeadframeError

log = logging.getLogger(__name__)

POM = Path(__file__).with_name("pom.xml")
MAVEN_SECONDS = 1800


def find_jars() -> list[Path]:
    home = os.environ.get("HADOOP_HOME")
    return _installed(Path(home)) if home else sorted(_resolved().glob("*.jar"))


def _installed(home: Path) -> list[Path]:
    share = home / "share" / "hadoop"
    if not (streaming := sorted(share.glob("tools/lib/hadoop-streaming*.jar"))):
        raise HeadframeError(
            f"HADOOP_HOME is {home}, which has no share/hadoop/tools/lib/hadoop-streaming*.jar. "
            "Point it at an Apache Hadoop release, or unset it to fetch the jars with Maven."
        )
    folders = [share / part / lib for part in ("common", "hdfs", "mapreduce", "yarn") for lib in ("lib", "")]
    return [jar for folder in folders for jar in sorted(folder.glob("*.jar"))] + streaming


def _resolved() -> Path:
    folder = cache_folder() / f"hadoop-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if folder.is_dir():
        return folder
    if not (maven := shutil.which("mvn")):
        raise HeadframeError("Fetching Hadoop needs Maven, and `mvn` was not found. Install it, or set HADOOP_HOME.")
    log.info("Fetching Hadoop's jars with Maven, once (about 100 MB)")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
        shutil.copy(POM, draft)
        command = [maven, "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=lib"]
        try:
            subprocess.run(command, cwd=draft, capture_output=True, check=True, timeout=MAVEN_SECONDS)
        except subprocess.SubprocessError as error:
            output = (getattr(error, "stdout", None) or b"it timed out").decode(errors="replace")[:1500]
            raise HeadframeError(
                f"Maven could not fetch Hadoop. Check its network settings, or set HADOOP_HOME.\n{output}"
            ) from None
        with suppress(OSError):  # another start got there first
            Path(draft, "lib").rename(folder)
    return folder
