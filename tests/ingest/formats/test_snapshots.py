import json
import shutil
import sys

import pyarrow as pa
import pytest
from deltalake import DeltaTable, WriterProperties, write_deltalake
from pyiceberg.types import StringType

from headframe.ingest.files import find_files
from headframe.ingest.snapshots import delta
from headframe.schemas.errors import HeadframeError
from tests.ingest.formats.reading import column, numbered, parts, rows, write_iceberg

CURRENT = list(range(500, 620))


def overwritten(kind, folder):
    """Returns a function that appends rows."""
    if kind == "delta":
        write_deltalake(folder, numbered(0, 300), partition_by=["region"])
        write_deltalake(folder, numbered(500, 620), mode="overwrite")
        return lambda data: write_deltalake(folder, data, mode="append")
    table = write_iceberg(folder, numbered(0, 300))
    table.overwrite(numbered(500, 620))
    return table.append


def commit(folder, *actions):
    version = DeltaTable(folder).version() + 1
    (folder / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


@pytest.fixture(params=["delta", "iceberg"])
def kind(request):
    return request.param


@pytest.mark.parametrize("path", ["db/t", "db", "db/t/*", "d*/t", "**/*.parquet", "db/{t,u}/", "link", "db/t/../t"])
def test_every_way_to_a_table_gives_its_current_rows(tmp_path, kind, path):
    overwritten(kind, tmp_path / "db/t")
    (tmp_path / "link").symlink_to(tmp_path / "db/t" / ("data" if kind == "iceberg" else ""))
    if "**" in path:
        (tmp_path / "link").unlink()
    assert sorted(column(f"{tmp_path}/{path}")) == CURRENT


def test_a_partition_or_file_of_a_table(tmp_path):
    overwritten("delta", tmp_path)
    assert rows(tmp_path / "region=eu") == [{"id": each, "region": "eu"} for each in CURRENT[::2]]
    assert column(tmp_path / "region=u*" / "*.parquet") == CURRENT[1::2]
    [current] = [file.location.path for file in find_files(f"{tmp_path}/region=eu")]
    [old] = set(current.parent.iterdir()) - {current}
    assert column(current) == CURRENT[::2]
    with pytest.raises(HeadframeError, match="none of its current rows"):
        column(old)
    with pytest.raises(HeadframeError, match="No file or folder matches"):
        column(tmp_path / "region=asia")


def test_only_a_new_snapshot_changes_the_files(tmp_path, kind):
    append = overwritten(kind, tmp_path)
    before = find_files(str(tmp_path))
    (tmp_path / "notes.csv").write_text("id,region\n1,eu\n")
    shutil.copy(before[0].location.path, before[0].location.path.with_name("uncommitted.parquet"))
    assert find_files(str(tmp_path)) == before
    assert column(tmp_path / "notes.csv") == ["1"]
    append(numbered(700, 701))
    assert len({file.fingerprint for file in find_files(str(tmp_path))} - {file.fingerprint for file in before}) == 1


def test_a_commit_during_the_search_mixes_no_snapshots(tmp_path, monkeypatch):
    overwritten("delta", tmp_path)

    def list_then_overwrite(root, list_files=delta.list_files):
        files = list_files(root)
        write_deltalake(tmp_path, numbered(0, 10), mode="overwrite")
        return files

    monkeypatch.setattr(delta, "list_files", list_then_overwrite)
    assert sorted(column(tmp_path / "region={eu,us}")) == CURRENT


def test_a_copied_table_is_read_from_its_new_place(tmp_path, kind):
    overwritten(kind, tmp_path / "old")
    assert sorted(column((tmp_path / "old").rename(tmp_path / "new 100%"))) == CURRENT


def test_a_table_whose_rows_are_all_deleted_is_empty(tmp_path):
    overwritten("delta", tmp_path)
    DeltaTable(tmp_path).delete()
    with pytest.raises(HeadframeError, match="holds no rows"):
        column(tmp_path)


def test_a_missing_extra_names_the_command(tmp_path, kind, monkeypatch):
    overwritten(kind, tmp_path)
    monkeypatch.delitem(sys.modules, f"headframe.ingest.snapshots.{kind}", raising=False)
    for name in [name for name in sys.modules if name.startswith(("deltalake", "pyiceberg"))]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(HeadframeError, match=rf"pip install '\.\[{kind}\]'"):
        column(tmp_path)


def test_a_deletion_vector_holds_across_tasks_and_changes_the_fingerprint(tmp_path, small_parts):
    write_deltalake(
        tmp_path,
        numbered(0, 40).append_column("pad", pa.array(str(each) * 300 for each in range(40))),
        writer_properties=WriterProperties(max_row_group_size=10),
    )
    [before] = find_files(str(tmp_path))
    actions = map(json.loads, next((tmp_path / "_delta_log").glob("*.json")).read_text().splitlines())
    add = next(action["add"] for action in actions if "add" in action)
    vector = {
        "storageType": "i",
        "pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L",
        "sizeInBytes": 44,
        "cardinality": 6,
    }
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    commit(
        tmp_path,
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}},
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": {**add, "deletionVector": vector}},
    )
    assert len(parts(tmp_path)) > 2
    assert sorted(set(range(40)) - set(column(tmp_path))) == [3, 4, 7, 11, 18, 29]
    assert find_files(str(tmp_path))[0].fingerprint != before.fingerprint


def test_a_delta_table_with_an_unknown_feature_or_a_gap_in_its_log_is_refused(tmp_path):
    overwritten("delta", tmp_path)(numbered(0, 1))
    features = {"readerFeatures": ["timeMachine"], "writerFeatures": ["timeMachine"]}
    commit(tmp_path, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    with pytest.raises(HeadframeError, match=r"Delta table .*timeMachine"):
        column(tmp_path)
    for version in (3, 1):
        (tmp_path / f"_delta_log/{version:020}.json").unlink()
    with pytest.raises(HeadframeError, match="Cannot read the Delta table"):
        column(tmp_path)


def test_iceberg_columns_are_found_by_id(tmp_path):
    table = write_iceberg(tmp_path, numbered(0, 1))
    table.update_schema().rename_column("region", "area").commit()
    table.update_schema().add_column("region", StringType()).commit()
    assert rows(tmp_path) == [{"id": 0, "area": "eu", "region": None}]


def test_a_mistyped_iceberg_state_is_not_called_damage(tmp_path):
    write_iceberg(tmp_path, numbered(0, 1))
    with pytest.raises(HeadframeError, match=r"has no metadata file .*00099"):
        column(tmp_path / "metadata/00099.metadata.json")


def test_an_iceberg_type_that_is_unknown_is_named(tmp_path):
    write_iceberg(tmp_path, numbered(0, 1))
    last = max(tmp_path.glob("metadata/*.json"))
    last.write_text(last.read_text().replace('"string"', '"variant"'))
    with pytest.raises(HeadframeError, match=r"\(Unsupported field type: 'variant'\)"):
        column(tmp_path)


def test_an_iceberg_table_made_anew_in_the_same_folder_needs_its_metadata_named(tmp_path):
    overwritten("iceberg", tmp_path)
    new = write_iceberg(tmp_path, numbered(0, 3))
    with pytest.raises(HeadframeError, match="the one that your catalog names"):
        column(tmp_path)
    assert column(new.metadata_location) == [0, 1, 2]
