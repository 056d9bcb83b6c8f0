import pyarrow as pa

from headframe.core.dataset import Column
from headframe.core.profiles import merge, profile_of
from headframe.mr_tasks.network.encoding import LIMIT, MAX_CATEGORY_INPUTS, Encoding, Feature


def staged(values):
    text = any(isinstance(value, str) for value in values)
    return pa.record_batch({"c": pa.array(values).dictionary_encode() if text else pa.array(values, pa.float64())})


def encoding_of(values, unit_range=False):
    column = staged(values)["c"]
    kind = "categorical" if pa.types.is_dictionary(column.type) else "numeric"
    return Encoding([Feature.of(Column("c", kind), merge([profile_of(column)]), unit_range)])


def test_numbers_are_standardised_and_clamped():
    assert encoding_of([10, 30]).encode(staged([10, 20, 40, 1e300, None])).tolist() == [[-1], [0], [2], [LIMIT], [0]]


def test_the_paper_scales_to_the_unit_range():
    assert encoding_of([10, 20, 50], unit_range=True).encode(staged([10, 20, 50])).tolist() == [[0], [0.25], [1]]


def test_a_missing_number_takes_the_mean_and_is_marked():
    assert encoding_of([10, None, 30]).encode(staged([30, None])).tolist() == [[1, 0], [0, 1]]


def test_categories_take_an_input_each_the_commonest_first():
    encoding, rows = encoding_of(["a", "b", "b", None]), staged(["b", "a", None, "new"])
    assert encoding.encode(rows).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert encoding.unseen(rows).tolist() == [False, False, False, True]


def test_rare_categories_get_no_input_but_count_as_seen():
    encoding = encoding_of([f"common {number}" for number in range(MAX_CATEGORY_INPUTS)] * 2 + ["rare"])
    assert encoding.width == MAX_CATEGORY_INPUTS
    assert not encoding.encode(staged(["rare"])).any()
    assert not encoding.unseen(staged(["rare"])).any()


def test_a_column_that_never_varied_in_training_cannot_sway_a_score():
    assert [encoding_of(values).width for values in ([0.1] * 7, ["a", "a"], [None, None])] == [0, 0, 0]
