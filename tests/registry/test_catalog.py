import errno
import json
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import headframe
from headframe import HeadframeError, pipeline
from headframe.cli import main
from headframe.infra import parquet
from headframe.jobs import load_job
from headframe.mr_tasks import find_algorithm
from headframe.steps import steps_of
from tests.registry.drivers import assert_champion_is_whole, line_job, registry_in


@pytest.fixture(scope="module")
def three_versions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    gates = [{}, {}, {"mode": "never"}]
    return folder, [headframe.run(line_job(folder, promote=gate), store=folder / "store").version for gate in gates]


@pytest.fixture
def names(three_versions, store):
    """A former champion, the champion and a refused version, in a store that has been moved."""
    folder, names = three_versions
    shutil.copytree(folder / "store", store)
    return names


@pytest.fixture
def command(store, capsys):
    def run(*arguments, fails=False):
        assert main([*arguments, "--store", str(store)]) == fails
        return capsys.readouterr()[fails]

    return run


def test_versions_and_show(names, command):
    listed = json.loads(command("versions", "job", "--json"))
    assert [(row["version"], row["status"]) for row in listed] == list(
        zip(names, ["former", "champion", "refused"], strict=True)
    )
    assert f"{names[2]}  refused" in command("versions", "job")
    assert command("show", "job").startswith(f"job {names[1]}: champion. Its rmse is")
    assert json.loads(command("show", "job", "--version", names[0], "--json"))["rows_read"] == 200


def test_rollback_walks_back_through_the_champions(names, command, store):
    command("promote", "job", names[2], "--reason", "it looks fine")
    assert assert_champion_is_whole(store) == names[2]
    for expected in (names[1], names[0]):
        assert f"{expected} is champion" in command("rollback", "job")
        assert headframe.load("job", store=store).version == expected
    assert "no earlier champion" in command("rollback", "job", fails=True)
    history = pq.read_table(store / "job" / "history").to_pydict()
    assert history["action"] == ["promoted", "promoted", "refused", "overridden", "rolled_back", "rolled_back"]
    assert history["reason"][3] == "it looks fine"


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["versions", "other"], "holds no version of 'other'"),
        (["rollback", "other"], "no earlier champion"),
        (["promote", "job", "2020"], "'job' has no version 2020"),
        (["promote", "job", "../../job"], "not a usable name"),
        (["show", ".."], "not a usable name"),
    ],
)
def test_mistakes_are_explained(names, command, arguments, message):
    assert message in command(*arguments, fails=True)


def test_retention_spares_the_champion_and_its_rollback_target(names, tmp_path, store):
    newest = headframe.run(line_job(tmp_path, keep=1, promote={"mode": "never"}), store=store).version
    registry = registry_in(store)
    assert [version.name for version in registry.versions()] == [names[0], names[1], newest]
    assert (registry.history.latest().action, registry.history.latest().version) == ("expired", names[2])
    assert registry.rollback().champion == names[0]


def truncate(path):
    path.write_bytes(path.read_bytes()[:-20])


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    chunk = pq.read_metadata(path).row_group(0).column(1)
    data[chunk.data_page_offset - 1] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "file, damage, cause",
    [
        ("model/parameters/part-00000.parquet", truncate, "is damaged"),
        ("model/parameters/part-00000.parquet", flip_a_bit, "is damaged"),
        (
            "model/parameters/part-00000.parquet",
            lambda path: pq.write_table(pq.read_table(path)[:1], path),
            "1 rows where 2",
        ),
        (
            "model/settings/part-00000.parquet",
            lambda path: pq.write_table(pq.read_table(path).drop("shape"), path),
            "is damaged",
        ),
        ("model/coefficients", shutil.rmtree, "holds no Parquet file"),
        ("manifest.json", truncate, "is damaged"),
        ("manifest.json", lambda path: path.write_text('{"format": 1}'), "is damaged"),
        ("manifest.json", lambda path: path.unlink(), "is incomplete"),
    ],
)
def test_a_damaged_version_gives_cause_and_remedy(names, store, command, file, damage, cause):
    damage(store / "job" / "versions" / names[1] / file)
    with pytest.raises(HeadframeError, match=f"{cause}.*Restore it from a backup"):
        headframe.load("job", store=store)
    assert names[1] in command("versions", "job")
    command("rollback", "job")
    assert cause in command("promote", "job", names[1], fails=True)
    assert headframe.load("job", store=store).version == names[0]


@pytest.mark.parametrize("is_absent", [False, True])
def test_promote_mends_the_pointer(names, store, command, is_absent):
    if is_absent:
        (store / "job" / "champion.parquet").unlink()
        assert f"{names[1]}: champion" in command("show", "job")
    else:
        truncate(store / "job" / "champion.parquet")
        assert f"headframe promote job {names[1]}" in command("show", "job", fails=True)
    command("promote", "job", names[1])
    assert assert_champion_is_whole(store) == names[1]


