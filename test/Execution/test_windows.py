"""Grouped, depthwise and transposed convolutions, and pools, on whole numbers with exact sums."""

import itertools

import numpy as np
import pytest
from programs import DTYPES


def whole(dtype, *shape):
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(DTYPES[dtype])


def convolve(x, w, stride=1, padding=(0, 0), dilation=1, groups=1, transposed=False):
    rank, x, w = x.ndim - 2, x.astype(float), w.astype(float)
    x = x.reshape(len(x), groups, -1, *x.shape[2:])
    w = w.reshape(groups, -1, *w.shape[1:])
    spans = (np.array(w.shape[3:]) - 1) * dilation + 1
    if transposed:
        places = np.array(x.shape[3:])
        y = np.zeros((len(x), groups, w.shape[2], *((places - 1) * stride + spans)))
    else:
        x = np.pad(x, [(0, 0)] * 3 + [padding] * rank)
        places = (np.array(x.shape[3:]) - spans) // stride + 1
        y = np.zeros((len(x), groups, w.shape[1], *places))
    for tap in itertools.product(*map(range, w.shape[3:])):
        starts = np.array(tap) * dilation
        ends = starts + (places - 1) * stride + 1
        covered = (..., *(slice(a, b, stride) for a, b in zip(starts, ends, strict=True)))
        if transposed:
            y[covered] += np.einsum("ngc...,gcf->ngf...", x, w[(..., *tap)])
        else:
            y += np.einsum("ngc...,gfc->ngf...", x[covered], w[(..., *tap)])
    y = y.reshape(len(y), -1, *y.shape[3:])
    if transposed:
        y = np.pad(y, [(0, 0)] * 2 + [tuple(max(-edge, 0) for edge in padding)] * rank)
        y = y[(..., *[slice(max(padding[0], 0), -max(padding[1], 0) or None)] * rank)]
    return y


def spell(x, w, rank, stride=1, padding=(0, 0), dilation=1, groups=1, transposed=False):
    lists = f"{[stride] * rank}, {list(padding) * rank}, {[dilation] * rank}"
    return f"conv({x}, {w}, {lists}, groups={groups}, transposed={str(transposed).lower()})"


CONVOLUTIONS = [
    ((2, 24, 16, 12), (24, 1, 3, 3), {"padding": (1, 1), "groups": 24}),
    ((40, 64, 14, 16), (64, 1, 5, 5), {"padding": (2, 2), "groups": 64}),
    ((2, 6, 24, 16), (12, 1, 3, 3), {"padding": (0, 1), "stride": 2, "groups": 6}),
    ((1, 1, 19, 23), (2, 1, 5, 3), {"padding": (3, 1), "dilation": 2}),
    ((3, 8, 40), (8, 1, 9), {"padding": (8, 0), "groups": 8}),
    ((2, 16, 9, 8), (16, 4, 3, 3), {"padding": (1, 1), "groups": 4}),
    ((2, 48, 11, 9), (72, 16, 3, 3), {"padding": (1, 2), "stride": 2, "groups": 3}),
    ((1, 20, 90), (14, 10, 32), {"padding": (16, 15), "dilation": 2, "groups": 2}),
    ((3, 3, 64, 48), (40, 3, 16, 16), {"stride": 16}),
    ((2, 32, 7, 9), (32, 24, 2, 2), {"stride": 2, "transposed": True}),
    ((2, 32, 7, 9), (32, 8, 4, 4), {"stride": 2, "padding": (1, 1), "transposed": True}),
    ((1, 24, 6, 5), (24, 16, 3, 3), {"stride": 2, "padding": (1, 0), "transposed": True}),
    ((2, 16, 21), (16, 6, 8), {"stride": 3, "padding": (4, -2), "groups": 2, "transposed": True}),
    ((1, 8, 6, 7), (8, 8, 3, 2), {"dilation": 2, "padding": (1, 3), "transposed": True}),
    ((1, 4, 5, 5), (4, 4, 2, 2), {"stride": 3, "transposed": True}),
    ((3, 2, 301, 131), (2, 1, 3, 3), {"padding": (1, 1), "groups": 2}),
    ((2, 1, 700), (72, 1, 10), {"stride": 5}),
    ((2, 1, 15, 14), (64, 1, 3, 3), {"padding": (1, 1)}),
]


@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize(("image", "filters", "options"), CONVOLUTIONS)
def test_convolution(run, dtype, image, filters, options):
    x, w = whole(dtype, *image), whole(dtype, *filters)
    y = run(f"output y = {spell('x', 'w', x.ndim - 2, **options)}", x=x, w=w)
    assert np.array_equal(y, convolve(x, w, **options))


@pytest.mark.parametrize("number", [0, 6, 8, 11])
def test_convolution_of_any_size(run, number):
    image, filters, options = CONVOLUTIONS[number]
    x, w = whole("f16", 5, image[1], 37, 41), whole("f16", *filters)
    dims = {5: "1..8", 37: "16..64", 41: "16..64"}
    y = run(f"output y = {spell('x', 'w', 2, **options)}", dims, x=x, w=w)
    assert np.array_equal(y, convolve(x, w, **options))


def test_a_transposed_convolution_keeps_an_infinity_in_its_window(run):
    x, w = np.ones((1, 16, 9), np.float32), np.ones((16, 8, 3), np.float32)
    x[0, 3, 4] = np.inf
    options = {"stride": 2, "transposed": True}
    y = run(f"output y = {spell('x', 'w', 1, **options)}", x=x, w=w)
    assert np.array_equal(y, convolve(x, w, **options))


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_an_inverted_residual_block(run, dtype):
    x, up, down = (
        whole(dtype, 30, 16, 14, 14),
        whole(dtype, 96, 16, 1, 1),
        whole(dtype, 16, 96, 1, 1),
    )
    w, depthwise = whole(dtype, 96, 1, 5, 5), {"padding": (2, 2), "groups": 96}
    text = (
        "a = clamp(conv(x, up), 0, 2); "
        f"b = clamp({spell('a', 'w', 2, **depthwise)}, 0, 2); "
        "output y = conv(b, down) + x; "
        "output z = reduce_sum(b, axes=[2, 3])"
    )
    y, z = run(text, x=x, up=up, w=w, down=down)
    b = convolve(convolve(x, up).clip(0, 2), w, **depthwise).clip(0, 2)
    assert np.array_equal(y, convolve(b, down) + x)
    assert np.array_equal(z, b.sum((2, 3)))


@pytest.mark.parametrize(("window", "stride"), [(3, 2), (5, 1), (13, 1)])
def test_max_pool(run, window, stride):
    x = np.random.default_rng(0).standard_normal((3, 5, 20, 24)).astype(np.float16)
    y = run(f"output y = max_pool(x, {window}, strides={stride}, padding={window // 2})", x=x)
    padded = np.pad(x, [(0, 0)] * 2 + [(window // 2,) * 2] * 2, constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (window, window), (2, 3))
    assert np.array_equal(y, windows[:, :, ::stride, ::stride].max((4, 5)))


@pytest.mark.parametrize("width", [3, 4, 7])
def test_padded_rows_that_leave_a_register_of_their_vector_empty(run, width):
    x, w = whole("i64", 5, 1, 2, 3, width), whole("i64", 1, 1, 3, 1, 3)
    y = run("output y = conv(x, w, padding=[2, 2, 2, 2, 2, 2])", x=x, w=w)
    assert np.array_equal(y, convolve(x, w, padding=(2, 2)))
