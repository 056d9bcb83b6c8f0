from hypothesis import given
from hypothesis import strategies as st

from headframe.infra.hadoop import lines

keys = st.integers(-5, 5) | st.text(max_size=3) | st.tuples(st.integers(0, 2), st.text(max_size=1))
values = st.none() | st.binary() | st.text() | st.integers(-3, 3).map(lambda extra: bytes(lines.PIECE_BYTES + extra))


@given(st.lists(st.lists(st.tuples(keys, values), max_size=4), max_size=18))
def test_sorted_lines_give_each_key_its_values_in_task_order(tasks):
    shuffled = sorted(line for number, pairs in enumerate(tasks) for line in lines.encode(pairs, number))
    received = [(record.key, record.value) for record in lines.decode(shuffled)]

    sent = [pair for pairs in tasks for pair in pairs]
    order = list(dict.fromkeys(key for key, _ in received))
    assert received == sorted(sent, key=lambda pair: order.index(pair[0]))
    assert all(line.count(b"\n") == 1 and b"\r" not in line and len(line) < 1.1 * 2**20 for line in shuffled)
