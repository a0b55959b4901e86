"""Arrays on a GPU. Each framework's tests are skipped where it is not installed."""

import kiln
import numpy as np
import pytest

X = np.arange(1 << 20, dtype=np.float32).reshape(-1, 64) % 11


@pytest.fixture(scope="module")
def program():
    text = """
dim N in 1..16384
input x: f32[N, 64]
input total: f32[64]
output y = x * 2
output new = total + reduce_sum(x, 0)
output best = argmax(x, axis=1)
"""
    return kiln.compile(text=text, target="cuda:sm_80", options=["--alias=new=total"])


def check(results, to_numpy):
    y, total, best = map(to_numpy, results)
    assert np.array_equal(y, X * 2)
    assert np.array_equal(total, X.sum(0) + 1)
    assert np.array_equal(best, X.argmax(1))


def test_host_arrays(program):
    check(program(X, np.ones(64, np.float32)), np.asarray)


def test_torch_waits_its_turn_on_the_current_stream(program):
    torch = pytest.importorskip("torch")
    source = torch.asarray(X).cuda()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        x, total = torch.zeros_like(source), torch.ones(64, device="cuda")
        program(x, total)
        torch.cuda._sleep(10**8)
        results = program(x.copy_(source), total)
        assert not stream.query()
        check(results, lambda tensor: tensor.cpu().numpy())


def test_torch_captures_a_call(program):
    torch = pytest.importorskip("torch")
    x, total = torch.zeros(X.shape, device="cuda"), torch.ones(64, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        program(x, total)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        results = program(x, total)
    x.copy_(torch.asarray(X))
    graph.replay()
    check(results, lambda tensor: tensor.cpu().numpy())


def test_torch_captures_a_first_call_with_weights():
    torch = pytest.importorskip("torch")
    text = "input x: f32[3]\noutput y = x * constant([1, 2, 3], dtype=f32)"
    scale, x = kiln.compile(text=text, target="cuda:sm_80"), torch.zeros(3, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = scale(x)
    x += 2
    graph.replay()
    assert y.tolist() == [2, 4, 6]


def test_cupy_waits_its_turn_on_the_current_stream(program):
    cupy = pytest.importorskip("cupy")
    pause = cupy.RawKernel('extern "C" __global__ void pause() { __nanosleep(1000000); }', "pause")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        source, x, total = cupy.asarray(X), cupy.zeros(X.shape, "f4"), cupy.ones(64, "f4")
        program(x, total)
        for _ in range(100):
            pause((1,), (1,), ())
        x[...] = source
        results = program(x, total)
        assert not stream.done
        check(results, cupy.asnumpy)


def test_a_program_outlives_a_stream():
    cupy = pytest.importorskip("cupy")
    negate = kiln.compile(text="input x: f32[64]\noutput y = -x", target="cuda:sm_80")
    with cupy.cuda.Stream():
        y = negate(cupy.asarray(X[0]))
    del negate
    assert np.array_equal(y.get(), -X[0])


def test_no_memory_is_an_error_that_passes(program):
    text = "input x: f32[64]\ndim N in 1..2**36\ninput i: f32[N]\noutput y = sort(i)[:1] + x"
    with pytest.raises(MemoryError, match="cannot allocate"):
        kiln.compile(text=text, target="cuda:sm_80")(X[0], X[0])
    test_host_arrays(program)


def test_jax(program):
    jax = pytest.importorskip("jax")
    results = program(jax.numpy.asarray(X), jax.numpy.ones(64))
    assert results[0].device.platform == "gpu"
    check(results, np.asarray)
