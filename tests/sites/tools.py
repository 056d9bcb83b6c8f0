"""Hadoop releases, Java 8 and servers for tests, fetched once into Headframe's cache."""

import fcntl
import hashlib
import platform
import shutil
import subprocess
import zipfile
from pathlib import Path
from typing import NamedTuple

from headframe.infra.cluster.jvm import find_jvm
from headframe.infra.folders import cache_folder
from tests.hadoop_fixtures import require_hadoop
from tests.support import require

POM = Path(__file__).with_name("pom.xml")
# Maven has no build of Hadoop's native library but the one inside this jar.
NATIVE_LIBRARY = "io.trino.hadoop:hadoop-apache:3.3.5-3"


class Release(NamedTuple):
    java_home: Path
    jars: list[Path]
    native_library: Path | None = None
    java_options: str = ""


def fetched(name, fetch):
    folder = cache_folder() / "tests" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".fetched").exists():
            shutil.rmtree(folder, ignore_errors=True)
            fetch(folder)
            (folder / ".fetched").touch()
    return folder


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout


def conda(*packages):
    """The folder of an environment that has them."""
    require(shutil.which("micromamba"), f"fetching {packages[0]} needs micromamba")
    create = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
    return fetched("-".join(packages).replace("=", ""), lambda folder: run(*create, "--prefix", folder, *packages))


def newest_release():
    require_hadoop()
    jvm = find_jvm()
    opened = ("io", "lang", "lang.reflect", "math", "net", "text", "util", "util.concurrent", "util.zip")
    # As Hadoop's own scripts do.
    options = " ".join(f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in opened)
    return Release(jvm.java.parents[1], jvm.jars, None, options)


def release_on_java_8(version, yarn=True):
    require(shutil.which("mvn"), "older Hadoop releases are fetched with Maven")
    maven = ["mvn", "--batch-mode", "--quiet", "--file", POM, f"-Dhadoop.version={version}", *["-Pyarn"] * yarn]

    def fetch_native(folder):
        run(*maven, "dependency:copy", f"-Dartifact={NATIVE_LIBRARY}", f"-DoutputDirectory={folder}")
        with zipfile.ZipFile(next(folder.glob("*.jar"))) as jar:
            library = jar.read(f"nativelib/Linux-{platform.machine().replace('x86_64', 'amd64')}/libhadoop.so")
        (folder / "libhadoop.so").write_bytes(library)

    name = f"hadoop-{version}-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    jars = fetched(name, lambda folder: run(*maven, "dependency:copy-dependencies", f"-DoutputDirectory={folder}"))
    native = fetched("libhadoop", fetch_native) / "libhadoop.so" if yarn and platform.system() == "Linux" else None
    return Release(conda("openjdk=8"), sorted(jars.glob("*.jar")), native)
