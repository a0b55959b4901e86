"""Each model with its sample inputs and the names of its dimensions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor, nn

from . import gpt2

# Batch, tokens, and places in the cache.
BOUNDS = {"B": "1..4", "S": "1..128", "P": "1..512"}
SENTENCES = ["A kiln fires clay at well over a thousand degrees.", "The cat sat on the mat."]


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


def load(kind: Any, name: str, variant: Variant, **sizes: int) -> nn.Module:
    """`sizes` are those in which the published model differs from its class's defaults."""
    attention = "sdpa" if variant.sdpa and kind._supports_sdpa else "eager"
    if variant.pretrained:
        return kind.from_pretrained(name, attn_implementation=attention)
    torch.manual_seed(0)
    model = kind(kind.config_class(attn_implementation=attention, **sizes))
    # Biases and norms start as zeros and ones, which a compiler could fold away.
    for key, parameter in model.named_parameters():
        if parameter.dim() == 1:
            parameter.data += 0.02 * torch.randn_like(parameter)
        # Without trained statistics, each residual block would double the variance.
        if key.endswith("layer.2.normalization.weight"):
            parameter.data *= 0.25
    return model


def wrap(model: nn.Module, inputs: dict[str, Tensor], output: str, axes: dict[int, str]) -> Model:
    return Model(FirstOutput(model, list(inputs)), inputs, [output], dict.fromkeys(inputs, axes))


def make_bert(name: str, variant: Variant, **sizes: int) -> Model:
    model = load(transformers.BertModel, name, variant, **sizes)
    ids = torch.randint(1000, 20000, (2, 16))
    mask = (torch.arange(16) < torch.tensor([[16], [11]])).long()
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": torch.zeros_like(ids)}
    if variant.pretrained:
        tokenize = transformers.AutoTokenizer.from_pretrained(name)
        tokens = tokenize(SENTENCES, padding=True, return_tensors="pt")
        inputs = {key: tokens[key] for key in inputs}
    return wrap(model, inputs, "last_hidden_state", {0: "B", 1: "S"})


def make_classifier(kind: Any, name: str, variant: Variant) -> Model:
    model = load(kind, name, variant, num_labels=1000)
    return wrap(model, {"pixel_values": torch.randn(2, 3, 224, 224)}, "logits", {0: "B"})


def make_whisper(variant: Variant) -> Model:
    encoder = load(transformers.WhisperModel, "openai/whisper-tiny", variant).get_submodule(
        "encoder"
    )
    inputs = {"input_features": torch.randn(2, 80, 3000)}
    return wrap(encoder, inputs, "last_hidden_state", {0: "B"})


def make_gpt2(grows: bool, variant: Variant) -> Model:
    module = gpt2.GPT2(grows, variant.sdpa)
    module.take_weights(load(transformers.GPT2Model, "openai-community/gpt2", variant))
    dims = {"input_ids": {0: "B", 1: "S"}, "positions": {0: "S"}}
    dims |= {name: {0: "B", 2: "P"} for name in gpt2.CACHES}
    outputs = ["logits", *(f"new_{name}" for name in gpt2.CACHES)]
    return Model(module, gpt2.make_inputs(2, 3, 5, 5 if grows else 16), outputs, dims)


MODELS: dict[str, Callable[[Variant], Model]] = {
    "minilm": partial(
        make_bert,
        "sentence-transformers/all-MiniLM-L6-v2",
        hidden_size=384,
        intermediate_size=1536,
        num_hidden_layers=6,
    ),
    "bert": partial(make_bert, "google-bert/bert-base-uncased"),
    "resnet50": partial(
        make_classifier, transformers.ResNetForImageClassification, "microsoft/resnet-50"
    ),
    "vit": partial(
        make_classifier, transformers.ViTForImageClassification, "google/vit-base-patch16-224"
    ),
    "whisper": make_whisper,
    "gpt2": partial(make_gpt2, True),
    "gpt2_fixed": partial(make_gpt2, False),
}


def make_model(name: str, variant: Variant) -> Model:
    torch.manual_seed(0)
    model = MODELS[name](variant)
    model.module.eval().requires_grad_(False)
    return model
