"""What ONNX's node tests leave out: dims, files, functions, control flow and failures."""

import os
import subprocess
from urllib.parse import unquote

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from programs import BF16, normal


def parse(graph, opset=20, **weights):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(header + graph)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


@pytest.fixture
def run_model(kiln, target, tmp_path):
    def run(model, inputs, *flags, **saving):
        onnx.save(model, tmp_path / "model.onnx", **saving)
        kiln("compile", tmp_path / "model.onnx", "-o", tmp_path, "--target", target, *flags)
        arguments = ["--target", target, "--output-dir", tmp_path / "results"]
        for number, (name, array) in enumerate(inputs.items()):
            np.save(tmp_path / f"{number}.npy", array)
            arguments += ["--input", f"{name}={tmp_path}/{number}.npy"]
        kiln("run", tmp_path, *arguments)
        results = {unquote(file.stem): np.load(file) for file in tmp_path.glob("results/*")}
        return [results[output.name] for output in model.graph.output]

    return run


@pytest.fixture
def compare(run_model):
    def check(model, inputs, *flags, **saving):
        expected = ReferenceEvaluator(model).run(None, inputs)
        for ours, theirs in zip(run_model(model, inputs, *flags, **saving), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5, strict=True)

    return check


def test_shape_arithmetic_becomes_dims(compare):
    model = parse(
        """g (float[B, S, 6] x) => (float[] y, float[] flat) {
            zero = Constant<value_int = 0>()
            one = Constant<value_int = 1>()
            shape = Shape(x)
            length = Gather(shape, one)
            leading = Shape<end = 2>(x)
            heads = Constant<value_ints = [-1, 2]>()
            split = Concat<axis = 0>(leading, heads)
            parts = Reshape(x, split)
            steps = Range(zero, length, one)
            column = Constant<value_ints = [0, 1, 1]>()
            ramp = Reshape(steps, column)
            spread = Expand(ramp, split_like)
            real = CastLike(spread, x)
            long = Greater(length, zero)
            y = If(long) <then_branch = t () => (float[] a) { a = Add(parts, real) },
                          else_branch = e () => (float[] b) { b = Identity(x) }>
            nothing = Shape<end = 0>(x)
            rest = Constant<value_ints = [-1]>()
            all = Concat<axis = 0>(nothing, rest)
            flat = Reshape(x, all)
        }""",
        split_like=np.array([1, 3, 2]),
    )
    compare(model, {"x": normal("f32", 3, 5, 6)}, "--dim=B=1..4", "--dim=S=1..9")


@pytest.mark.parametrize("past", [0, 3])
def test_a_dim_may_be_a_formula(compare, past):
    model = parse("""g (float[P] old, float[S] new, float[total] mask) => (float[] y) {
        all = Concat<axis = 0>(old, new)
        y = Mul(all, mask)
    }""")
    inputs = {"old": normal("f32", past), "new": normal("f32", 2), "mask": normal("f32", past + 2)}
    compare(model, inputs, "--dim=P=0..8", "--dim=S=1..4", "--param=total=P+S")


def test_external_data_and_awkward_names(compare, tmp_path, pytestconfig):
    model = parse(
        "g (float[3, 40] x) => (float[] y) { h = MatMul(x, w)\n y = Add(h, b) }",
        w=normal("f32", 40, 50),
        b=normal("f32", 50),
    )
    model.graph.input[0].name = model.graph.node[0].input[0] = "input.1"
    model.graph.output[0].name = model.graph.node[1].output[0] = "/encoder/layer.0/Add:0"
    model.graph.node[1].name = "*/ \n #error"
    compare(model, {"input.1": normal("f32", 3, 40)}, save_as_external_data=True, size_threshold=0)
    include = pytestconfig.rootpath / "include/kiln/Runtime"
    [header] = tmp_path.glob("*/model.h")
    subprocess.run(["cc", "-fsyntax-only", "-I", include, header], check=True)


def test_external_data_may_lie_past_4_gb(run_model, tmp_path):
    model, w = parse("g (float[50] x) => (float[] y) { y = Mul(x, w) }"), normal("f32", 50)
    tensor = model.graph.initializer.add(name="w", dims=[50], data_type=1, data_location=1)
    for key, value in {"location": "sparse.bin", "offset": 5 << 30, "length": 200}.items():
        tensor.external_data.add(key=key, value=str(value))
    with (tmp_path / "sparse.bin").open("wb") as file:
        file.seek(5 << 30)
        file.write(w.tobytes())
    assert np.array_equal(run_model(model, {"x": w + 1})[0], w * (w + 1))


