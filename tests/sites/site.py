"""A cluster as someone else would set it up: Hadoop's defaults, on loopback addresses."""

import getpass
import os
import shutil
import sys
import uuid
from contextlib import contextmanager, suppress
from xml.etree import ElementTree

import psutil
import pytest

from headframe.infra.cluster.cluster import _free_ports
from headframe.infra.cluster.other_users import refuse_if_shared
from headframe.infra.hadoop.settings import VARIABLES
from headframe.infra.hadoop.site import as_text, write_site
from headframe.infra.processes import spawn
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from tests.hadoop_fixtures import locate_with, wait_for
from tests.sites.tools import run
from tests.support import ROOT

# Maven has no copy of Apache's shell scripts, so this stands in for `hadoop`, `hdfs` and `yarn`.
LAUNCHER = """\
#!/bin/sh
case $1 in
  fs) main=fs.FsShell ;;
  jar) main=util.RunJar ;;
  namenode) main=hdfs.server.namenode.NameNode ;;
  datanode) main=hdfs.server.datanode.DataNode ;;
  httpfs) main=fs.http.server.HttpFSServerWebServer ;;
  dfsadmin) main=hdfs.tools.DFSAdmin ;;
  haadmin) main=hdfs.tools.DFSHAAdmin ;;
  ec) main=hdfs.tools.ECAdmin ;;
  resourcemanager) main=yarn.server.resourcemanager.ResourceManager ;;
  nodemanager) main=yarn.server.nodemanager.NodeManager ;;
  rmadmin) main=yarn.client.cli.RMAdminCLI ;;
  *) main=${{1#org.apache.hadoop.}} ;;
esac
shift
export JAVA_HOME={java_home} HADOOP_HOME={home} HADOOP_CONF_DIR=${{HADOOP_CONF_DIR:-{home}/etc/hadoop}}
export HADOOP_COMMON_HOME={home} HADOOP_HDFS_HOME={home} HADOOP_YARN_HOME={home}
exec "$JAVA_HOME/bin/java" -cp "$HADOOP_CONF_DIR:{home}/share/hadoop/common/lib/*:{home}/pages" \\
  -XX:TieredStopAtLevel=1 -Xmx1g \\
  -Djava.net.preferIPv4Stack=true -Djava.library.path={home}/lib/native {options} $HADOOP_OPTS $HADOOP_CLIENT_OPTS \\
  "org.apache.hadoop.$main" "$@"
"""
UNVERIFIED = "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
ADMIN_OPTIONS = (
    "yarn.app.mapreduce.am.admin-command-opts",
    "mapreduce.admin.map.child.java.opts",
    "mapreduce.admin.reduce.child.java.opts",
)
RESOURCE_MANAGER_PORTS = ("", "scheduler.", "resource-tracker.", "admin.", "webapp.", "webapp.https.")
ANY_PORT = (
    *(f"dfs.datanode.{kind}address" for kind in ("", "http.", "https.", "ipc.")),
    *(f"yarn.nodemanager.{kind}address" for kind in ("", "localizer.", "webapp.", "webapp.https.")),
)


def install(home, release, as_folder=None):
    """Lay a release out as Apache's archive is. `as_folder` is where it will be run from."""
    for jar in release.jars:
        folder = home / "share/hadoop" / ("tools/lib" if "streaming" in jar.name else "common/lib")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / jar.name).symlink_to(jar)
    # The jars lack HDFS's web pages, without whose folders it will not start.
    for pages in ("hdfs", "datanode", "static"):
        (home / "pages/webapps" / pages).mkdir(parents=True)
    for folder in ("bin", "lib/native", "etc/hadoop"):
        (home / folder).mkdir(parents=True)
    if release.native_library:
        (home / "lib/native/libhadoop.so").symlink_to(release.native_library)
    script = LAUNCHER.format(
        java_home=release.java_home, home=as_folder or home, options=f"{UNVERIFIED} {release.java_options}"
    )
    for name in ("hadoop", "hdfs", "yarn"):
        file = home / "bin" / name
        file.write_text(script)
        file.chmod(0o755)


def free_address():
    return f"localhost:{_free_ports(1)[0]}"


def resource_manager(suffix=""):
    return {f"yarn.resourcemanager.{kind}address{suffix}": free_address() for kind in RESOURCE_MANAGER_PORTS}


