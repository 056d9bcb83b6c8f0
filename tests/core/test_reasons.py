import numpy as np
import pyarrow as pa
import pytest

from headframe.core import reasons


@pytest.mark.parametrize("candidates", [0, 1, 2, 3, 64, 5000])
def test_each_row_gets_its_largest_effects_in_order_and_none_that_is_zero(candidates):
    random = np.random.default_rng(candidates)
    sizes = 1.01 ** random.permuted(np.tile(np.arange(candidates) - 2500.0, (40, 1)), axis=1)
    effects = (sizes * random.choice([-1, 0, 1], sizes.shape)).astype(np.float32)
    texts = pa.array(map(str, range(candidates)), pa.string())
    given = reasons.reasons(texts, *reasons.largest(np.ascontiguousarray(effects.T))).to_pylist()
    assert given == [
        [{"reason": str(at), "effect": row[at]} for at in np.argsort(-abs(row))[:3] if row[at]] for row in effects
    ]
