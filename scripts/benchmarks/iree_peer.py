"""The IREE peer: the formula's StableHLO, through IREE's own command-line tools."""

import json
import subprocess
import sysconfig
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from shutil import which

import torch
from torch import Tensor

from .case import Case, as_outputs
from .kiln_command import exchange_folder
from .options import Options
from .timing import Timed
from .torch_ops import TORCH_OPS

_CPU_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-data-tiling",
)
# The best flags first. IREE compiles some programs only without its optimisations, or without
# cooperative matrices. Ada is the newest NVIDIA GPU that its Vulkan back end knows.
_COMPILER_FLAGS: dict[str, list[tuple[str, ...]]] = {
    "cpu": [(*_CPU_FLAGS, f"--iree-opt-level={level}") for level in ("O3", "O0")],
    "vulkan": [
        (
            "--iree-hal-target-device=vulkan",
            f"--iree-vulkan-target={gpu}",
            f"--iree-opt-level={level}",
        )
        for gpu in ("ada", "pascal")
        for level in ("O3", "O0")
    ],
}
_TYPES = {
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex64: "cf32",
    torch.complex128: "cf64",
}
_IDLE_PROGRAM = """func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %y = stablehlo.negate %x : tensor<f32>
  return %y : tensor<f32>
}"""


class IreeError(Exception):
    """One of IREE's tools refused a program, or crashed."""


def _tool(name: str, arguments: Sequence[str], timeout: float, text: str | None = None) -> str:
    program = which(name, path=sysconfig.get_path("scripts")) or name
    # Each tool is a script that starts the real one, which `timeout` ends too.
    done = subprocess.run(
        ["timeout", str(timeout), program, *arguments],
        input=text,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode == 124:
        raise IreeError(f"{name} took over {timeout:g} s")
    if done.returncode != 0:
        raise IreeError(f"{name} ended with status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def _compile(stablehlo: str, module: Path, family: str, timeout: float) -> None:
    common = ["-", "-o", str(module), "--iree-input-demote-f64-to-f32=false"]
    errors: list[Exception] = []
    for flags in _COMPILER_FLAGS[family]:
        try:
            _tool("iree-compile", [*common, *flags], timeout, stablehlo)
            return
        except IreeError as error:
            module.unlink(missing_ok=True)
            errors.append(error)
    raise errors[0]


def compile_case(case: Case, options: Options, folder: Path) -> Path:
    """Gives the case's module in `folder`, which is compiled unless it is there."""
    settings = (f"{name}={value}" for name, value in (case.dims | case.params).items())
    module = folder / f"{'-'.join([case.workload.name, options.family, *settings])}.vmfb"
    if not module.exists():
        from .jax_peer import export_stablehlo

        _compile(export_stablehlo(case), module, options.family, options.timeout)
    return module


def _median_us(flags: Sequence[str], timeout: float) -> float:
    method = ["--benchmark_min_warmup_time=0.05", "--benchmark_min_time=0.05s"]
    method += ["--benchmark_repetitions=3", "--benchmark_format=json", "--time_unit=us"]
    runs = json.loads(_tool("iree-benchmark-module", [*flags, *method], timeout))["benchmarks"]
    return next(float(run["real_time"]) for run in runs if run.get("aggregate_name") == "median")


def _run_flags(module: Path, family: str, threads: int) -> list[str]:
    on_cpu = ["--device=local-task", f"--task_topology_group_count={threads}"]
    return [
        f"--module={module}",
        "--function=main",
        *(["--device=vulkan"] if family == "vulkan" else on_cpu),
    ]


@cache
def _round_trip_us(folder: Path, timeout: float) -> float:
    """IREE is timed by the host's clock, and Kiln by the GPU's, which leaves this out."""
    module = folder / "idle-vulkan.vmfb"
    if not module.exists():
        _compile(_IDLE_PROGRAM, module, "vulkan", timeout)
    return _median_us([*_run_flags(module, "vulkan", 1), "--input=f32=1"], timeout)


def _describe_outputs(case: Case) -> tuple[Tensor, ...]:
    """Tensors with the outputs' shapes and types, and no data."""
    arguments = {name: x.to("meta") for name, x in (case.inputs | case.weights).items()}
    return as_outputs(case.workload.formula(TORCH_OPS, **arguments))


def time_iree(case: Case, options: Options) -> Timed:
    with exchange_folder() as path:
        folder = Path(path)
        modules = options.iree_modules or folder
        flags = _run_flags(compile_case(case, options, modules), options.family, options.threads)
        for name, x in case.inputs.items():
            x.flatten().view(torch.uint8).cpu().numpy().tofile(folder / f"{name}.bin")
            kind = "x".join([*map(str, x.shape), _TYPES[x.dtype]])
            flags.append(f"--input={kind}=@{folder / name}.bin")
        files = [folder / f"output-{name}.bin" for name in case.program.outputs]
        _tool("iree-run-module", [*flags, *(f"--output=@{f}" for f in files)], options.timeout)
        outputs = [
            torch.frombuffer(bytearray(file.read_bytes()), dtype=y.dtype).view(y.shape)
            for file, y in zip(files, _describe_outputs(case), strict=True)
        ]
        median = _median_us(flags, options.timeout)
        if options.family == "vulkan":
            median -= _round_trip_us(modules, options.timeout)
    return Timed(median, outputs)
