import pyarrow as pa
import pytest

from headframe.mr_tasks.packing import item_names, pack_baskets, unpack_baskets


@pytest.mark.parametrize("distinct", [0, 3, 1 << 16, (1 << 16) + 1])
def test_slices_of_baskets_come_back_as_they_were(distinct):
    items = [f"é{number}" for number in range(distinct)]
    baskets = [items, [], items[-2:], items[:1], []]
    lists = pa.array(baskets, pa.list_(pa.dictionary(pa.int32(), pa.string())))
    packed, metadata = pack_baskets(lists.slice(1))
    assert unpack_baskets(packed.slice(1), item_names(metadata)).to_pylist() == baskets[2:]
