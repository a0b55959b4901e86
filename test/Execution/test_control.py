import numpy as np
import pytest
from programs import normal


@pytest.mark.parametrize("count", [0, 1, 30])
def test_a_loop_swaps_its_state(run, count):
    x = np.arange(100)
    text = (
        "a, b, i = x, x * 0 + 1, 0; while i < n:;     a, b = b, a + b;     i += 1; "
        "output first = a; output second = b + x"
    )
    first, second = run(text, x=x, n=np.array(count))
    a, b = x, np.ones_like(x)
    for _ in range(count):
        a, b = b, a + b
    assert np.array_equal(first, a)
    assert np.array_equal(second, b + x)


@pytest.mark.parametrize("count", [0, 3])
def test_what_no_round_changes_is_computed_before_the_loop(run, count):
    x, w = normal("i32", 20, 70), normal("i32", 70, 70, seed=1)
    text = """i, last = 0, w[0]
while i < n:
    j, last = 0, reduce_sum(w * w, 0)
    while j < 2:
        x, j = x @ transpose(w + 1, [1, 0]) + last * convert(i, to=i32), j + 1
    i += 1; output y = x; output z = last"""
    y, z = run(text, x=x, w=w, n=np.array(count))
    last = w[0]
    for i in range(count):
        last = (w * w).sum(0, np.int32)
        for _ in range(2):
            x = x @ (w + 1).T + last * i
    assert np.array_equal(y, x)
    assert np.array_equal(z, last)


def test_loops_and_branches_nest(run):
    text = """longest, k = 0, 0
while k < starts.shape[0]:
    n, steps = dynamic_slice(starts, k[None], [1])[0], 0
    while n != 1:
        if n % 2 == 0:
            n = n / 2
        else:
            n = 3 * n + 1
        steps += 1
    if steps > longest:
        longest = steps
    k += 1; output y = longest"""
    assert run(text, {4: "1..9"}, starts=np.array([6, 27, 1, 7])) == 111


@pytest.mark.parametrize("late", ["", "    total += x[0]; "])
def test_a_loop_changes_rows_of_its_state_in_place(run, late):
    x = normal("i32", 90, 100)
    text = (
        "i, total = 0, x[0] * 0; while i < 5:;     total += x[1]; "
        "    next = dynamic_update_slice(x, total[None], pad(i[None], [0], [1])); "
        f"{late}    x, i = next, i + 1; output y = x; output sum = total"
    )
    y, summed = run(text, x=x)
    total = np.zeros(100, np.int32)
    for i in range(5):
        total += x[1]
        first, x[i] = x[0].copy(), total
        total += first * bool(late)
    assert np.array_equal(y, x)
    assert np.array_equal(summed, total)


@pytest.mark.parametrize("choice", [0, 1, 2])
def test_branches_share_tables_and_complex_values(run, choice):
    z = normal("f32", 2, 40).view(np.complex64)
    text = (
        "table = constant([[1], [2j]]); if c == 0:;     w = z; elif c == 1:;     w = z * table; "
        "else:;     w = reverse(z, [1]); output y = w"
    )
    y = run(text, z=z, c=np.array(choice))
    assert np.array_equal(y, [z, z * [[1], [2j]], z[:, ::-1]][choice])


@pytest.mark.parametrize(("size", "kept"), [(-3, 0), (np.nan, 0), (6.6, 7), (1e30, 37)])
def test_later_ops_respect_a_size_that_data_decides(run, size, kept):
    x = normal("i32", 5, 37)
    text = (
        't = dynamic_truncate(x, size, 1, dim="K"); output y = reverse(t, [1]); '
        "output total = reduce_sum(t, 1); output back = pad_to_match(t, x, 1); "
        "output n = shape_of(t, 1); output counts = iota(i32, [K])"
    )
    y, total, back, n, counts = run(text, {37: "1..64"}, x=x, size=np.array(size, np.float32))
    assert np.array_equal(y, x[:, :kept][:, ::-1])
    assert np.array_equal(total, x[:, :kept].sum(1))
    assert np.array_equal(back, np.where(np.arange(37) < kept, x, 0))
    assert n == kept
    assert np.array_equal(counts, np.arange(kept))


def test_a_check_fails_the_call_only_where_it_runs(run):
    text = (
        'while x[0] > 0:;     x = check(x, x != 13, "unlucky") - 1; '
        'output y = check(x, x < 100, "too large")'
    )
    assert run(text, x=np.array([3, 16])).tolist() == [0, 13]
    for x, message in [([4, 15], "unlucky"), ([1, 200], "too large")]:
        with pytest.raises(AssertionError, match=f"error: program: {message}"):
            run(text, x=np.array(x))
