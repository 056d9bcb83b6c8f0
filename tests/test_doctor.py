import pytest

from headframe.cli import main
from headframe.infra.storage import locate


def doctor(capsys, *arguments):
    code = main(["doctor", *map(str, arguments)])
    return code, capsys.readouterr().out.splitlines()


def test_a_local_store(store, capsys):
    assert doctor(capsys, "--store", store) == (0, [f"ok    store   {store} can be written, renamed in and read"])
    assert not any(store.iterdir())


def test_a_jobs_test_data_is_looked_for(store, tmp_path, capsys):
    (tmp_path / "rows.csv").write_text("x,y\n1,2\n")
    (job := tmp_path / "job.yaml").write_text(
        "{name: job, algorithm: curve, source: {path: rows.csv, target: y}, evaluate: {test: '{{ ds }}.csv'}}"
    )
    code, lines = doctor(capsys, job, "--store", store)
    assert (code, [line.split()[:2] for line in lines]) == (1, [["ok", "store"], ["ok", "source"], ["FAIL", "test"]])
    assert "{{" not in lines[-1]


def test_a_store_that_is_a_file(store, capsys):
    store.touch()
    code, [line] = doctor(capsys, "--store", store)
    assert code == 1 and line.startswith("FAIL  store") and str(store) in line


@pytest.mark.hadoop
@pytest.mark.long
def test_a_healthy_cluster(hadoop_store, capsys):
    code, lines = doctor(capsys, "--store", hadoop_store)
    assert (code, [line.split()[:2] for line in lines]) == (
        0,
        [["ok", name] for name in ("store", "yarn", "client", "tasks")],
    )
    assert locate(hadoop_store).children() == []


@pytest.mark.hadoop
def test_every_missing_setting_is_reported_at_once(hadoop_store, hadoop_cluster, monkeypatch, tmp_path, capsys):
    for name in ("XDG_STATE_HOME", "HADOOP_HOME", "HADOOP_CONF_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("HEADFRAME_WEBHDFS", hadoop_cluster.url("webhdfs"))

    code, (store, yarn, client) = doctor(capsys, "--store", hadoop_store)

    assert code == 1 and store.startswith("ok")
    assert yarn.startswith("FAIL  yarn    No ResourceManager is configured. Point HADOOP_CONF_DIR")
    assert client.startswith("FAIL  client  There is no Hadoop client")
