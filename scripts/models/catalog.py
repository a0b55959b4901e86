"""The full-size models."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers

from . import gpt2
from .decoders import make_step
from .model import Model, Variant, calibrate, load, wrap
from .small import SMALL

SENTENCES = ["A kiln fires clay at well over a thousand degrees.", "The cat sat on the mat."]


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


def make_mobilenet(variant: Variant) -> Model:
    kind = transformers.MobileNetV2ForImageClassification
    model = make_classifier(kind, "google/mobilenet_v2_1.0_224", variant)
    if not variant.pretrained:
        calibrate(model.module, model.inputs["pixel_values"])
    return model


def make_llama(variant: Variant) -> Model:
    sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30}
    sizes |= {"num_attention_heads": 9, "num_key_value_heads": 3, "vocab_size": 49152}
    name, kind = "HuggingFaceTB/SmolLM2-135M-Instruct", transformers.LlamaForCausalLM
    return make_step(load(kind, name, variant, tie_word_embeddings=True, **sizes))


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
    "mobilenet": make_mobilenet,
    "convnext": partial(
        make_classifier, transformers.ConvNextForImageClassification, "facebook/convnext-tiny-224"
    ),
    "whisper": make_whisper,
    "llama": make_llama,
    "gpt2": partial(make_gpt2, True),
    "gpt2_fixed": partial(make_gpt2, False),
}


def make_model(name: str, variant: Variant) -> Model:
    torch.manual_seed(0)
    model = (MODELS | SMALL)[name](variant)
    model.module.eval().requires_grad_(False)
    return model
