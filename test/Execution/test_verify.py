"""kiln verify passes right kernels, and catches wrong ones."""

import hashlib
import json
import os
import random
import shutil
import subprocess

import pytest

TF32 = "def cut(x):\n    return bitcast(bitcast(x, to=i32) & -8192, to=f32)\n"
ROWS = "input a: f32[256, 4096]\n"
PAIR = "input a: f32[67, 96]\ninput b: f32[96, 35]\n"
HALVES = "input a: f16[256, 24]\n"
THREE = "input a: f32[999]\ninput b: f32[999]\ninput c: f32[999]\n"

# What the manifest describes, what the object computes instead, and the complaint.
FAULTS = {
    "dropped term": (
        ROWS + "output y = reduce_sum(a, 1)",
        ROWS + "output y = reduce_sum(select(iota(i32, a.shape, 1) == 1234, 0, a), 1)",
        "rounding accounts for at most",
    ),
    "tf32": (
        ROWS + "input b: f32[256, 4096]\noutput y = einsum('ik,ik->i', a, b)".replace("'", '"'),
        ROWS + "input b: f32[256, 4096]\n" + TF32 + "output y = reduce_sum(cut(a) * cut(b), 1)",
        "rounding accounts for at most",
    ),
    "f16 accumulator": (
        HALVES + "output y = reduce_sum(a, 1)",
        HALVES + "s = a[:, 0]\nfor i in 1..24:\n    s = s + a[:, i]\noutput y = s",
        "rounding accounts for at most",
    ),
    "edge tile": (
        PAIR + "output y = a @ b",
        PAIR + "corner = (iota(i32, [67, 35], 0) > 63) & (iota(i32, [67, 35], 1) > 31)\n"
        "output y = select(corner, 0, a @ b)",
        "element [64, 32]",
    ),
    "exp 8 ulp off": (
        "input a: f32[999]\noutput y = exp(a)",
        "input a: f32[999]\noutput y = bitcast(bitcast(exp(a), to=i32) + 8, to=f32)",
        "rounding accounts for at most",
    ),
    "unfused fma": (
        THREE + "output y = fma(a, b, c)",
        THREE + "output y = a * b + c",
        "they must be equal",
    ),
    "unwritten element": (
        "input a: f32[999]\noutput y = -a",
        "input a: f32[999]\noutput y = -a[:998]",
        "element [998] of its output 0 was never written",
    ),
    "write past the end": (
        "input a: f32[999]\noutput y = -a[:998]",
        "input a: f32[999]\noutput y = -a",
        "it wrote past the end of its output 0",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_fault_is_caught(kiln, target, tmp_path, fault):
    family = target.partition(":")[0]
    if fault == "unfused fma" and family == "vulkan":
        pytest.skip("Vulkan allows an unfused fma")
    *programs, complaint = FAULTS[fault]
    right, wrong = (tmp_path / name / family for name in ["right", "wrong"])
    for text, folder in zip(programs, [right, wrong], strict=True):
        (tmp_path / "p.kiln").write_text(text)
        kiln(
            "compile",
            tmp_path / "p.kiln",
            "-o",
            folder.parent,
            "--target",
            target,
            "--fp-contract=off",
        )
    manifest, other = (json.loads((f / "p.manifest.json").read_text()) for f in [right, wrong])
    assert len(manifest["steps"]) == len(other["steps"]) == 1
    shutil.copy(wrong / "p.o", right)
    manifest["files"][0]["sha256"] = hashlib.sha256((right / "p.o").read_bytes()).hexdigest()
    manifest["kernels"][0]["launch"] = other["kernels"][0]["launch"]
    (right / "p.manifest.json").write_text(json.dumps(manifest))

    junit = tmp_path / "report.xml"
    command = [os.environ["KILN"], "verify", right, "--json", "--seed", "7", "--junit", junit]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert not json.loads(done.stdout)["kernels"][0]["passed"]
    assert 'failures="1"' in junit.read_text()
    for part in ["p.kiln:", manifest["kernels"][0]["name"], "--seed 7", complaint]:
        assert part in done.stderr


UNARY = [
    "neg",
    "abs",
    "exp",
    "expm1",
    "tanh",
    "erf",
    "sin",
    "cos",
    "atan",
    "asinh",
    "floor",
    "sigmoid",
    "gelu",
    "silu",
    "softplus",
    "relu",
    "softmax",
    "log_softmax",
    "layer_norm",
    "rms_norm",
]
FORMS = [
    *["{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} * {b} + {c}", "maximum({a}, {b})"] * 2,
    *["{a} / {b}", "{a} / (1 + abs({b}))", "sqrt(abs({a}))", "rsqrt({a} * {a} + 0.5)"],
    *["log(abs({a}) + 0.1)", "log1p({a} * {a})", "abs({a}) ** 1.8", "hypot({a}, {b})"],
    *["select({a} < {b}, {c}, {a})", "clamp({a}, -1, 2)", "atan2({a}, {b})", "{a} % 1.5"],
    *[
        "{a} - mean({b}, 1, true)",
        "{a} * var({b}, 0, keepdims=true)",
        "{a} - logsumexp({b}, 1, true)",
    ],
    *["{a} + reduce_max({b}, 0)", "{a} * reduce_prod(tanh({b}), 0)", "{a} @ w", "{a} @ w + {b}"],
    *["reverse({a}, [1])", "tril({a})", "convert(convert({a}, to=f16), to={a}.dtype)"],
]


def random_program(seed):
    choose = random.Random(seed).choice
    dtype = choose(["f32", "f32", "f32", "f16", "bf16", "f64"])
    rows, columns = choose([3, 17, 40]), choose([5, 33, 130])
    ranges = ["", " in [-1, 1]", " in [0.5, 30]", " in [-50, 50]"]
    lines = [f"input {name}: {dtype}[{rows}, {columns}]{choose(ranges)}" for name in "xy"]
    lines.append(f"input w: {dtype}[{columns}, {columns}] in [-0.2, 0.2]")
    names = ["x", "y"]
    for number in range(choose(range(2, 7))):
        form = choose([choose(UNARY) + "({a})", choose(FORMS), choose(FORMS)])
        lines.append(f"v{number} = " + form.format(a=names[-1], b=choose(names), c=choose(names)))
        names.append(f"v{number}")
    last = names[-1]
    lines.append(
        "output z = " + choose([last, last, f"reduce_sum({last}, 1)", f"argmax({last}, 1)"])
    )
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILN_RANDOM_PROGRAMS", "12"))))
def test_random_program_is_within_its_bounds(kiln, target, tmp_path, seed):
    program = tmp_path / "p.kiln"
    program.write_text(random_program(seed))
    report = json.loads(kiln("verify", program, "--target", target, "--seed", seed, "--json"))
    assert all(kernel["elements"] > kernel["unbounded_elements"] for kernel in report["kernels"])


def test_a_sample_is_followed_through_views(kiln, target, tmp_path):
    (program := tmp_path / "p.kiln").write_text(
        "input x: f32[1500, 900] in [-1, 1]\n"
        "e = pad(tril(exp(x) * iota(f32, x.shape, 1), 40), 2, [0, 1], [0, -1])\n"
        "output sums = reduce_sum(reshape(concatenate(e, sin(x), axis=0), [-1, 250]) ** 2, 1)"
    )
    kernels = json.loads(kiln("verify", program, "--target", target, "--json"))["kernels"]
    assert 9 * 100 < kernels[-1]["elements"] < 9 * 10800


def test_edges_of_dimensions_are_tried(kiln, target, tmp_path):
    program = tmp_path / "p.kiln"
    program.write_text(
        "dim B in 0..70\ninput table: f32[50, 20]\ninput rows: i32[B]\n"
        "output y = softmax(take(table, rows))\n"
    )
    report = json.loads(kiln("verify", program, "--target", target, "--json"))
    assert [sizes["B"] for sizes in report["sizes"]] == [19, 0, 70]


SPECIAL_FORMS = {
    "loop and branch": """
input a: f32[100] in [1, 1000]
root, steps = a, 0
while (reduce_max(abs(root * root - a), 0) > 1e-3) & (steps < 50):
    root = (root + a / root) / 2
    steps += 1
if steps > 100:
    root = exp(root)
output root, steps""",
    "measured size": """
input x: f32[40, 6]
input n: i32[] in [3, 30]
output y = softmax(dynamic_truncate(x, n, 0, dim="K"), axis=0)""",
    "widened integers": "input n: i32[99]\noutput y = clamp(convert(n, to=i64), 0, 40)",
    "complex": "input a: c64[20, 30]\ninput b: c64[30, 9]\noutput y = exp(a @ b / 8)",
    "sort and scan": "input x: f32[5, 300]\noutput y = cumsum(sort(x), 1)",
    "scatter": """
input x: f32[20, 8]
input at: i32[50, 1] in [-2, 22]
input rows: f32[50, 8]
output y = scatter(x, at, rows, [1], [0], [0], 1)""",
    "attention": """
input q: f16[2, 256, 64]
input k: f16[2, 256, 64]
input v: f16[2, 256, 64]
output y = attention(q, k, v, causal=true)""",
    "large f32 product": "input a: f32[512, 512]\ninput b: f32[512, 512]\noutput y = a @ b",
}


@pytest.mark.parametrize("form", SPECIAL_FORMS)
def test_every_kernel_is_checked(kiln, target, tmp_path, form):
    program = tmp_path / "p.kiln"
    program.write_text(SPECIAL_FORMS[form])
    for kernel in json.loads(kiln("verify", program, "--target", target, "--json"))["kernels"]:
        assert kernel["trials"] >= 8
        assert kernel["elements"] > kernel["unbounded_elements"]


FUNCTIONS = [
    "exp",
    "expm1",
    "log",
    "log1p",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
    "erf",
    "rsqrt",
]


def test_function_is_within_two_steps_for_any_input(kiln, target, tmp_path):
    if target == "vulkan":
        pytest.skip("Vulkan's bounds are for the worst device that its specification allows")
    program = tmp_path / "p.kiln"
    program.write_text(
        "".join(
            f"input x{f}: f32[{30000 + i}]\noutput y{f} = {f}(x{f})\n"
            for i, f in enumerate(FUNCTIONS)
        )
    )
    kernels = json.loads(kiln("verify", program, "--target", target, "--json"))["kernels"]
    for function, kernel in zip(FUNCTIONS, kernels, strict=True):
        assert kernel["tolerance"] == {"ulp": 2, "abs": 0, "rel": 0}, function
        assert kernel["unbounded_elements"] < kernel["elements"] / 100, function
