"""The JAX peer: the formula under jax.jit, compiled by XLA."""

from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
from torch.utils.dlpack import from_dlpack

from .case import Case, as_outputs
from .jax_ops import JAX_OPS
from .timing import Timed, rotate, time_on_cpu, time_queue

jax.config.update("jax_enable_x64", True)


def _jit(case: Case) -> Any:
    # Closed over, the weights are constants to XLA.
    weights = {name: jnp.from_dlpack(w) for name, w in case.weights.items()}

    @jax.jit
    def call(*inputs: jax.Array) -> tuple[jax.Array, ...]:
        named = dict(zip(case.inputs, inputs, strict=True))
        return as_outputs(case.workload.formula(JAX_OPS, **named, **weights))

    return call


def _precision(case: Case) -> AbstractContextManager[None]:
    # "highest" turns TF32 off, which half precision never uses.
    precision: AbstractContextManager[None] = jax.default_matmul_precision(
        "highest" if case.dtype.itemsize > 2 else "default"
    )
    return precision


def export_stablehlo(case: Case) -> str:
    types = [
        jax.ShapeDtypeStruct(x.shape, str(x.dtype).removeprefix("torch."))
        for x in case.inputs.values()
    ]
    with _precision(case):
        return str(_jit(case).lower(*types).as_text())


def time_jax(case: Case) -> Timed:
    sets = [[jnp.from_dlpack(x) for x in each] for each in rotate(list(case.inputs.values()))]
    call = _jit(case)

    def call_and_wait() -> tuple[jax.Array, ...]:
        outputs: tuple[jax.Array, ...] = jax.block_until_ready(call(*sets[0]))
        return outputs

    with _precision(case):
        outputs = call_and_wait()
        if case.device.type == "cuda":
            median = time_queue(call, jax.block_until_ready, sets)
        else:
            median = time_on_cpu(call_and_wait, case.seconds)
    return Timed(median, [from_dlpack(y) for y in outputs])
