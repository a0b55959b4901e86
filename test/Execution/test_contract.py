import numpy as np
import pytest
from programs import assert_close, normal, wide
from safetensors.numpy import save_file


def check_product(actual, a, b, after=lambda y: y):
    """An f32 sum's error, and one rounding to the result's type."""
    expected, magnitude = after(wide(a) @ wide(b)), after(np.abs(wide(a)) @ np.abs(wide(b)))
    is_half = actual.dtype.itemsize == 2
    assert_close(actual, expected, 1, np.abs(expected) + magnitude / 256 if is_half else 8 * magnitude)


@pytest.mark.parametrize("dtype", ["f32", "bf16", "f16", "f64"])
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(2, 13, 2), (1, 700, 300), (37, 129, 50), (128, 256, 384), (8, 1024, 2048), (20, 9000, 24)],
)
def test_shapes(run, dtype, m, k, n):
    a, b = normal(dtype, m, k), normal(dtype, k, n, seed=1)
    check_product(run("output y = a @ b", a=a, b=b), a, b)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize("left", [0, 1])
@pytest.mark.parametrize("right", [0, 1])
def test_layouts(run, dtype, left, right):
    a, b = normal(dtype, 200, 136), normal(dtype, 136, 328, seed=1)
    stored = {"a": (a if left else a.T).copy(), "b": (b.T if right else b).copy()}
    check_product(run(f"output y = dot_general(a, b, {left}, {right})", **stored), a, b)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_more_blocks_than_processors(run, dtype):
    a, b = normal(dtype, 4200, 72), normal(dtype, 72, 2304, seed=1)
    check_product(run("output y = a @ b", a=a, b=b), a, b)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_batches_through_views(run, dtype):
    q, k = normal(dtype, 2, 70, 3, 32), normal(dtype, 2, 40, 3, 32, seed=1)
    text = "s = dot_general(q, k, 3, 3, [0, 2], [0, 2], out=f32); output y = transpose(s, [0, 2, 1, 3])"
    y = run(text, q=q, k=k)
    check_product(y, q.transpose(0, 2, 1, 3), k.transpose(0, 2, 3, 1), lambda s: s.transpose(0, 2, 1, 3))


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize("dims", [{}, {45: "1..300", 104: "8..200"}])
def test_weights_and_an_epilogue_with_two_results(run, tmp_path, dtype, dims):
    x, w, r = normal(dtype, 45, 96), normal(dtype, 100, 96, seed=1), normal("f32", 45, 100)
    save_file({"w": w}, tmp_path / "w.safetensors")
    text = (
        f'weight w: {dtype}[100, 96] from "w.safetensors" key "w"; '
        "output y = dot_general(x, w, 1, 1, out=f32); output z = relu(y + r) > 1"
    )
    y, z = run(text, dims, x=x, r=r)
    check_product(y, x, w.T)
    assert np.array_equal(z, y + r > 1)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_every_size_at_run_time(run, dtype):
    a, b = normal(dtype, 30, 610), normal(dtype, 610, 70, seed=1)
    dims = {30: "1..500", 610: "0..1000", 70: "1..500"}
    check_product(run("output y = a @ b", dims, a=a, b=b), a, b)


@pytest.mark.parametrize("dtype", ["i8", "i32"])
def test_integers_wrap(run, dtype):
    a, b = normal(dtype, 33, 50), normal(dtype, 50, 70, seed=1)
    assert np.array_equal(run("output y = a @ b", a=a, b=b), a @ b)


@pytest.mark.parametrize("stride", [1, 2])
def test_convolution(run, stride):
    x, w = normal("f32", 2, 5, 19, 22), normal("f32", 24, 5, 3, 3, seed=1)
    y = run(f"output y = conv(x, w, strides=[{stride}, {stride}], padding=[1, 1, 1, 1])", x=x, w=w)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    patches = windows[:, :, ::stride, ::stride].transpose(0, 2, 3, 1, 4, 5)
    patches = patches.reshape(*patches.shape[:3], -1)
    check_product(y, patches, w.reshape(24, -1).T, lambda s: s.transpose(0, 3, 1, 2))
