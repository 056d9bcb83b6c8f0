"""A few columns of a wide table on HDFS cost little more than their own bytes."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest

from headframe.infra import parquet, staged_file
from headframe.infra.hdfs_storage import HdfsLocation
from headframe.infra.storage import locate
from tests.support import train

pytestmark = pytest.mark.hadoop

FEW = ["c3", "c200", "c201", "c499"]


def wide(rows):
    return pa.table({f"c{n}": each for n, each in enumerate(np.random.default_rng(0).random((500, rows)))})


@contextmanager
def fetching(file):
    """Gives the sizes of the reads of a file."""
    sizes, read = [], HdfsLocation.read_bytes

    def counted(location, *arguments):
        data = read(location, *arguments)
        sizes.extend([len(data)] * (location.uri == file.uri))
        return data

    with patch.object(HdfsLocation, "read_bytes", counted):
        yield sizes


def test_of_a_staged_file(hadoop_store):
    file, rows = locate(hadoop_store) / "rows", wide(6000)
    size = staged_file.write(file, rows.to_batches()[0], [0, 3000, 6000])
    with fetching(file) as sizes:
        assert staged_file.read(file, 2000, 2500, FEW) == rows.select(FEW)[2000:4500]
    assert 0 < sum(sizes) < size / 50
    with fetching(file) as sizes:
        assert staged_file.read(file, 3000, 3000, None) == rows[3000:]
    assert len(sizes) == 2


def test_of_a_parquet_source(hadoop_store, tmp_path):
    file = locate(hadoop_store) / "wide.parquet"
    parquet.write_file(file, wide(20_000))
    source = {"target": FEW[0], "features": FEW[1:]}
    with fetching(file) as sizes:
        train(tmp_path, "curve", file.uri, source=source, promote={"mode": "always"})
    assert 0 < sum(sizes) < file.stat().size / 20
