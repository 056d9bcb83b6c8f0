from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.core.profiles import merge, profile_of


def in_two_parts(values, cut):
    return merge(map(profile_of, (values[:cut], values[cut:])))


@given(st.lists(st.floats(-100, 100) | st.none()), st.integers(0, 10))
def test_numbers_merge_to_the_whole_even_far_from_zero(values, cut):
    values = [1e9, *(value if value is None else value + 1e9 for value in values)]
    known = np.array([value for value in values if value is not None])
    profile = in_two_parts(pa.array(values), cut)
    assert (profile.present, profile.missing) == (len(known), values.count(None))
    assert (profile.low, profile.high) == (known.min(), known.max())
    assert (profile.mean, profile.std) == pytest.approx((known.mean(), known.std()), abs=1e-4)


@given(st.lists(st.sampled_from(["a", "b", "c", None])), st.integers(0, 10))
def test_categories_merge_to_the_whole_in_name_order(values, cut):
    profile = in_two_parts(pa.array(values, pa.string()).dictionary_encode(), cut)
    assert list(profile.categories.items()) == sorted(Counter(filter(None, values)).items())
    assert profile.missing == values.count(None)
