"""Programs that are long, deep or wide."""

import numpy as np


def test_a_chain_of_a_hundred_thousand_ops(run):
    x, y = np.arange(8, dtype=np.int32), np.arange(8, dtype=np.int32) * 7 + 1
    result = run("for i in 0..50000:;     x = (x + y) ^ y; output z = x", x=x, y=y)
    for _ in range(50000):
        x = (x + y) ^ y
    assert np.array_equal(result, x)


def test_two_thousand_launches(run):
    x, shift = np.arange(256, dtype=np.int32).reshape(16, 16), np.roll(np.eye(16), 1, 1)
    y = run("for i in 0..2003:;     x = x @ w; output y = x", x=x, w=shift.astype(np.int32))
    assert np.array_equal(y, np.roll(x, 2003, 1))


def test_a_thousand_inputs(run):
    inputs = {f"x{i}": np.array([i, -i], np.int32) for i in range(1000)}
    assert run("output y = " + " + ".join(inputs), **inputs).tolist() == [499500, -499500]


def test_a_ladder_of_values_that_are_each_used_twice(run):
    x = np.arange(64, dtype=np.uint32)
    y = run("for i in 0..60:;     x = x * 3 + reverse(x, 0) * 2; output y = x", x=x)
    for _ in range(60):
        x = x * 3 + x[::-1] * 2
    assert np.array_equal(y, x)
