import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.core.dataset import Column
from headframe.core.profiles import merge, profile_of
from headframe.mr_tasks.network.encoding import MAX_CATEGORY_INPUTS, MAX_RAMPS, Encoding, Feature
from headframe.mr_tasks.network.inputs import LIMIT
from headframe.mr_tasks.network.quantiles import RAMPS


def staged(values):
    text = any(isinstance(value, str) for value in values)
    return pa.record_batch({"c": pa.array(values).dictionary_encode() if text else pa.array(values, pa.float64())})


def encoding_of(values, name="quantiles"):
    column = staged(values)["c"]
    kind = "categorical" if pa.types.is_dictionary(column.type) else "numeric"
    return Encoding([Feature.of(Column("c", kind), merge([profile_of(column)]), column, name)])


def test_numbers_are_standardised_and_clamped():
    encoded = encoding_of([10, 30], "standard").encode(staged([10, 20, 40, 1e300, None]))
    assert encoded.tolist() == [[-1], [0], [2], [LIMIT], [0]]


def test_the_paper_scales_to_the_unit_range():
    assert encoding_of([10, 20, 50], "range").encode(staged([10, 20, 50])).tolist() == [[0], [0.25], [1]]


def test_a_missing_number_takes_the_mean_or_the_median_and_is_marked():
    assert encoding_of([10, None, 30], "standard").encode(staged([30, None])).tolist() == [[1, 0], [0, 1]]
    two, missing = encoding_of([1, None, 2, 6]).encode(staged([2, None])).tolist()
    assert (two[1], missing) == (0, [two[0], 1])


def test_categories_are_numbered_from_the_commonest():
    encoding, rows = encoding_of(["a", "b", "b", None]), staged(["b", "a", None, "new"])
    assert encoding.encode(rows).tolist() == [[0, 1], [0, 2], [1, 0], [0, 0]]
    assert encoding.layout.means.tolist() == [0.5, 0.25, 0.25]
    assert encoding.unseen(rows).tolist() == [False, False, False, True]


def test_rare_categories_get_no_input_but_count_as_seen():
    encoding = encoding_of([f"common {number}" for number in range(MAX_CATEGORY_INPUTS)] * 2 + ["rare"])
    assert encoding.features[0].width == MAX_CATEGORY_INPUTS
    assert not encoding.encode(staged(["rare"])).any()
    assert not encoding.unseen(staged(["rare"])).any()


def test_a_column_that_never_varied_in_training_cannot_sway_a_score():
    assert [encoding_of(values).width for values in ([0.1] * 7, ["a", "a"], [None, None])] == [0, 0, 0]


SHAPES = {
    "normal": lambda rng, rows: rng.normal(size=rows),
    "long tail": lambda rng, rows: rng.lognormal(size=rows),
    "flag": lambda rng, rows: np.arange(rows) % 3 == 0,
    "mostly zero": lambda rng, rows: np.append(rng.uniform(1, 9, 10), np.zeros(rows - 10)),
}


@pytest.mark.parametrize("shape", SHAPES)
@given(st.integers(30, 3000), st.lists(st.sampled_from([1e6, -1e9, 999_999_999, 1e300]), min_size=3, max_size=3))
def test_three_wild_values_do_not_flatten_a_column(shape, rows, wild):
    values = SHAPES[shape](np.random.default_rng(rows), rows).astype(float).tolist()
    encoding = encoding_of([*values, *wild])
    assert encoding.encode(staged(values))[:, 0].std() > 0.15
    assert np.abs(encoding.encode(staged(wild))).max() <= max(LIMIT, RAMPS)


@given(st.integers(0, 100), st.sampled_from([*SHAPES]))
def test_a_position_is_the_place_between_the_knots(seed, shape):
    values = SHAPES[shape](np.random.default_rng(seed), 2000).astype(float)
    encoding, new = encoding_of(values.tolist()), np.append(values * 1.5 - 0.1, [-1e300, 1e300])
    knots, encoded = encoding.features[0].knots, encoding.encode(staged(new.tolist()))
    assert encoded.shape[1] == (1 if shape == "flag" else 2)
    if len(knots):
        np.testing.assert_allclose(encoded[:, 1], np.interp(new, knots, range(len(knots))), atol=1e-5)


def test_knots_are_quantiles_and_a_common_value_takes_one_ramps_share():
    even = np.arange(1.0, 1201)
    np.testing.assert_allclose(encoding_of([*even]).features[0].knots, np.linspace(0, 1200, RAMPS + 1), atol=7)
    knots = encoding_of([0.0] * 20_000 + [*even]).features[0].knots
    np.testing.assert_allclose(knots, [0, *np.linspace(0, 1200, RAMPS)], atol=10)


def test_a_wide_tables_ramps_go_to_its_long_tails():
    rng = np.random.default_rng(0)
    even, skewed = (encoding_of([*values]).features[0] for values in (rng.random(600), rng.lognormal(0, 3, 600)))
    features = Encoding([even] * 200 + [skewed]).bounded().features
    assert features[-1].ramps == RAMPS
    assert MAX_RAMPS - RAMPS < sum(feature.ramps for feature in features) <= MAX_RAMPS


def test_a_column_that_varies_only_outside_the_sample_keeps_its_input():
    profile = merge([profile_of(staged([0, 0, 0, 0, 5])["c"])])
    encoding = Encoding([Feature.of(Column("c", "numeric"), profile, staged([0, None])["c"], "quantiles")])
    assert encoding.encode(staged([0, 5])).tolist() == [[-0.5], [2]]
