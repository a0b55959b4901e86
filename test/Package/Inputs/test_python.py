import concurrent.futures
import os
import signal
import subprocess
import sys

import kiln
import numpy as np
import pytest

TEXT = """
dim N in 0..64
input a: f32[N, 3]
input b: f32[3]
output y = a * b
output n = reduce_sum(convert(a > 0, to=i32), axes=[0, 1])
"""
A = np.arange(-2, 10, dtype=np.float32).reshape(4, 3)
B = np.array([1, 2, 3], dtype=np.float32)


@pytest.fixture(scope="module")
def program():
    return kiln.compile(text=TEXT)


def test_inputs_by_position_and_by_name(program):
    frozen = np.broadcast_to(A, A.shape)
    for y, n in [program(A, B), program(frozen, b=B), program(b=B, a=A)]:
        assert np.array_equal(y, A * B)
        assert (n.shape, n.dtype, n) == ((), np.int32, 9)
    assert program(A[:0], B)[0].shape == (0, 3)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((A,), TypeError, "expected 2 inputs, got 1"),
        (([1.0], B), TypeError, "got list"),
        ((A.astype(np.float64), B), ValueError, r"expected f32 of rank 2 for 'a', got f64\[4, 3\]"),
        ((A, B[:2]), ValueError, r"expected f32\[3\] for 'b', got f32\[2\]"),
        ((A[::2], B), ValueError, "'a' is not dense in row-major order"),
        ((np.ones((65, 3), np.float32), B), ValueError, "'N' is 65, outside its bounds"),
    ],
)
def test_bad_call_is_named_and_harmless(program, arguments, error, message):
    with pytest.raises(error, match=message):
        program(*arguments)
    assert np.array_equal(program(A, B)[0], A * B)


def test_calls_keep_no_reference(program):
    before = sys.getrefcount(A)
    y, _ = program(A, B)
    assert (sys.getrefcount(A), sys.getrefcount(y)) == (before, 2)


def test_threads_share_a_program(program):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda i: program(A[: i % 5] + i, B)[0], range(400))
    assert all(np.array_equal(y, (A[: i % 5] + i) * B) for i, y in enumerate(results))


def test_column_major_on_vulkan():
    text = "dim N in 1..9\ninput a: f32[N + 1, 3] column_major\noutput y = a[1:] * 2 column_major"
    y = kiln.compile(text=text, target="vulkan")(np.asfortranarray(A))
    assert y.flags.f_contiguous
    assert np.array_equal(y, A[1:] * 2)


def test_data_decides_a_size_and_fails_a_check():
    program = kiln.compile(
        text="""
input a: f32[4, 3]
input n: i64[]
output y = dynamic_truncate(check(a, n != 1, "one column"), n, axis=1, dim="K")
"""
    )
    assert np.array_equal(program(A, np.int64(2)), A[:, :2])
    with pytest.raises(ValueError, match="one column"):
        program(A, np.int64(1))


def test_compile_error_has_the_place():
    with pytest.raises(kiln.CompileError, match=r"stdin.kiln:1:12: error: unknown name 'z'"):
        kiln.compile(text="output y = z")


def test_load_sees_a_new_compilation(tmp_path):
    source = tmp_path / "p.kiln"
    for factor in [2, 3]:
        source.write_text(f"input b: f32[3]\noutput y = b * {factor}")
        subprocess.run([kiln.COMMAND, "compile", source, "-o", tmp_path, "--shared"], check=True)
        assert np.array_equal(kiln.load(tmp_path)(B), B * factor)


@pytest.mark.parametrize("flags", [["--shared"], ["--target=vulkan"]])
def test_load_links_only_if_it_must(tmp_path, monkeypatch, flags):
    with pytest.raises(kiln.CompileError, match="holds no compiled program"):
        kiln.load(tmp_path)
    command = [kiln.COMMAND, "compile", "-", "-o", tmp_path, *flags]
    subprocess.run(command, input=TEXT, text=True, check=True)
    if "--shared" in flags:
        monkeypatch.setenv("CC", "false")
    assert np.array_equal(kiln.load(tmp_path)(A, B)[0], A * B)


@pytest.mark.parametrize("name", ["torch", "jax.numpy"])
def test_results_are_of_the_inputs_framework(program, name):
    framework = pytest.importorskip(name)
    a, b = framework.asarray(A), framework.asarray(B)
    (y, n), (_, other) = program(a, b), program(-a, b)
    assert type(y) is type(a)
    assert np.array_equal(y, A * B)
    assert (int(n), int(other)) == (9, 2)
    with pytest.raises(TypeError, match=r"alone, got <class 'numpy\.ndarray'>"):
        program(a, B)


def test_torch_views_and_layouts():
    torch = pytest.importorskip("torch")
    text = "input z: c64[2, 3, 4]\noutput y = -z column_major\noutput r = real(z)"
    z = torch.arange(24).reshape(2, 3, 4) * (1 + 2j)
    y, r = kiln.compile(text=text)(z.conj())
    assert (y.stride(), r.stride()) == ((1, 2, 6), (12, 4, 1))
    assert torch.equal(y, -z.conj())
    assert torch.equal(r, z.real)


@pytest.fixture(scope="module", params=["cpu", "vulkan"])
def accumulate(request):
    text = "input b: f32[3]\ninput sum: f32[3]\noutput old = -sum\noutput new = sum + b"
    return kiln.compile(text=text, target=request.param, options=["--alias=new=sum"])


@pytest.mark.parametrize("name", ["numpy", "torch", "jax.numpy"])
def test_an_alias_is_updated_in_place(accumulate, name):
    framework = pytest.importorskip(name)
    b, first = framework.asarray(B), framework.asarray(B) * 2
    old, total = accumulate(b, accumulate(b, first)[1])
    assert np.array_equal(old, B * -3)
    assert np.array_equal(total, B * 4)
    assert first.is_deleted() if name == "jax.numpy" else total is first


def test_an_alias_must_be_writable(accumulate):
    with pytest.raises(ValueError, match="output 1 overwrites an input that is read-only"):
        accumulate(B, np.broadcast_to(B * 2, [3]))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_has_threads_of_its_own():
    negate = kiln.compile(text="input x: f32[2**20]\noutput y = -x", threads=2)
    x = np.ones(2**20, np.float32)
    negate(x)
    if (child := os.fork()) == 0:
        signal.alarm(20)
        os._exit(int(negate(x).max() != -1))
    assert os.waitpid(child, 0)[1] == 0
    assert negate(x).max() == -1


@pytest.mark.parametrize("order", "CF")
def test_large_results_start_on_a_cache_line(order):
    layout = " column_major" * (order == "F")
    negate = kiln.compile(text=f"input x: f32[300, 400]\noutput y = -x{layout}")
    x = np.arange(120000, dtype=np.float32).reshape(300, 400)
    for y in [negate(x) for _ in range(4)]:
        assert y.ctypes.data % 64 == 0 and y.flags[order] and np.array_equal(y, -x)
