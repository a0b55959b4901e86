"""The PyTorch peers: eager, torch.compile in two modes, and the hand-picked library call."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from .case import Case, as_outputs
from .timing import Timed, time_graph, time_on_cpu
from .torch_ops import TORCH_OPS


class CaseModule(torch.nn.Module):
    """Takes a case's inputs by position. Its weights are parameters, which compilers may pack."""

    def __init__(self, case: Case, function: Callable[..., object] | None = None) -> None:
        super().__init__()
        self.function = function or partial(case.workload.formula, TORCH_OPS)
        self.names = [*case.inputs, *case.weights]
        self.weights = torch.nn.ParameterList(
            torch.nn.Parameter(w, requires_grad=False) for w in case.weights.values()
        )
        self.eval()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        tensors = [*inputs, *self.parameters()]
        result = self.function(**dict(zip(self.names, tensors, strict=True)))
        # Kiln writes row-major outputs, so a view does not count as done.
        return tuple(y.contiguous() for y in as_outputs(result))


def configure(threads: int) -> None:
    torch.set_grad_enabled(False)
    torch.set_num_threads(threads)
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True


def _time(call: Callable[..., Sequence[Tensor]], case: Case) -> Timed:
    inputs = list(case.inputs.values())
    if case.device.type == "cuda":
        return time_graph(call, inputs)
    outputs = call(*inputs)
    return Timed(time_on_cpu(lambda: call(*inputs), case.seconds), outputs)


def time_eager(case: Case) -> Timed:
    return _time(CaseModule(case), case)


def time_library(case: Case) -> Timed:
    return _time(CaseModule(case, case.workload.library), case)


def time_compiled(case: Case, mode: str) -> Timed:
    from torch._inductor import config

    # All cases share one `forward`, which would soon reach the limit on recompilations.
    torch.compiler.reset()
    with config.patch(freezing=bool(case.weights)):
        module = torch.compile(CaseModule(case), mode=mode, dynamic=False, fullgraph=True)
        return _time(module, case)
