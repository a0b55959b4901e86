"""Times exported models beside torch.compile on a GPU, and beside ONNX Runtime on a CPU."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from models.catalog import make_model
from models.model import Model, Variant

from .case import DTYPES, as_outputs
from .kiln_command import load_npy
from .timing import Timed, time_graph, time_on_cpu


@dataclass(frozen=True)
class Row:
    """Spelled as MODEL:TYPE:NAME=SIZE,..., with a model of scripts/export-models."""

    model: str
    dtype: str
    dims: dict[str, int]

    @staticmethod
    def parse(text: str) -> "Row":
        model, dtype, dims = text.split(":")
        pairs = (dim.split("=") for dim in dims.split(","))
        return Row(model, dtype, {name: int(size) for name, size in pairs})


def _resize(model: Model, dims: dict[str, int]) -> dict[str, Tensor]:
    """The model's sample, repeated or cut to these sizes."""
    inputs = dict(model.inputs)
    for name, axes in model.dims.items():
        for axis, dim in axes.items():
            picks = torch.arange(dims[dim]) % inputs[name].shape[axis]
            inputs[name] = inputs[name].index_select(axis, picks)
    return inputs


def _cast(x: Tensor, device: str, dtype: torch.dtype) -> Tensor:
    return x.to(device, dtype if x.is_floating_point() else x.dtype)


def _error(outputs: Sequence[Tensor], expected: Tensor) -> float:
    return float((outputs[0].to(expected) - expected).norm() / expected.norm())


class Trial:
    """A row with both its sides compiled, ready to be timed."""

    def __init__(self, row: Row, kiln: Path, target: str, folder: Path) -> None:
        self.kiln, self.folder, self.dims = kiln, folder, row.dims
        self.compiled = folder / "compiled" / target.partition(":")[0]
        self.device = "cpu" if target.startswith("cpu") else "cuda"
        model = make_model(row.model, Variant())
        self.output = model.outputs[0]
        self.onnx = folder / "model.onnx"
        model.export(self.onnx)
        self.inputs = _resize(model, row.dims)
        dtype = DTYPES[row.dtype]
        flags = [f"--dim={name}={size}" for name, size in row.dims.items()]
        flags += [f"--float={row.dtype}"] * (row.dtype != "f32")
        self._kiln("compile", self.onnx, "-o", folder / "compiled", "--target", target, *flags)
        given = {name: _cast(x, "cpu", dtype) for name, x in self.inputs.items()}
        save_file(given, folder / "inputs.safetensors")

        module = model.module.to(self.device)
        exact = [_cast(x, self.device, torch.float32) for x in given.values()]
        self.expected = as_outputs(module(*exact))[0].double()
        if self.device == "cuda":
            self._compile_peer(row, dtype)

    def _compile_peer(self, row: Row, dtype: torch.dtype) -> None:
        """At its best: with fused attention, and its weights as constants."""
        from torch._inductor import config

        module = make_model(row.model, Variant(sdpa=True)).module.to("cuda", dtype)
        self.arguments = [_cast(x, "cuda", dtype) for x in self.inputs.values()]
        torch.compiler.reset()
        with config.patch(freezing=True):
            self.peer = torch.compile(module, dynamic=False)
            self.peer(*self.arguments)

    def _kiln(self, *arguments: str | Path) -> str:
        return subprocess.run(
            [self.kiln, *arguments], stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    def time_kiln(self) -> Timed:
        results = self.folder / "results"
        flags = [f"--input={self.folder}/inputs.safetensors", f"--output-dir={results}"]
        report = json.loads(self._kiln("bench", self.compiled, "--json", *flags))
        outputs = [load_npy(results / f"{self.output}.npy")]
        return Timed(report["median_us"], outputs, kernels=report["kernels"])

    def time_peer(self) -> Timed:
        if self.device == "cuda":
            return time_graph(lambda *inputs: as_outputs(self.peer(*inputs)), self.arguments)
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        for name, size in self.dims.items():
            options.add_free_dimension_override_by_name(name, size)
        session = onnxruntime.InferenceSession(self.onnx, options)
        feed = {each.name: self.inputs[each.name].numpy() for each in session.get_inputs()}
        outputs = [torch.from_numpy(session.run(None, feed)[0])]
        return Timed(time_on_cpu(lambda: session.run(None, feed), 1), outputs)

    def describe(self, kiln: Timed, peer: Timed) -> str:
        """Errors are those of the first output, against PyTorch in f32."""
        errors = ", ".join(f"{_error(side.outputs, self.expected):.0e}" for side in (kiln, peer))
        ratio = peer.median_us / kiln.median_us
        return f"{kiln.median_us:.0f} us, peer {peer.median_us:.0f}: {ratio:.2f}x; errors {errors}"
