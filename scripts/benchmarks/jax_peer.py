"""The JAX peer: the formula under jax.jit, compiled by XLA."""

import jax
import jax.numpy as jnp
from torch.utils.dlpack import from_dlpack

from .case import Case, as_outputs
from .jax_ops import JAX_OPS
from .timing import Timed, rotate, time_on_cpu, time_queue

jax.config.update("jax_enable_x64", True)


def time_jax(case: Case) -> Timed:
    sets = [[jnp.from_dlpack(x) for x in each] for each in rotate(list(case.inputs.values()))]
    # Closed over, the weights are constants to XLA.
    weights = {name: jnp.from_dlpack(w) for name, w in case.weights.items()}

    @jax.jit
    def call(*inputs: jax.Array) -> tuple[jax.Array, ...]:
        named = dict(zip(case.inputs, inputs, strict=True))
        return as_outputs(case.workload.formula(JAX_OPS, **named, **weights))

    def call_and_wait() -> tuple[jax.Array, ...]:
        outputs: tuple[jax.Array, ...] = jax.block_until_ready(call(*sets[0]))
        return outputs

    # "highest" turns TF32 off, which half precision never uses.
    with jax.default_matmul_precision("highest" if case.dtype.itemsize > 2 else "default"):
        outputs = call_and_wait()
        if case.device.type == "cuda":
            median = time_queue(call, jax.block_until_ready, sets)
        else:
            median = time_on_cpu(call_and_wait)
    return Timed(median, [from_dlpack(y) for y in outputs])
