import pytest
from pydantic import ValidationError

from headframe.infra.codec import pack, unpack
from headframe.infra.hadoop import settings as settings_module
from headframe.infra.hadoop.settings import VARIABLES, ClusterSettings, settings_for
from headframe.infra.hadoop.site import read_site, umask, write_site
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import Resources
from tests.hadoop_fixtures import locate_with

PAIRS = {
    "fs.defaultFS": "hdfs://prod",
    "hadoop.security.authentication": "kerberos",
    "dfs.ha.namenodes.prod": "one, two",
    "dfs.namenode.http-address.prod.one": "nn1:50070",
    "dfs.namenode.rpc-address.prod.two": "nn2:8020",
    "yarn.resourcemanager.ha.rm-ids": "a,b",
    "yarn.resourcemanager.hostname.a": "rm1",
    "yarn.resourcemanager.hostname.b": "rm2",
    "yarn.resourcemanager.webapp.address.b": "${yarn.resourcemanager.hostname.b}:80",
}
FEDERATION = {
    "fs.defaultFS": "viewfs://all",
    "dfs.namenode.http-address": "first:50070",
    "dfs.namenode.rpc-address.sales": "nn1:8020",
    "dfs.namenode.http-address.sales": "nn1:1",
    "dfs.namenode.rpc-address.logs": "nn2:9000",
    "dfs.ha.namenodes.routed": "r1,r2",
    "dfs.namenode.rpc-address.routed.r1": "router1:8888",
    "dfs.namenode.rpc-address.routed.r2": "router2:8888",
    "fs.viewfs.mounttable.all.link./data/sales": "hdfs://sales/warehouse",
    "fs.viewfs.mounttable.all.link./data/logs": "hdfs://nn2:9000/",
    "fs.viewfs.mounttable.all.link./data/logs/old": "s3a://archive/logs",
    "fs.viewfs.mounttable.all.link./scratch": "file:/var/scratch",
    "fs.viewfs.mounttable.all.linkFallback": "hdfs://routed/",
}
SINGLE = {"fs.defaultFS": "hdfs://nn:8020", "dfs.namenode.http-address": "0.0.0.0:50070"}


@pytest.fixture(autouse=True)
def conf_dir(monkeypatch, tmp_path):
    for name in VARIABLES.values():
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HADOOP_HOME", str(tmp_path))
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("site", "root", "urls"),
    [
        ({}, "hdfs://nn:8020", ["http://nn:9870"]),
        ({}, "swebhdfs://nn:1", ["https://nn:1"]),
        (SINGLE, "hdfs://", ["http://nn:50070"]),
        (SINGLE, "hdfs://nn", ["http://nn:50070"]),
        (SINGLE, "hdfs://other", ["http://other:9870"]),
        ({"dfs.http.policy": "HTTPS_ONLY"}, "hdfs://nn", ["https://nn:9871"]),
        (FEDERATION, "hdfs://sales", ["http://nn1:1"]),
        (FEDERATION, "hdfs://nn1", ["http://nn1:1"]),
        (FEDERATION, "hdfs://nn2:9000", ["http://nn2:50070"]),
        (FEDERATION, "hdfs://other", ["http://other:9870"]),
        (FEDERATION, "hdfs://routed", ["http://router1:50071", "http://router2:50071"]),
        (PAIRS, "hdfs://prod", ["http://nn1:50070", "http://nn2:9870"]),
        (PAIRS, "webhdfs://prod", ["http://nn1:50070", "http://nn2:9870"]),
    ],
)
def test_namenodes_come_from_the_configuration(conf_dir, site, root, urls):
    write_site(conf_dir, site)
    assert list(settings_for(root).namenodes(root).urls) == urls


def test_resource_managers_and_kerberos_come_from_the_configuration(conf_dir):
    write_site(conf_dir, PAIRS)
    endpoint = settings_for("hdfs://prod").resource_managers()
    assert (endpoint.urls, endpoint.kerberos) == (("http://rm1:8088", "http://rm2:80"), True)


def test_a_locations_settings_win_over_the_environment_for_it_and_those_made_from_it_alone(monkeypatch, tmp_path):
    monkeypatch.setenv("HEADFRAME_WEBHDFS", "http://a:1;http://b:2")
    monkeypatch.setenv("HADOOP_USER_NAME", "ada")
    connection = (locate_with(tmp_path, user="bob") / "job").parent.connection
    [packed] = unpack(pack([locate("hdfs://y/file")]), connection)
    for location in (locate("hdfs://x/store", connection) / "job", packed):
        assert location.client.endpoint[:2] == (("http://a:1", "http://b:2"), "bob")
    assert locate("hdfs://x/store").client.endpoint.user == "ada"


def test_one_clusters_address_is_not_used_for_anothers_files(conf_dir):
    write_site(conf_dir, SINGLE)
    settings = ClusterSettings(conf_dir=conf_dir, webhdfs="http://gateway:14000")
    assert settings.namenodes("hdfs://nn").urls == ("http://gateway:14000",)
    assert settings.namenodes("hdfs://other").urls == ("http://other:9870",)