def test_functions_take_attributes_and_defaults(run_model):
    model = parse("""
        g (float[4] x) => (float[] y) { h = local.Leak<slope = 0.5>(x)\n y = local.Leak(h) }
        <domain: "local", opset_import: ["": 20]>
        Leak <slope: float = 0.25> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }""")
    [y] = run_model(model, {"x": np.array([-8, -1, 0, 3], np.float32)})
    assert y.tolist() == [-1, -0.125, 0, 3]


@pytest.mark.parametrize(("trips", "expected"), [(0, -3), (2, 12), (50, 192)])
def test_loops_and_branches_at_run_time(run_model, trips, expected):
    model = parse("""g (int64 trips, float x) => (float y) {
        go = Constant<value = bool {1}>()
        limit = Constant<value_float = 100.0>()
        last = Loop(trips, go, x) <body = b (int64 i, bool c, float v) => (bool more, float w) {
            w = Add(v, v)
            more = Less(w, limit)
        }>
        same = Equal(last, x)
        y = If(same) <then_branch = t () => (float a) { a = Neg(last) },
                      else_branch = e () => (float b) { b = Identity(last) }>
    }""")
    assert run_model(model, {"trips": np.int64(trips), "x": np.float32(3)}) == [expected]


GATHER = "g (float[4] x, int64[2] i) => (float[2] y) { y = Gather(x, i) }"
TENS = np.array([10, 20, 30, 40], np.float32)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_negative_indices_count_from_the_end(run_model, dtype):
    model = parse(GATHER.replace("int64", dtype))
    [y] = run_model(model, {"x": TENS, "i": np.array([-1, -4], dtype)})
    assert y.tolist() == [40, 10]


@pytest.mark.parametrize("index", [4, -5, 2**40])
def test_an_index_out_of_range_fails_the_call(target, tmp_path, index):
    onnx.save(parse(GATHER), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", TENS)
    np.save(tmp_path / "i.npy", np.array([0, index]))
    line = ["run", "model.onnx", "--target", target, "--input=x=x.npy", "--input=i=i.npy"]
    done = subprocess.run([os.environ["KILN"], *line], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "an index is out of range" in done.stderr


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3)])
@pytest.mark.parametrize(("steps", "bounds"), [(3, "3"), (40, "40"), (1, "0..300"), (23, "1..300")])
def test_recurrent_layers_take_any_number_of_steps(compare, op, gates, steps, bounds):
    model = parse(
        f"""g (float[T, 2, 5] x) => (float[] y, float[] h) {{
            y, h = {op} <direction = "bidirectional", hidden_size = 16> (x, w, r, b)
        }}""",
        w=normal("f32", 2, 16 * gates, 5),
        r=normal("f32", 2, 16 * gates, 16) / 4,
        b=normal("f32", 2, 32 * gates),
    )
    compare(model, {"x": normal("f32", steps, 2, 5)}, "--dim", f"T={bounds}")


@pytest.mark.parametrize("steps", [0, 11])
def test_a_scan_stacks_a_run_time_number_of_steps(run_model, steps):
    model = parse(
        """g (float[3] start, float[3, T] x) => (float[] total, float[] sums) {
            total, sums = Scan <
                num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                scan_output_axes = [-1], scan_output_directions = [1],
                body = b (float[3] sum, float[3] term) => (float[3] next, float[3] seen) {
                    next = Add(sum, term)
                    seen = Identity(sum)
                }> (start, x)
        }"""
    )
    start, x = np.float32([1, 2, 3]), normal("f32", 3, steps).round()
    total, sums = run_model(model, {"start": start, "x": x}, "--dim", "T=0..5000")
    assert np.array_equal(total, start + x.sum(1))
    assert np.array_equal(sums, total[:, None] - x.cumsum(1))


def test_index_copy_as_pytorch_writes_it(compare):
    model = parse(
        """g (float[2, 7, 4] cache, float[2, 3, 4] new, int64[3] at) => (float[] y) {
            column = Unsqueeze(at, axes)
            whole = Shape(cache)
            count = Shape(at)
            shape = ScatterElements(whole, axis, count)
            indices = Expand(column, shape)
            y = ScatterElements<axis = 1>(cache, indices, new)
        }""",
        axes=np.array([0, 2]),
        axis=np.array([1]),
    )
    at = np.array([5, 0, -1])
    compare(model, {"cache": normal("f32", 2, 7, 4), "new": normal("f32", 2, 3, 4), "at": at})


