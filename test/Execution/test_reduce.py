import numpy as np
import pytest
from programs import DTYPES, assert_close, normal, wide

SHAPES = [(1, 13), (5, 31), (70, 128), (9, 1000), (300, 4096), (2, 70001)]


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_sums_and_extremes(run, dtype, axis, shape):
    x = normal(dtype, *(shape if axis else shape[::-1]))
    text = "; ".join(
        f"output {op}ed = {op}(x, {axis})" for op in ["reduce_sum", "reduce_max", "argmin"]
    )
    total, top, place = run(text, x=x)
    error = 4 * 2.0**-23 * np.abs(wide(x)).sum(axis) + 2.0**-8 * np.abs(wide(total)) * (
        dtype == "bf16"
    )
    assert (np.abs(wide(total) - wide(x).sum(axis)) <= error).all()
    assert np.array_equal(top, x.max(axis))
    assert np.array_equal(place, wide(x).argmin(axis))


@pytest.mark.parametrize("dtype", ["f32", "f16", "f64"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_softmax(run, dtype, axis, shape):
    x = normal(dtype, *(shape if axis else shape[::-1]))
    e = np.exp(wide(x).astype(np.longdouble) - wide(x).max(axis, keepdims=True))
    y = run(f"output y = softmax(x, {axis})", x=x)
    assert_close(y, e / e.sum(axis, keepdims=True), 1 if dtype == "f16" else 16)


@pytest.mark.parametrize("dims", [{}, {19: "1..64", 777: "1..5000"}])
def test_layer_norm_with_a_large_mean(run, dims):
    x = normal("f32", 19, 777) + 1000
    centred = wide(x) - wide(x).mean(1, keepdims=True)
    y = run("output y = layer_norm(x)", dims, x=x)
    assert_close(y, centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5), 4, 1000)


@pytest.mark.parametrize("dtype", ["i8", "i32", "i64"])
def test_integer_sums_wrap(run, dtype):
    x = normal(dtype, 6, 500, 7)
    middle, whole = run("output a = reduce_sum(x, 1); output b = reduce_sum(x, [0, 1, 2])", x=x)
    assert np.array_equal(middle, x.sum(1, dtype=x.dtype))
    assert whole == x.sum(dtype=x.dtype)


def test_a_reduction_over_pairs_of_points(run):
    p = normal("f32", 1500, 3)
    text = "d = p[None] - p[:, None]; w = rsqrt(reduce_sum(d * d, 2) + 1); "
    y = run(text + "output y = reduce_sum(d * w[:, :, None], 1)", p=p)
    d = wide(p)[None] - wide(p)[:, None]
    terms = d / np.sqrt((d * d).sum(2, keepdims=True) + 1)
    assert_close(y, terms.sum(1), 8, np.abs(terms).sum(1))


@pytest.mark.parametrize(
    ("shape", "axis", "dims"),
    [((4096, 96), 0, {}), ((3001, 100), 0, {3001: "1..5000"}), ((2, 300007), 1, {})],
)
def test_one_pass_variance_with_a_large_mean(run, shape, axis, dims):
    x = normal("f32", *shape) + np.float32(3000)
    x[0, 0] = 3500
    np.moveaxis(x, axis, 0)[:, 1] = 3000.1
    y = run(f"output y = std(x, axes=[{axis}])", dims, x=x)
    assert_close(y[::2], wide(x).std(axis)[::2], 16)
    assert 0 <= y[1] <= 16 * np.spacing(np.float32(3000))  # the error of the mean


@pytest.mark.parametrize("length", [40000, 131072])
def test_softmax_over_rows_that_need_a_cluster(run, length):
    x = normal("bf16", 400 if run.target == "cuda" else 20, length)
    e = np.exp(x.astype(np.float32))
    assert_close(
        run("output y = softmax(x)", x=x), e / e.sum(1, keepdims=True, dtype=np.float64), 0.6
    )


@pytest.mark.parametrize("op", ["argmax", "argmin"])
def test_the_first_extreme_of_a_few_very_long_rows(run, op):
    x = normal("f32", 4, 300001)
    sign = 1 if op == "argmax" else -1
    x[0, [77777, 250000]] = 9 * sign
    x[1, [5, 123456, 299999]] = 9 * sign, np.nan, np.nan
    x[2] = -np.inf * sign
    x[3, -1] = 9 * sign
    assert run(f"output y = {op}(x, axis=1)", x=x).tolist() == [77777, 123456, 0, 300000]


@pytest.mark.parametrize("shape", [(1, 100003, 3), (2, 4099, 130)])
@pytest.mark.parametrize("dims", [{}, {100003: "1..9000000", 4099: "0..70000"}])
def test_parts_with_a_remainder(run, shape, dims):
    x = normal("i32", *shape)
    x[:, -1] += 1000
    text = "output s = reduce_sum(x, [1]); output m = reduce_max(x, [1])"
    s, m = run(text, {size: dims[size] for size in dims if size in shape}, x=x)
    assert np.array_equal(s, x.sum(1))
    assert np.array_equal(m, x.max(1))


@pytest.mark.parametrize("shape", [(70, 256), (33, 300)])
def test_columns_that_are_swept_twice(run, shape):
    x = normal("f32", *shape)
    s, d = run("output s = softmax(x, axis=0); output d = x - reduce_max(x, [0])", x=x)
    e = np.exp(wide(x - x.max(0)))
    assert_close(s, e / e.sum(0), 16)
    assert np.array_equal(d, x - x.max(0))


def test_moments_over_axes_with_sizes_at_run_time(run):
    x = normal("f32", 2, 70, 301) + np.float32(5)
    text = "d = x - mean(x, axes=[1, 2], keepdims=true); output v = mean(d * d, axes=[1, 2]); "
    v, s = run(text + "output s = reduce_sum(x, [0, 1, 2])", {70: "1..900", 301: "1..800"}, x=x)
    assert_close(v, wide(x).var((1, 2)), 8)
    assert_close(s, wide(x).sum(), 8)


@pytest.mark.parametrize(("dtype", "reach"), [("f32", 125), ("f64", 810)])
def test_exp_below_the_maximum_is_accurate_down_to_zero(run, target, dtype, reach):
    x = np.linspace(-reach, 0, 4 * 5001).astype(DTYPES[dtype]).reshape(5001, 4).T.copy()
    x[:, 0], x[1, 1], x[2, 1], x[3, 1] = 0, -np.inf, np.nan, np.inf
    y = run("output y = exp(x - reduce_max(x, 1, keepdims=true))", x=x)
    expected = np.exp(x[:2].astype(np.longdouble)).astype(x.dtype)
    limits, flushes = np.finfo(x.dtype), target.startswith("vulkan")
    allowed = np.maximum((3 if flushes else 2) * np.spacing(expected), limits.tiny * flushes)
    assert (np.abs(y[:2] - expected) <= allowed).all()
    assert np.isnan(y[2]).all()
    assert np.array_equal(y[3], np.where(np.arange(5001) == 1, np.nan, 0), equal_nan=True)
