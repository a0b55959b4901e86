"""A workload made concrete: its sizes, types and data."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .ops import Array
from .options import Options
from .program import Program, read_program
from .workloads import Setting, Workload

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c64": torch.complex64,
    "c128": torch.complex128,
}


def as_outputs(result: Array) -> tuple[Array, ...]:
    """A formula's result as one entry for each output of its program."""
    return result if isinstance(result, tuple) else (result,)


@dataclass(frozen=True)
class Case:
    workload: Workload
    program: Program
    device: torch.device
    dims: dict[str, int]
    params: dict[str, str]
    goal: float | None
    # How long each side is timed for on a CPU.
    seconds: float

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.params["T"]]

    @cached_property
    def inputs(self) -> dict[str, Tensor]:
        if model := self.workload.model:
            return {name: x.to(self.device) for name, x in model.make_inputs(self.dims).items()}
        generator = torch.Generator(self.device).manual_seed(0)
        inputs = {}
        for declared in self.program.inputs:
            shape = [int(self.dims.get(extent, extent)) for extent in declared.shape]
            dtype = DTYPES[self.params.get(declared.dtype, declared.dtype)]
            # Drawn flat, since PyTorch's GPU kernels limit the rank.
            flat = torch.randn(
                math.prod(shape), dtype=dtype, device=self.device, generator=generator
            )
            inputs[declared.name] = flat.view(shape)
        return inputs

    @cached_property
    def weights(self) -> dict[str, Tensor]:
        """Already rounded to the type computed in, so that every side has the same values."""
        stored = self.workload.model.load_weights() if self.workload.model else {}
        return {name: w.to(self.device, self.dtype) for name, w in stored.items()}


def make_case(workload: Workload, setting: Setting, device: torch.device, options: Options) -> Case:
    program = read_program(workload.program)
    usual_params = program.params | setting.params
    dims = {name: options.dims.get(name, size) for name, size in setting.dims.items()}
    params = {name: options.params.get(name, value) for name, value in usual_params.items()}
    # The goals are for the usual sizes and types, and Vulkan has none against these peers.
    has_goal = dims == setting.dims and params == usual_params and options.family != "vulkan"
    if workload.model:
        params["W"] = params["T"]
    goal = setting.goal if has_goal else None
    return Case(workload, program, device, dims, params, goal, options.seconds)