@pytest.mark.parametrize("sequence", [2, 4])
def test_a_history_file_cut_short_blocks_nothing_and_loses_nothing(names, store, command, tmp_path, caplog, sequence):
    command("rollback", "job", "--hold", "--reason", "it misprices")
    truncate(file := store / "job" / "history" / f"{sequence:08d}.parquet")
    assert "it misprices" in command("show", "job") and str(file) in caplog.text
    assert "pinned" in headframe.run(line_job(tmp_path, seed=1), store=store).reason
    assert assert_champion_is_whole(store) == names[0]


def test_a_decision_that_the_pointer_has_no_copy_of_is_restored_as_readers_saw_it(names, store, command):
    pointer = store / "job" / "champion.parquet"
    pq.write_table(pq.read_table(pointer).replace_schema_metadata(), pointer)
    truncate(store / "job" / "history" / "00000003.parquet")
    assert registry_in(store).history.latest().lineage == names[:2]
    assert len(pq.read_table(store / "job" / "history")) == 3


@pytest.mark.parametrize("code, remedy", [(errno.ENOSPC, "Free some space"), (errno.EROFS, "Mount it for writing")])
def test_a_full_or_read_only_store_gives_the_remedy_and_loses_nothing(
    names, store, command, tmp_path, monkeypatch, code, remedy
):
    def refuse(path, flags, *rest, real=os.open, **options):
        if flags & os.O_CREAT and str(store) in str(path):
            raise OSError(code, os.strerror(code), str(path))
        return real(path, flags, *rest, **options)

    with monkeypatch.context() as broken:
        broken.setattr(os, "open", refuse)
        assert remedy in command("rollback", "job", fails=True)
        with pytest.raises(HeadframeError, match=remedy):
            headframe.run(line_job(tmp_path), store=store)
        assert names[1] in command("show", "job")
    assert assert_champion_is_whole(store) == names[1]
    assert headframe.run(line_job(tmp_path), store=store).promoted


def test_a_version_reaches_the_disk_before_the_decision_and_that_before_the_pointer(tmp_path, store, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    folder = Path(headframe.run(line_job(tmp_path), store=store).path)
    last = [store / "job" / "history" / "00000001.parquet", store / "job" / "champion.parquet"]
    decision, pointer = (synced.index(file.stat().st_ino) for file in last)
    assert {file.stat().st_ino for file in folder.rglob("*")} <= set(synced[:decision]) and decision < pointer


def test_a_newer_format_is_refused(names, store):
    file = store / "job" / "versions" / names[1] / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    with pytest.raises(HeadframeError, match=r"in format 99.*Upgrade Headframe"):
        headframe.load("job", store=store)


def test_retried_steps_change_nothing(names, tmp_path, store):
    run = pipeline.open_run(load_job(line_job(tmp_path)), "retried", store, "local", datetime.now(UTC))
    steps = [step for step in steps_of(find_algorithm("curve")) if step.when(run.job)]
    for step in steps:
        pipeline.run_step(run, step)
    registry = registry_in(store)
    manifest, rolled_back = registry.champion().manifest, registry.rollback()
    for step in steps[-3:] + steps[-5:]:
        pipeline.run_step(run, step)
    assert pipeline.result_of(run).promoted
    assert registry.history.latest() == rolled_back and registry.champion().name == names[1]
    assert registry.resolve("retried").manifest == manifest


def test_the_manifest_tells_how_a_version_was_made(tmp_path, store):
    headframe.run(line_job(tmp_path), store=store)
    manifest = registry_in(store).champion().manifest
    assert manifest["job"]["source"]["target"] == "y"
    [file] = manifest["files"]
    assert file["size"] == (tmp_path / "line.parquet").stat().st_size and file["fingerprint"]
    assert (manifest["format"], manifest["rows_read"], manifest["rows_rejected"]) == (4, 200, 0)
    assert [job["name"] for step in manifest["steps"] if step["name"] == "fit" for job in step["jobs"]] == ["FitSplits"]


def test_a_version_removed_in_mid_read_is_refused_with_the_cause(names, store, monkeypatch):
    registry, read_file = registry_in(store), parquet.read_file

    def remove_and_read(file):
        if "model" in file.path.parts:
            registry.at(names[0]).folder.delete()
        return read_file(file)

    monkeypatch.setattr(parquet, "read_file", remove_and_read)
    with pytest.raises(HeadframeError, match="removed while it was read"):
        registry.promote(names[0])
    assert registry.champion().name == names[1]
