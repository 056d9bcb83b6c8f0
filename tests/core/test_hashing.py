import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from headframe.core.hashing import hash_rows


@given(st.lists(st.text(min_size=1, max_size=40) | st.none(), min_size=2))
def test_a_text_has_one_hash_however_it_is_held(texts):
    values = pa.array(texts, pa.string())
    alone = [hash_rows([pa.array([text], pa.string())])[0] for text in texts]
    assert hash_rows([values]).tolist() == hash_rows([values.dictionary_encode()]).tolist() == alone
    assert hash_rows([values.slice(1)]).tolist() == alone[1:]
    assert len(set(alone)) == len(set(texts))


def test_long_ids_that_differ_only_at_their_start_spread_evenly():
    ids = pa.array([f"{number}-eu-west-web-checkout-2027" for number in range(8000)])
    assert np.bincount((hash_rows([ids]) % 8).astype(int)).min() > 900