class Site:
    def __init__(self, home, release, user="alice"):
        refuse_if_shared()
        install(home, release)
        self.home, self.conf, self.user = home, home / "etc/hadoop", user
        self.processes, self.gateway = {}, free_address()
        self.admin = {}
        """The variables that make a command the superuser's."""
        self.variables = {"HADOOP_HOME": home, "HADOOP_USER_NAME": user, "HEADFRAME_TASK_PYTHON": sys.executable}
        """Those that a user of this site sets."""
        self.properties = {
            "fs.defaultFS": f"hdfs://{free_address()}",
            "dfs.namenode.http-address": free_address(),
            "dfs.namenode.https-address": free_address(),
            **dict.fromkeys(ANY_PORT, "localhost:0"),
            **dict.fromkeys(("dfs.datanode.hostname", "yarn.nodemanager.hostname"), "localhost"),
            **resource_manager(),
            "mapreduce.shuffle.port": 0,
            "mapreduce.jobhistory.address": free_address(),
            # What Hadoop's own guides to a first cluster, and to HttpFS, ask for.
            "mapreduce.framework.name": "yarn",
            "yarn.nodemanager.aux-services": "mapreduce_shuffle",
            "yarn.scheduler.capacity.root.queues": "default",
            "yarn.scheduler.capacity.root.default.capacity": 100,
            **{f"hadoop.proxyuser.{getpass.getuser()}.{what}": "*" for what in ("hosts", "users")},
            # These save waiting: for Java to verify classes, for other jobs, and for a disk that is 90% full.
            **dict.fromkeys(ADMIN_OPTIONS, UNVERIFIED),
            "yarn.nodemanager.resource.memory-mb": 16384,
            "yarn.scheduler.capacity.maximum-am-resource-percent": 0.7,
            "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 99.9,
        }
        host, _, port = self.gateway.partition(":")
        self.other_files = {"httpfs-site.xml": {"httpfs.http.hostname": host, "httpfs.http.port": port}}

    @property
    def root(self):
        return self.properties["fs.defaultFS"]

    def configure(self):
        write_site(self.conf, self.properties)
        for name, properties in self.other_files.items():
            root = ElementTree.Element("configuration")
            for key, value in properties.items():
                ElementTree.SubElement(root, "property", name=key, value=as_text(value))
            ElementTree.ElementTree(root).write(self.conf / name)
        (self.conf / "httpfs-signature.secret").write_text(uuid.uuid4().hex)
        shutil.copy(ROOT / "infra/cluster/log4j.properties", self.conf)

    def start(self, name, *arguments):
        """`name` is the kind of daemon, with a suffix if there are several."""
        data = self.home / "data" / name
        data.mkdir(parents=True, exist_ok=True)
        folders = {"hadoop.tmp.dir": data, "yarn.log.dir": data, "httpfs.config.dir": self.conf}
        folders |= dict.fromkeys(("httpfs.home.dir", "httpfs.log.dir", "httpfs.temp.dir"), data)
        options = " ".join(f"-D{key}={folder}" for key, folder in folders.items())
        kind = name.partition("-")[0]
        own = [] if kind == "httpfs" else [f"-Dhadoop.tmp.dir={data}"]
        command = [self.home / "bin/hadoop", kind, *own, *arguments]
        environment = self._environment() | {"HADOOP_OPTS": options}
        self.processes[name] = spawn(command, self.home / f"{name}.log", "ab", cwd=data, env=environment)
        return self.processes[name]

    def format(self, name="namenode", *arguments):
        assert self.start(name, *arguments, "-format").wait() == 0, self.log(name)

    def crash(self, name):
        process = self.processes.pop(name)
        with suppress(psutil.NoSuchProcess):
            for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()

    def log(self, name):
        return (self.home / f"{name}.log").read_text(errors="replace")

    def await_log(self, name, text):
        def has_it():
            assert self.processes[name].poll() is None, self.log(name)[-4000:]
            return text in self.log(name)

        wait_for(has_it)

    def hadoop(self, *arguments):
        """As the superuser."""
        return run(self.home / "bin/hadoop", *arguments, env=self._environment() | self.admin)

    def open_to_users(self, root=""):
        """Wait for the DataNodes, and make the folders that an administrator would."""
        for name in self.processes:
            if name.startswith("datanode"):
                self.await_log(name, "Successfully sent block report")
        self.hadoop(
            "fs",
            "-Dfs.permissions.umask-mode=000",
            "-mkdir",
            "-p",
            f"{root}/tmp/hadoop-yarn/staging/history/done_intermediate",
            f"{root}/data",
        )

    @contextmanager
    def running(self):
        """With the variables of its user set, and everything stopped afterwards."""
        with pytest.MonkeyPatch.context() as patch:
            for name in VARIABLES.values():
                patch.delenv(name, raising=False)
            for name, value in self.variables.items():
                patch.setenv(name, str(value))
            try:
                self.configure()
                yield self
            finally:
                for name in list(self.processes):
                    self.crash(name)
                shutil.rmtree(self.home / "data", ignore_errors=True)

    def folder(self, **settings):
        """A new one."""
        return locate_with(f"{self.root}/data/{uuid.uuid4().hex[:8]}", **settings)

    def await_gateway(self, scheme="http"):
        def answers():
            assert self.processes["httpfs"].poll() is None, self.log("httpfs")[-4000:]
            with suppress(HeadframeError):
                return locate(f"{'s' * (scheme == 'https')}webhdfs://{self.gateway}/").exists()

        wait_for(answers)

    def _environment(self):
        return {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