@pytest.mark.parametrize(
    ("variables", "ask", "message"),
    [
        ({}, lambda settings: settings.namenodes("hdfs://"), "names no NameNode"),
        ({}, ClusterSettings.resource_managers, "No ResourceManager is configured"),
        ({}, ClusterSettings.streaming_command, "no Hadoop client at .* Set HADOOP_HOME"),
        ({"HEADFRAME_HADOOP_BIN": "/bin/sh"}, ClusterSettings.streaming_command, "Set HEADFRAME_STREAMING_JAR"),
        ({"HADOOP_CONF_DIR": "/no/such"}, ClusterSettings.resource_managers, "/no/such is not a folder"),
        ({"HEADFRAME_TIMEOUT": "soon"}, None, "HEADFRAME_TIMEOUT is not usable"),
        ({"HEADFRAME_YARN": "http://ada:s3cret@rm"}, None, "HEADFRAME_YARN is not usable.* no user or password"),
    ],
)
def test_what_is_missing_is_named(monkeypatch, variables, ask, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(HeadframeError, match=message) as raised:
        ask(settings_for("hdfs://"))
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("name", ["fs.s3a.secret.key", "ssl.client.keystore.password", "mapreduce.map.env.API_KEY"])
def test_secrets_are_refused_as_properties(name):
    with pytest.raises(ValidationError, match="looks like a secret"):
        Resources(properties={name: "x"})


def test_properties_are_spelt_as_hadoop_reads_them():
    assert Resources(properties={"a.b": True, "c": 5}).properties == {"a.b": "true", "c": "5"}


@pytest.mark.parametrize(
    ("uri", "resolved"),
    [
        ("viewfs://all/data/sales/2027/*.csv", "hdfs://sales/warehouse/2027/*.csv"),
        ("viewfs:///data/logs/new", "hdfs://nn2:9000/new"),
        ("viewfs://all/data/logs/old/a", "s3a://archive/logs/a"),
        ("viewfs://all/data/salesmen", "hdfs://routed/data/salesmen"),
        ("viewfs://all/data/sales/../../scratch/a", "/var/scratch/a"),
    ],
)
def test_viewfs_resolves_through_the_mount_table(conf_dir, uri, resolved):
    write_site(conf_dir, FEDERATION)
    assert locate(uri).uri == resolved


@pytest.mark.parametrize("path", ["all/data", "all/data/logs", "all/d*/{sales,x}/a", "all/**/a.csv", "other/data"])
def test_a_viewfs_path_is_refused_rather_than_read_in_part(conf_dir, path):
    write_site(conf_dir, FEDERATION)
    with pytest.raises(HeadframeError, match=r"does not lie within one plain mount.*/data/|no mount table 'other'"):
        locate(f"viewfs://{path}")


def test_site_files_are_read_as_hadoop_reads_them(conf_dir, monkeypatch):
    def write(name, text):
        (conf_dir / name).write_text(
            f'<configuration xmlns:xi="http://www.w3.org/2001/XInclude">{text}</configuration>'
        )

    monkeypatch.setenv("RACK", "r7")
    write("more.xml", '<property name="a" value="${b}" final="true"/><property name="b" value="${env.RACK}"/>')
    write("core-site.xml", '<xi:include href="more.xml"/><xi:include href="none.xml"><xi:fallback/></xi:include>')
    write("yarn-site.xml", '<property name="a" value="late"/><property name="c" value="${a}-${env.NO_SUCH:-x}"/>')
    assert read_site(conf_dir) == {"a": "r7", "b": "r7", "c": "r7-x"}

    write("more.xml", '<xi:include href="none.xml"/>')
    with pytest.raises(HeadframeError, match=r"none\.xml cannot be read"):
        read_site(conf_dir)


def test_the_packaged_configuration_is_found(conf_dir, monkeypatch):
    write_site(conf_dir, SINGLE)
    monkeypatch.delenv("HADOOP_CONF_DIR")
    monkeypatch.setattr(settings_module, "PACKAGED_CONF_DIR", conf_dir)
    assert locate("hdfs:///").client.url == "http://nn:50070"


@pytest.mark.parametrize("text", ["027", "0027", "u=rwx,g=rx,o=", "u=rwx,g=r-x,o=---"])
def test_umask(text):
    assert umask({"fs.permissions.umask-mode": text}) == 0o027


def test_a_user_with_no_name_and_no_home(monkeypatch):
    monkeypatch.setattr("os.getuid", lambda: 54_321)
    for name in ("HOME", "USER", "LOGNAME", "LNAME", "USERNAME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(HeadframeError, match="Set HADOOP_USER_NAME"):
        locate("hdfs://localhost:9000/store")
    assert locate_with("hdfs://localhost:9000/store", user="ada").client.endpoint.user == "ada"
