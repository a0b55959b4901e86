import numpy as np
import pytest
from programs import DTYPES, assert_close, normal, wide

ROWS = "update_window_dims=[1], inserted_window_dims=[0], scatter_dims_to_operand_dims=[0]"


@pytest.mark.parametrize(
    ("shape", "dims"),
    [((3, 1, 2), {}), ((2, 33, 5), {}), ((1, 70001, 1), {}), ((4, 777, 3), {777: "0..5000"})],
)
def test_scans(run, shape, dims):
    x, i = normal("f32", *shape), normal("i32", *shape) | 1
    text = "output a = cumsum(x, 1); output b = cummax(x, 1); "
    total, top, product, low = run(
        text + "output c = cumprod(i, 1); output d = cummin(i, 1)", dims, x=x, i=i
    )
    assert_close(total, wide(x).cumsum(1), 2, np.abs(wide(x)).cumsum(1))
    assert np.array_equal(top, np.maximum.accumulate(x, 1))
    assert np.array_equal(product, i.cumprod(1, dtype=np.int32))
    assert np.array_equal(low, np.minimum.accumulate(i, 1))


def test_a_scan_of_halves_accumulates_in_f32(run):
    y = run("output y = cumsum(x, 0)", x=np.ones(5000, np.float16))
    assert np.array_equal(y, np.arange(1, 5001).astype(np.float16))


@pytest.mark.parametrize(
    ("dtype", "shape", "dims"),
    [
        ("f32", (1, 1), {}),
        ("f32", (300, 5), {}),
        ("f16", (3, 1000), {}),
        ("i8", (2, 3000), {}),
        ("f32", (1, 70001), {}),
        ("f64", (2, 131), {131: "0..300"}),
        ("i64", (2, 2500), {2500: "1..3000"}),
    ],
)
def test_sorts(run, dtype, shape, dims):
    x = normal(dtype, *shape)
    if dtype[0] == "f" and shape[1] > 4:
        x[:, :5] = [np.nan, 0.0, -np.inf, -0.0, -np.nan]
    ordered, order = run("output a = sort(x); output b = argsort(x)", dims, x=x)
    assert np.array_equal(ordered, np.sort(x), equal_nan=True)
    assert np.array_equal(order, np.argsort(x, kind="stable"))


@pytest.mark.parametrize(("length", "dims"), [(200, {}), (3001, {3001: "9..4000"})])
@pytest.mark.parametrize("k", [3, 9])
def test_top_k_takes_the_first_of_equal_entries(run, length, dims, k):
    x = normal("i32", length, 7)
    values, places = run(f"v, p = top_k(x, {k}, axis=0); output a = v; output b = p", dims, x=x)
    assert np.array_equal(places, np.argsort(-x, 0, kind="stable")[:k])
    assert np.array_equal(values, np.take_along_axis(x, places, 0))


@pytest.mark.parametrize("dtype", ["u8", "f16", "f32", "i64"])
@pytest.mark.parametrize("dims", [{}, {20011: "15000..21000"}])
def test_the_first_few_of_a_long_row(run, dtype, dims):
    """In the last two rows, all are equal and the least lie in a ragged end."""
    x = normal(dtype, 4, 20011)
    x[2:] = 255
    x[3, -7:] = 1
    values, places = run("output a = sort(x)[:, :20]; output b = argsort(x)[:, :20]", dims, x=x)
    assert np.array_equal(values, np.sort(x)[:, :20])
    assert np.array_equal(places, np.argsort(x, kind="stable")[:, :20])


@pytest.mark.parametrize("combiner", ["add", "max", "replace"])
@pytest.mark.parametrize(("rows", "width", "count"), [(5, 3, 4), (1000, 70, 300)])
def test_scatter_combines_in_order_and_drops_what_is_outside(run, combiner, rows, width, count):
    x, updates = normal("f32", rows, width), normal("f32", count, width)
    at = np.random.default_rng(0).integers(-2, rows + 2, count)
    at[:2] = [2**40, at[2]]
    text = f'output y = scatter(x, at, u, {ROWS}, index_vector_dim=1, combiner="{combiner}")'
    y = run(text, x=x, at=at, u=updates)
    combine = {"add": np.add, "max": np.maximum, "replace": lambda _, new: new}[combiner]
    for row, update in zip(at, updates, strict=True):
        if 0 <= row < rows:
            x[row] = combine(x[row], update)
    assert np.array_equal(y, x)


