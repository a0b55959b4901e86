"""Measures the selected rows one after another. Nothing that fails stops the run."""

import gc
import math
import platform
import re
import sys
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path

import torch

from . import peers, report, torch_peers
from .breadth import random_workloads
from .case import DTYPES, Case, make_case
from .kiln_command import time_kiln
from .options import Options
from .reference import Reference
from .results import Measurement, Results, Row
from .timing import Timed
from .workloads import WORKLOADS


class UsageError(Exception):
    """The options ask for something that does not exist."""


def _log(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _peer_device(options: Options) -> torch.device:
    """Vulkan is set beside the GPU peers if they can run, and else beside the CPU peers."""
    if options.family != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", 0)
    if options.family == "cuda":
        raise UsageError("PyTorch finds no CUDA device")
    return torch.device("cpu")


def _describe(device: torch.device, threads: int) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{named[1] if named else platform.machine()}, threads={threads}"


def _select_cases(options: Options, device: torch.device) -> list[Case]:
    cases = [
        make_case(workload, setting, device, options)
        for workload in (random_workloads(options.breadth) if options.breadth else WORKLOADS)
        if (setting := workload.gpu if device.type == "cuda" else workload.cpu)
    ]
    names = [case.workload.name for case in cases]
    for pattern in options.rows:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise UsageError(f"no row '{pattern}' on this device; there are: {' '.join(names)}")
    cases = [c for c in cases if any(fnmatchcase(c.workload.name, row) for row in options.rows)]
    for name in options.dims | options.params:
        if not any(name in case.dims or name in case.params for case in cases):
            raise UsageError(f"no selected row has '{name}'")
    if options.params.get("T", "f32") not in DTYPES:
        raise UsageError(f"T must be one of {', '.join(DTYPES)}")
    return cases


def _earlier_results(options: Options, machine: str) -> Iterator[Results]:
    for path in options.peer_times:
        try:
            earlier = Results.load(path)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UsageError(f"cannot read results from {path}: {error}") from None
        if earlier.machine == machine:
            yield earlier
        else:
            _log(f"warning: ignoring {path}, which was measured on {earlier.machine}")


def _measure(timer: Callable[[], Timed], reference: Callable[[], Reference]) -> Measurement:
    try:
        # Kiln and XLA cannot use what PyTorch's allocator still holds.
        torch.cuda.empty_cache()
        timed = timer()
        error = reference().error(timed.outputs)
    # The frameworks raise exceptions of every class.
    except Exception as exception:  # noqa: BLE001
        return Measurement(failure=f"{type(exception).__name__}: {exception}")
    return Measurement(
        timed.median_us,
        error if math.isfinite(error) else None,
        None if error <= reference().error_limit else f"wrong result: error {error:.1e}",
        timed.compile_s,
        timed.kernels,
    )


def _measure_case(case: Case, options: Options, results: Results, earlier: list[Results]) -> None:
    is_model = bool(case.workload.model) or not case.workload.is_kernel
    row = Row(case.workload.name, is_model, case.dims, case.params, case.goal)
    results.rows.append(row)
    for saved in earlier:
        row.peers |= saved.reusable_peers(row)

    timers = {"kiln": partial(time_kiln, case, options)} | {
        peer: partial(peers.time_peer, peer, case, options)
        for peer in options.peers
        if peers.applies(peer, case, options)
    }
    # Computed when first needed: a row that nobody runs should cost nothing.
    reference = cache(partial(Reference, case))
    for side, timer in timers.items():
        start = time.perf_counter()
        measurement = _measure(timer, reference)
        if side == "kiln":
            row.kiln = measurement
        else:
            row.peers[side] = measurement
        _log(report.progress_line(row, side, measurement, time.perf_counter() - start))
        if options.json:
            results.save(options.json)


def run(options: Options) -> int:
    """Returns the exit status."""
    try:
        device = _peer_device(options)
        cases = _select_cases(options, device)
        results = Results(options.target, _describe(device, options.threads))
        earlier = list(_earlier_results(options, results.machine))
        if options.json and not options.json.parent.is_dir():
            raise UsageError(f"no folder {options.json.parent}")
    except UsageError as error:
        _log(f"bench: error: {error}")
        return 2

    torch_peers.configure(options.threads)
    # Each case leaves the list, so that its tensors are freed before the next is made.
    while cases:
        _measure_case(cases.pop(0), options, results, earlier)
        gc.collect()
    print(report.table(results))
    return 1 if any(row.kiln.failure for row in results.rows) else 0
