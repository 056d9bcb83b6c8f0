import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from headframe.mr_tasks.network.matmul import matmul


@given(st.integers(0, 20), st.integers(0, 20), st.integers(1, 100), st.booleans())
@example(6, 3, 32, False)
@example(7, 1, 33, True)
def test_it_equals_numpy_and_writes_nothing_outside_its_result(rows, depth, columns, transposed):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=shape).astype(np.float32) for shape in [(rows, depth), (depth, columns)])
    memory = np.full(rows * columns + 128, 7, np.float32)
    out = memory[64:-64].reshape(rows, columns)

    matmul(np.asfortranarray(a) if transposed else a, b, out)

    np.testing.assert_allclose(out, a @ b, atol=1e-5)
    assert (memory[:64] == 7).all() and (memory[-64:] == 7).all()
