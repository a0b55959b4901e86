"""Compiles and times a case through Kiln's command line."""

import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from .case import Case
from .options import Options
from .timing import Timed


class KilnError(Exception):
    """Kiln refused a program, crashed, or ran out of time."""


def _save_npy(path: Path, tensor: Tensor) -> None:
    host = tensor.cpu()
    if host.dtype == torch.bfloat16:
        np.save(path, host.view(torch.int16).numpy().view(ml_dtypes.bfloat16))
    else:
        np.save(path, host.numpy())


def load_npy(path: Path) -> Tensor:
    array = np.load(path)
    if array.dtype.kind == "V":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def exchange_folder() -> tempfile.TemporaryDirectory[str]:
    """In memory where there is room, since a row's tensors can take a gigabyte."""
    memory = Path("/dev/shm")
    roomy = memory.is_dir() and shutil.disk_usage(memory).free > 2**32
    return tempfile.TemporaryDirectory(prefix="kiln-bench-", dir=memory if roomy else None)


def _kiln(options: Options, command: str, *arguments: str | Path) -> str:
    try:
        done = subprocess.run(
            [options.kiln.absolute(), command, *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=options.timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise KilnError(f"{command} took over {options.timeout:g} s") from None
    if done.returncode != 0:
        raise KilnError(f"{command} ended with status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def _compile(case: Case, options: Options, folder: Path) -> float:
    """Returns the seconds that the whole process took."""
    flags: list[str | Path] = ["-o", folder, "--target", options.target]
    for name, size in case.dims.items():
        flags += ["--dim", f"{name}={size}"]
    for name, value in case.params.items():
        flags += ["--param", f"{name}={value}"]
    if case.weights:
        weights = folder / "model.safetensors"
        save_file({name: w.cpu() for name, w in case.weights.items()}, weights)
        flags += ["--weights", weights]
    start = time.perf_counter()
    _kiln(options, "compile", case.program.path, *flags)
    return time.perf_counter() - start


def time_kiln(case: Case, options: Options) -> Timed:
    with exchange_folder() as path:
        folder = Path(path)
        compile_s = _compile(case, options, folder)

        results = folder / "outputs"
        results.mkdir()
        flags: list[str | Path] = ["--threads", str(options.threads), "--output-dir", results]
        flags += ["--seconds", str(options.seconds)]
        for name, tensor in case.inputs.items():
            _save_npy(folder / f"{name}.npy", tensor)
            flags += ["--input", f"{name}={folder / name}.npy"]
        report = json.loads(_kiln(options, "bench", folder / options.family, *flags, "--json"))
        outputs = [load_npy(results / f"{name}.npy") for name in case.program.outputs]
    return Timed(report["median_us"], outputs, compile_s, report["kernels"])