def test_scatter_takes_many_updates_of_one_element(run):
    at = np.where(np.arange(70001) % 100 == 0, 0, 2).astype(DTYPES["u8"])
    text = "output y = scatter([0, 0, 0], at, iota(i64, at.shape), [], [0], [0], 1)"
    assert np.array_equal(run(text, at=at), np.bincount(at, np.arange(70001)))


@pytest.mark.parametrize(
    ("dtype", "combiner"),
    [("f32", "add"), ("f32", "min"), ("f16", "max"), ("i8", "add"), ("i64", "min")],
)
def test_scatter_of_many_narrow_rows(run, dtype, combiner):
    x, updates = normal(dtype, 300, 2), normal(dtype, 3000, 2)
    at = np.random.default_rng(0).integers(-2, 290, 3000)
    if dtype[0] == "f":
        at[:5], updates[:5, 0] = [0, 1, 2, 2, 3], [np.inf, -np.inf, np.inf, -np.inf, np.nan]
    if dtype == "f32":
        least = -90 if run.target.startswith("vulkan") else -140
        scales = np.exp2(np.linspace(least, 120, 300, dtype=np.float32))[:, None]
        x, updates = x * scales, updates * scales[at]
    text = f'output y = scatter(x, at, u, {ROWS}, index_vector_dim=1, combiner="{combiner}")'
    y = run(text, x=x, at=at, u=updates)
    expected, mass = wide(x) if dtype[0] == "f" else x, np.abs(wide(x))
    with np.errstate(invalid="ignore"):
        combine = {"add": np.add, "min": np.minimum, "max": np.maximum}[combiner]
        combine.at(expected, at[at >= 0], updates[at >= 0])
    np.add.at(mass, at, np.abs(updates))
    rounds = np.isfinite(expected) & (dtype == "f32" and combiner == "add")
    assert np.array_equal(y[~rounds], expected[~rounds], equal_nan=True)
    if rounds.any():
        assert_close(y[rounds], expected[rounds], 4, mass[rounds])


def test_scatter_clips_windows_element_by_element(run):
    at = np.array([[-1, 2], [3, -1]], np.int32)
    updates = np.arange(1, 13, dtype=np.float16).reshape(2, 2, 3)
    text = "output y = scatter(x, at, u, [1, 2], [], [0, 1], 1)"
    y = run(text, x=np.zeros((4, 4), np.float16), at=at, u=updates)
    assert y.tolist() == [[0, 0, 4, 5], [0] * 4, [0] * 4, [8, 9, 0, 0]]


@pytest.mark.parametrize("rows", [0, 3])
def test_top_k_takes_a_batch_that_may_be_empty(run, rows):
    x = normal("f32", rows, 22)
    y = run("output y = top_k(x, 5)[0]", {rows: "0..9"}, x=x)
    assert np.array_equal(y, np.sort(x)[:, :-6:-1])


@pytest.mark.parametrize("combiner", ["add", "replace"])
@pytest.mark.parametrize("start", [0, 3, 8])
def test_scatter_of_one_window_at_a_constant_place(run, combiner, start):
    """The last one overhangs. Entries outside the window keep the sign of their zeros."""
    x, u = -np.zeros((10, 10), np.float32), normal("f32", 4, 4)
    text = (
        f"output y = scatter(x, constant({start}, i32, [2]), u, [0, 1], [], [0, 1], 0, "
        f'combiner="{combiner}")'
    )
    expected = x.copy()
    expected[start : start + 4, start : start + 4] = u[: 10 - start, : 10 - start]
    assert run(text, x=x, u=u).tobytes() == expected.tobytes()


def test_a_scan_that_may_be_large_enough_to_prefetch(run):
    x = normal("i64", 16, 7, 1, 50)
    y = run("output y = cumsum(x, 3)", {1: "0..1", 50: "0..50000"}, x=x)
    assert np.array_equal(y, x.cumsum(3))
