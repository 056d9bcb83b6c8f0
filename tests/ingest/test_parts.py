"""However an input is cut, its parts give every row once, in order."""

import csv
import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.infra.codec import pack, unpack
from headframe.ingest import files
from headframe.ingest.account import Account
from headframe.ingest.formats import text
from headframe.ingest.spec import ColumnSpec
from headframe.ingest.table import open_table
from headframe.schemas.source import Source

WORDS = st.sampled_from(["a", "é", "b,c", 'say "hi"', "two\nlines", "x\n\ny", "1,2\n3", "'tis"])


def read_in_parts(path, part_bytes, block_bytes=1 << 20, account=None, **extras):
    with pytest.MonkeyPatch.context() as patch:
        table = open_table(files.find_files(str(path)), Source(path=""))
        patch.setattr(files, "SMALLEST_PART", part_bytes)
        patch.setattr(text, "BLOCK_BYTES", block_bytes)
        parts = unpack(pack(table.parts(replace(table.spec, extras=extras), carried=table.spec.names)))
        batches = (batch for part in parts for batch in part.batches(account or Account()))
        return len(parts), [row for batch in batches for row in batch.came.to_pylist()]


@given(st.lists(WORDS, min_size=20, max_size=40), st.integers(30, 150), st.integers(40, 99), st.booleans())
def test_csv_is_never_cut_inside_quotes(tmp_path_factory, words, part_bytes, block_bytes, final_newline):
    rows = [{"row": str(index), "word": word, "half": str(index / 2)} for index, word in enumerate(words)]
    path = tmp_path_factory.mktemp("csv") / "data.csv"
    with path.open("w", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    path.write_bytes(path.read_bytes()[: None if final_newline else -1])
    count, found = read_in_parts(path, part_bytes, block_bytes)
    assert count > 1
    assert found == rows


def test_json_lines_and_parquet_are_cut_too(tmp_path):
    rows = [{"x": index, "tags": ["a", str(index)]} for index in range(200)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet", row_group_size=30)
    for name in ["a.jsonl", "a.parquet"]:
        count, found = read_in_parts(tmp_path / name, 500)
        assert count > 3
        assert found == rows


def test_a_fault_in_a_late_part_has_its_line_in_the_file(tmp_path):
    (tmp_path / "a.csv").write_text("Title\nx,note\n" + '1,"two\nlines"\n\n' * 100 + "oops,z\n")
    read_in_parts(tmp_path / "a.csv", 200, 64, account := Account(), x=ColumnSpec("x", "feature", "numeric"))
    assert account.rejected_rows().select(["line", "value"]).to_pylist() == [{"line": 303, "value": "oops"}]