def test_softmax_before_opset_13_joins_the_last_axes(run_model):
    model = parse("g (float[2, 3, 4] x) => (float[] y) { y = Softmax(x) }", 11)
    x = normal("f32", 2, 3, 4)
    [y] = run_model(model, {"x": x})
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum((1, 2), keepdims=True), 1e-5)


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", BF16)])
def test_half_precision_keeps_a_spelled_out_norm_in_f32(run_model, name, dtype):
    model = parse(
        """g (float[4, 32] x) => (float[] y) {
            h = MatMul(x, w)
            squares = Mul(h, h)
            mean = ReduceMean(squares, last)
            size = Sqrt(mean)
            y = Div(h, size)
        }""",
        w=(normal("f32", 32, 48) * 200).astype(dtype).astype(np.float32),
        last=np.array([-1]),
    )
    x = normal(name, 4, 32)
    [y] = run_model(model, {"x": x}, "--float", name)
    [expected] = ReferenceEvaluator(model).run(None, {"x": x.astype(np.float32)})
    steps = 2.0**-7 if name == "bf16" else 2.0**-10
    np.testing.assert_allclose(y.view(dtype).astype(np.float32), expected, steps, 1e-5)


def test_the_boxes_that_survive_are_pooled(compare):
    model = parse(
        """g (float[2, 3, 9, 11] x, float[1, N, 4] boxes, float[1, 2, N] scores)
            => (int64[] kept, float[] y) {
            kept = NonMaxSuppression(boxes, scores, most, overlap)
            class = Gather <axis = 1> (kept, one)
            which = Gather <axis = 1> (kept, two)
            all = Gather(boxes, zero)
            rois = Gather(all, which)
            y = RoiAlign <output_height = 2, output_width = 3> (x, rois, class)
        }""",
        most=np.int64([2**63 - 1]),
        overlap=np.float32([0.2]),
        **dict(zip(["zero", "one", "two"], np.arange(3), strict=True)),
    )
    corners = np.sort(np.random.default_rng(0).uniform(-2, 12, (1, 30, 2, 2)), 2)
    inputs = {"boxes": corners.reshape(1, 30, 4).astype(np.float32)}
    inputs |= {"x": normal("f32", 2, 3, 9, 11), "scores": normal("f32", 1, 2, 30)}
    compare(model, inputs, "--dim", "N=0..40")


@pytest.mark.parametrize("durations", [[1, 0, 0], [2, 5, 1]])
def test_a_length_that_data_decides_becomes_a_dim(compare, durations):
    model = parse(
        """g (int64[3] durations) => (int64[] y) {
            total = ReduceSum <keepdims = 0> (durations)
            frames = Range(zero, total, one)
            shape = Unsqueeze(total, first)
            ones = Expand(one, shape)
            y = Add(frames, ones)
        }""",
        zero=np.int64(0),
        one=np.int64(1),
        first=np.int64([0]),
    )
    compare(model, {"durations": np.int64(durations)}, "--dim", "total=1..20")


def test_generated_indices_pass_the_checks_of_a_model(kiln, target, tmp_path):
    model = parse("""g (float[2, 3] x, int64[40] i, int64[5, 1] j, float[5, 3] u)
        => (float[] y, float[] z) { y = Gather(x, i)\n z = ScatterND(x, j, u) }""")
    onnx.save(model, tmp_path / "model.onnx")
    assert "Passed" in kiln("verify", tmp_path / "model.onnx", "--target", target)


def test_a_run_time_extent_shrinks_by_a_factor_that_f32_rounds(compare):
    model = parse(
        "g (float[1, N] x) => (float[] y) { t = Tile(x, thrice)\n y = Resize(t, , scales) }",
        thrice=np.int64([1, 3]),
        scales=np.float32([1, 1 / 3]),
    )
    compare(model, {"x": normal("f32", 1, 7)}, "--dim", "N=1..900")


def test_padding_to_blocks_and_ranges_of_ones_stay_known(compare):
    model = parse(
        """g (float[S] x) => (float[] y) {
            length = Shape(x)
            ones = ConstantOfShape <value = int64[1] {1}> (length)
            places = NonZero(ones)
            ramp = Cast <to = 1> (places)
            sum = Add(x, ramp)
            less = Neg(length)
            more = Mod(less, block)
            pads = Concat <axis = 0> (zeros, more)
            y = Pad(sum, pads)
        }""",
        block=np.int64([4]),
        zeros=np.zeros(3, np.int64),
    )
    compare(model, {"x": normal("f32", 5)}, "--dim", "S=1..9")
