"""Many architectures, each with few and narrow layers and with seeded weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torchvision
import transformers
from torch import Tensor, nn

from . import layers
from .decoders import make_step
from .model import Model, Variant, calibrate, load, unsettle, wrap

WIDTHS = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4}
WIDTHS |= {"num_hidden_layers": 2}
TEXT = WIDTHS | {"vocab_size": 500, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = TEXT | {"num_key_value_heads": 2, "head_dim": 16, "use_cache": False}
TRANSLATOR = {"vocab_size": 500, "d_model": 64, "use_cache": False}
STACKS = {
    f"{side}_{what}": size
    for side in ("encoder", "decoder")
    for what, size in {"layers": 2, "attention_heads": 4, "ffn_dim": 96}.items()
}


def seed(name: str, variant: Variant, sizes: dict[str, Any]) -> nn.Module:
    return load(getattr(transformers, name), "", Variant(sdpa=variant.sdpa), **sizes)


def make_tokens() -> dict[str, Tensor]:
    mask = (torch.arange(13) < torch.tensor([[13], [9]])).long()
    return {"input_ids": torch.randint(3, 500, (2, 13)), "attention_mask": mask}


def make_text(name: str, sizes: dict[str, Any], variant: Variant) -> Model:
    return wrap(seed(name, variant, sizes), make_tokens(), "result", {0: "B", 1: "S"})


def make_translator(name: str, sizes: dict[str, Any], variant: Variant) -> Model:
    inputs = make_tokens() | {"decoder_input_ids": torch.randint(3, 500, (2, 5))}
    model = wrap(seed(name, variant, sizes), inputs, "result", {0: "B", 1: "S"})
    model.dims["decoder_input_ids"] = {0: "B", 1: "P"}
    return model


def make_vision(name: str, sizes: dict[str, Any], variant: Variant) -> Model:
    images = torch.randn(2, 3, 64, 64)
    module = calibrate(seed(name, variant, sizes), images)
    return wrap(module, {"pixel_values": images}, "result", {0: "B"})


def make_wav2vec2(variant: Variant) -> Model:
    sizes = TEXT | {"conv_dim": [32] * 7, "num_conv_pos_embeddings": 16}
    inputs = {"input_values": torch.randn(2, 4000)}
    return wrap(seed("Wav2Vec2ForCTC", variant, sizes), inputs, "result", {0: "B", 1: "T"})


def make_plain(module: nn.Module, *inputs: tuple[Tensor, dict[int, str]]) -> Model:
    names = [f"x{position}" for position in range(len(inputs))]
    tensors, dims = (dict(zip(names, part, strict=True)) for part in zip(*inputs, strict=True))
    return Model(unsettle(module), tensors, ["result"], dims)


def make_torchvision(make: Callable[[], nn.Module], _: Variant) -> Model:
    module = calibrate(make(), torch.randn(8, 3, 64, 64))
    return make_plain(Unpacked(module), make_images())


class Unpacked(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.module(*inputs)


def make_tagger(kind: type[nn.LSTM | nn.GRU], _: Variant) -> Model:
    return make_plain(layers.Tagger(kind), (torch.randint(500, (2, 13)), {0: "B", 1: "S"}))


def make_images() -> tuple[Tensor, dict[int, str]]:
    return torch.randn(2, 3, 64, 64), {0: "B"}


STAGES = {"depths": [2, 2], "num_heads": [2, 4], "embed_dim": 16, "window_size": 4}
SMALL: dict[str, Callable[[Variant], Model]] = {
    "albert": partial(make_text, "AlbertModel", TEXT),
    "deberta": partial(
        make_text,
        "DebertaV2Model",
        TEXT | {"relative_attention": True, "position_buckets": 16, "pos_att_type": ["p2c", "c2p"]},
    ),
    "modernbert": partial(
        make_text,
        "ModernBertModel",
        TEXT | {"local_attention": 8, "cls_token_id": 1, "sep_token_id": 2},
    ),
    "mpnet": partial(make_text, "MPNetModel", TEXT),
    "roberta": partial(make_text, "RobertaModel", TEXT),
    "bloom": partial(make_text, "BloomForCausalLM", DECODER),
    "gemma2": partial(make_text, "Gemma2ForCausalLM", DECODER | {"sliding_window": 8}),
    "mixtral": partial(
        make_text, "MixtralForCausalLM", DECODER | {"experts_implementation": "batched_mm"}
    ),
    "neox": partial(make_text, "GPTNeoXForCausalLM", DECODER),
    "qwen3": partial(make_text, "Qwen3ForCausalLM", DECODER),
    "qwen3_step": lambda variant: make_step(seed("Qwen3ForCausalLM", variant, DECODER)),
    "bart": partial(make_translator, "BartModel", TRANSLATOR | STACKS),
    "t5": partial(
        make_translator,
        "T5ForConditionalGeneration",
        TRANSLATOR | {"d_kv": 16, "d_ff": 96, "num_layers": 2, "num_heads": 4},
    ),
    "clip": partial(make_vision, "CLIPVisionModel", WIDTHS | {"image_size": 64, "patch_size": 16}),
    "convnext2": partial(
        make_vision,
        "ConvNextV2ForImageClassification",
        {"num_stages": 2, "hidden_sizes": [16, 32], "depths": [1, 2]},
    ),
    "dinov2": partial(make_vision, "Dinov2Model", WIDTHS | {"image_size": 96, "patch_size": 16}),
    "segformer": partial(make_vision, "SegformerForSemanticSegmentation", {"depths": [1, 1, 1, 1]}),
    "swin": partial(make_vision, "SwinForImageClassification", STAGES | {"image_size": 64}),
    "efficientnet": partial(make_torchvision, torchvision.models.efficientnet_b0),
    "mobilenet3": partial(make_torchvision, torchvision.models.mobilenet_v3_small),
    "shufflenet": partial(
        make_torchvision,
        partial(torchvision.models.ShuffleNetV2, [2, 2, 2], [24, 48, 96, 192, 256]),
    ),
    "wav2vec2": make_wav2vec2,
    "lstm": partial(make_tagger, nn.LSTM),
    "gru": partial(make_tagger, nn.GRU),
    "unet": lambda _: make_plain(layers.UNet(), make_images(), (torch.rand(2), {0: "B"})),
    "detector": lambda _: make_plain(layers.Detector(), make_images()),
    "recommender": lambda _: make_plain(
        layers.Recommender(), (torch.randn(2, 13), {0: "B"}), (torch.randint(500, (2, 5)), {0: "B"})
    ),
    "graph": lambda _: make_plain(
        layers.GraphAttention(),
        (torch.randn(20, 16), {0: "S"}),
        (torch.randint(20, (2, 70)), {1: "P"}),
    ),
}
