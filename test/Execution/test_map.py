import numpy as np
import pytest
from programs import assert_close, normal, wide


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16", "f64"])
@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (33, 100), (64, 4096)])
def test_broadcasts(run, dtype, shape):
    x, row, column = normal(dtype, *shape), normal(dtype, shape[1]), normal(dtype, shape[0], 1)
    y = run("output y = x * column + row", x=x, row=row, column=column)
    product = wide(x) * wide(column)
    assert_close(y, product + wide(row), 1, np.abs(product) + np.abs(wide(row)))


@pytest.mark.parametrize("dtype", ["f32", "bf16", "i8", "f64"])
@pytest.mark.parametrize(
    ("shape", "perm"),
    [
        ((64, 96), (1, 0)),
        ((301, 77), (1, 0)),
        ((3, 40, 50), (1, 2, 0)),
        ((40, 50, 3), (2, 0, 1)),
        ((5, 32, 12, 32), (0, 2, 3, 1)),
        ((2,) * 12, (7, 2, 11, 0, 9, 4, 10, 1, 6, 3, 8, 5)),
    ],
)
def test_transposes(run, dtype, shape, perm):
    x = normal(dtype, *shape)
    assert np.array_equal(run(f"output y = transpose(x, {list(perm)})", x=x), x.transpose(perm))


@pytest.mark.parametrize("dims", [{}, {37: "1..100", 50: "10..3000"}])
def test_views(run, dims):
    x = normal("f32", 37, 50)
    text = (
        "output padded = pad(x, 7, [1, -2], [2, 3]); "
        "output joined = concatenate(x, -x, axis=1); "
        "output lower = tril(x, 3); "
        "output strided = x[:, 1::2]; "
        "output back = reverse(x, [1]); "
        "output turned = transpose(x, [1, 0])"
    )
    expected = [
        np.pad(x[:, 2:], [(1, 2), (0, 3)], constant_values=7),
        np.concatenate([x, -x], axis=1),
        np.tril(x, 3),
        x[:, 1::2],
        x[:, ::-1],
        x.T,
    ]
    for actual, wanted in zip(run(text, dims, x=x), expected, strict=True):
        assert np.array_equal(actual, wanted)


@pytest.mark.parametrize("axis", [0, 1])
def test_gathers_clamp_their_indices(run, axis):
    x = normal("f32", 40, 72)
    ids = np.array([[0, 39, 5, -3, 1000, 2**40, 7]] * 3, np.int64)
    y = run(f"output y = take(x, ids, axis={axis})", x=x, ids=ids)
    assert np.array_equal(y, np.take(x, ids, axis, mode="clip"))


def test_tanh_is_within_two_ulp(run):
    x = np.linspace(-10, 10, 2**22, dtype=np.float32)
    expected = np.tanh(wide(x))
    errors = np.abs(run("output y = tanh(x)", x=x) - expected)
    assert (errors / np.spacing(np.abs(expected).astype(np.float32))).max() <= (
        3 if run.target == "vulkan" else 2
    )


def test_a_narrowing_store_of_one_last_lane_leaves_its_neighbour_alone(run):
    x, y = normal("i32", 33, 33), normal("i32", 33, 33, seed=1)
    text = "t = transpose(x, [1, 0]); output narrow = convert(t, to=u16); output z = t / y"
    assert np.array_equal(run(text, x=x, y=y)[0], x.T.astype(np.uint16))


@pytest.mark.parametrize(
    ("dtype", "shape", "order"),
    [
        ("f32", (131, 203), (1, 0)),
        ("f16", (3, 701, 13), (0, 2, 1)),
        ("i8", (2, 57, 19), (0, 2, 1)),
        ("f64", (2, 21, 5, 15), (0, 2, 3, 1)),
        ("bf16", (33, 3, 65, 1), (2, 1, 0, 3)),
    ],
)
def test_transposing_odd_extents(run, dtype, shape, order):
    x, z = normal(dtype, *shape), normal(dtype, *np.take(shape, order), seed=1)
    y = run(f"output y = maximum(transpose(x, {list(order)}), z)", x=x, z=z)
    assert np.array_equal(y, np.maximum(x.transpose(order), z))


@pytest.mark.parametrize("dims", [{}, {301: "12..400"}])
@pytest.mark.parametrize("shift", [1, 9])
def test_edges_of_long_rolled_and_padded_rows(run, dims, shift):
    x = normal("i32", 37, 301)
    text = (
        f"a = concatenate(x[:, -{shift}:], x[:, :-{shift}], axis=1); "
        f"b = concatenate(x[{shift}:], x[:{shift}], axis=0); "
        f"c = pad(x[2:, :-{shift + 3}], [1, {shift}], [1, 3]); "
        "output y = a - 2 * b + reverse(c, [1])"
    )
    c = np.pad(x[2:, : -shift - 3], [(1, 1), (shift, 3)])
    expected = np.roll(x, shift, 1) - 2 * np.roll(x, -shift, 0) + c[:, ::-1]
    assert np.array_equal(run(text, dims, x=x), expected)
