import msgpack
import numpy as np
import pyarrow as pa
import pytest

from headframe.core.dataset import Column
from headframe.infra.codec import pack, unpack
from headframe.infra.storage import locate
from headframe.mr_tasks.chi.params import ChiParams
from headframe.schemas.metrics import Metric


@pytest.mark.parametrize(
    "value",
    [
        {("a", 1): [None, True, 2.5, b"\n", "é"], 3: ()},
        pa.table({"x": [["a"], None]}),
        pa.array(["a", None]),
        locate("/some where"),
        [Column("x", "numeric"), Metric("rows", 3), ChiParams(labels=5)],
    ],
)
def test_values_come_back_as_they_went(value):
    restored = unpack(pack(value))
    assert (restored, type(restored)) == (value, type(value))


@pytest.mark.parametrize("array", [np.arange(6, dtype=np.uint16).reshape(2, 3).T, np.empty((0, 4)), np.array(1.5)])
def test_arrays_keep_shape_and_type_and_can_be_written(array):
    restored = unpack(pack(array))
    np.testing.assert_array_equal(restored, array, strict=True)
    assert restored.flags.writeable


def test_no_foreign_class_goes_in_or_comes_out():
    with pytest.raises(TypeError, match="A set cannot pass"):
        pack({1})
    record = msgpack.unpackb(pack(Column("x", "numeric"))).code
    for module in ("pathlib", "headframe.jobs"):
        with pytest.raises(TypeError, match="not one of Headframe's records"):
            unpack(pack(msgpack.ExtType(record, pack([module, "Path", {}]))))
