"""Times a peer's call: the median after warm-up, in microseconds."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

_GPU_SECONDS = 0.15
_MIN_SAMPLES = 5
_MAX_INPUT_SETS = 8
_MIN_CALLS_IN_GRAPH = 4
_QUEUE_SECONDS = 0.02


@dataclass(frozen=True)
class Timed:
    median_us: float
    outputs: Sequence[Tensor]
    compile_s: float | None = None
    kernels: list[dict[str, Any]] = field(default_factory=list)


def _median_us(sample_seconds: Callable[[], float], budget: float) -> float:
    def samples(at_least: int, seconds: float) -> list[float]:
        taken: list[float] = []
        deadline = time.perf_counter() + seconds
        while len(taken) < at_least or time.perf_counter() < deadline:
            taken.append(sample_seconds())
        return taken

    samples(1, budget / 4)
    return statistics.median(samples(_MIN_SAMPLES, budget)) * 1e6


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_on_cpu(call: Callable[[], object], seconds: float) -> float:
    return _median_us(lambda: _seconds(call), seconds)


def rotate(inputs: Sequence[Tensor]) -> list[list[Tensor]]:
    """The inputs, and on a GPU enough copies that each has left L2 before its next turn."""
    sets = [list(inputs)]
    if inputs[0].is_cuda:
        cache = torch.cuda.get_device_properties(inputs[0].device).L2_cache_size
        count = min(math.ceil(3 * cache / sum(x.nbytes for x in inputs)), _MAX_INPUT_SETS)
        sets += [[x.clone() for x in inputs] for _ in range(count - 1)]
        # The copies are read on other streams.
        torch.cuda.synchronize()
    return sets


def time_graph(call: Callable[..., Sequence[Tensor]], inputs: Sequence[Tensor]) -> Timed:
    """Captures PyTorch calls in a CUDA graph, and times its replays with events."""
    sets = rotate(inputs)
    sets *= math.ceil(_MIN_CALLS_IN_GRAPH / len(sets))
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        # Compiling, tuning and creating handles must all be over before the capture.
        for _ in range(2):
            call(*inputs)
        # A failed capture can spoil the rest of the process, so find its usual cause first.
        torch.cuda.set_sync_debug_mode("error")
        try:
            call(*inputs)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        # XLA's threads may call the driver meanwhile.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            outputs = [call(*each) for each in sets]

        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

        def sample() -> float:
            # The first replay keeps the GPU busy while the timed one is queued.
            graph.replay()
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            return float(start.elapsed_time(end)) / 1e3 / len(sets)

        return Timed(_median_us(sample, _GPU_SECONDS), outputs[0])


def time_queue[T](
    call: Callable[..., T], wait: Callable[[T], object], sets: Sequence[Sequence[object]]
) -> float:
    """Times asynchronous GPU calls that cannot be captured, by keeping the device's queue full."""

    def run(count: int) -> None:
        for i in range(count - 1):
            call(*sets[i % len(sets)])
        wait(call(*sets[(count - 1) % len(sets)]))

    run(len(sets))
    count = math.ceil(_QUEUE_SECONDS / _seconds(lambda: run(1)))
    return _median_us(lambda: _seconds(lambda: run(count)) / count, _GPU_SECONDS)
