"""A module with its sample inputs and the names of its dimensions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

# Batch, tokens, places in the cache, and samples of sound.
BOUNDS = {"B": "1..4", "S": "1..128", "P": "1..512", "T": "400..16000"}


@dataclass(frozen=True)
class Variant:
    # The published weights, which are downloaded, in place of seeded random ones.
    pretrained: bool = False
    # scaled_dot_product_attention in place of its formula.
    sdpa: bool = False


@dataclass
class Model:
    module: nn.Module
    inputs: dict[str, Tensor]
    outputs: list[str]
    # For each input, the names of the axes whose size is given at run time.
    dims: dict[str, dict[int, str]]

    def export(self, path: Path, dynamo: bool = False) -> None:
        options: dict[str, Any] = {"dynamic_axes": self.dims, "opset_version": 17}
        if dynamo:
            # Each module takes its inputs as one `*inputs`.
            options = {"dynamic_shapes": (tuple(self.dims.values()),), "verbose": False}
        torch.onnx.export(
            self.module,
            tuple(self.inputs.values()),
            path,
            input_names=list(self.inputs),
            output_names=self.outputs,
            dynamo=dynamo,
            **options,
        )

    def save_sample(self, path: Path) -> None:
        """The inputs, what PyTorch makes of them, and the bounds to compile with."""
        results = self.module(*self.inputs.values())
        results = results if isinstance(results, tuple) else (results,)
        tensors = {f"in.{name}": tensor for name, tensor in self.inputs.items()}
        tensors |= {f"out.{n}": t.contiguous() for n, t in zip(self.outputs, results, strict=True)}
        names = sorted({name for axes in self.dims.values() for name in axes.values()})
        save_file(tensors, path, {"flags": " ".join(f"--dim {n}={BOUNDS[n]}" for n in names)})


class FirstOutput(nn.Module):
    """A model of transformers, as a function of tensors."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def unsettle(model: nn.Module) -> nn.Module:
    """Biases and norms start as zeros and ones, which a compiler could fold away."""
    for key, parameter in model.named_parameters():
        if parameter.dim() == 1:
            parameter.data += 0.02 * torch.randn_like(parameter)
        # Without trained statistics, each residual block would double the variance.
        if key.endswith("layer.2.normalization.weight"):
            parameter.data *= 0.25
    return model


def calibrate(model: nn.Module, images: Tensor) -> nn.Module:
    """Gives the batch norms the statistics of `images`, without which values fade away."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        model.train()(images)
    return model


def load(kind: Any, name: str, variant: Variant, **sizes: Any) -> nn.Module:
    """`sizes` are those in which the published model differs from its class's defaults."""
    attention = "sdpa" if variant.sdpa and kind._supports_sdpa else "eager"
    if variant.pretrained:
        return kind.from_pretrained(name, attn_implementation=attention)
    torch.manual_seed(0)
    model = kind(kind.config_class(attn_implementation=attention, **sizes))
    return unsettle(model)


def wrap(model: nn.Module, inputs: dict[str, Tensor], output: str, axes: dict[int, str]) -> Model:
    return Model(FirstOutput(model, list(inputs)), inputs, [output], dict.fromkeys(inputs, axes))
