import tracemalloc

import numpy as np
import pytest

from headframe.mr_tasks.network import sample
from headframe.mr_tasks.network.sample import Rows, collect, join

BLOCKS, ROWS, INPUTS = 100, 1000, 24


def sorted_blocks():
    for number in range(BLOCKS):
        numbers = np.arange(number * ROWS, (number + 1) * ROWS, dtype=np.int32)
        yield Rows(np.repeat(numbers[:, None], INPUTS, axis=1).astype(np.float32), numbers)


@pytest.fixture(autouse=True)
def a_tenth_fits(monkeypatch):
    monkeypatch.setattr(sample, "BUFFER_BYTES", 1_000_000)


def test_every_row_streams_once_and_each_bucket_is_a_fair_sample():
    rng = np.random.default_rng(0)
    with collect(sorted_blocks(), BLOCKS * ROWS, INPUTS, rng) as spilled:
        buckets = list(spilled.stream(rng))
    assert len(buckets) == 10
    assert all(bucket.y.mean() == pytest.approx(BLOCKS * ROWS / 2, rel=0.01) for bucket in buckets)
    x, y = join(buckets)
    assert (np.sort(y) == np.arange(BLOCKS * ROWS)).all() and (x == y[:, None]).all()
    assert not spilled.buckets[0].parent.exists()


def test_memory_follows_the_buffer_not_the_rows():
    rng = np.random.default_rng(0)
    tracemalloc.start()
    with collect(sorted_blocks(), BLOCKS * ROWS, INPUTS, rng) as spilled:
        rows = sum(len(bucket.y) for bucket in spilled.stream(rng))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == BLOCKS * ROWS and peak < 3 * sample.BUFFER_BYTES
