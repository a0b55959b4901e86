"""The model and the tokenised sentences that both sides of the comparison are given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

_REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
_WORD_TABLE = "embeddings.word_embeddings.weight"
_CONFIG, _WEIGHTS, _TOKENS = "config.json", "model.safetensors", "tokens.safetensors"
_SENTENCES = [
    "A kiln turns soft clay into pottery.",
    "Ceramics harden when they are fired in a very hot oven.",
    "The night train to Vienna leaves from platform 9 at 22:40, unless the drivers are on strike.",
    "Why?",
]


@dataclass(frozen=True)
class Sample:
    config: Path
    weights: Path
    tokens: dict[str, NDArray[np.int64]]  # the program's inputs, by name

    @classmethod
    def download(cls) -> Self:
        tokenizer = Tokenizer.from_file(hf_hub_download(_REPOSITORY, "tokenizer.json"))
        tokenizer.enable_padding()
        encoded = tokenizer.encode_batch(_SENTENCES)
        tokens = {
            "input_ids": [each.ids for each in encoded],
            "attention_mask": [each.attention_mask for each in encoded],
            "token_type_ids": [each.type_ids for each in encoded],
        }
        return cls(
            Path(hf_hub_download(_REPOSITORY, _CONFIG)),
            Path(hf_hub_download(_REPOSITORY, _WEIGHTS)),
            {name: np.array(rows, np.int64) for name, rows in tokens.items()},
        )

    @classmethod
    def load_offline(cls, folder: Path) -> Self:
        return cls(folder / _CONFIG, folder / _WEIGHTS, load_file(folder / _TOKENS))

    def save_offline(self, folder: Path) -> None:
        """Keeps only the words used, renumbered, and stores the weights as f16."""
        ids = self.tokens["input_ids"]
        used = np.unique(ids)
        weights = {
            name: (w[used] if name == _WORD_TABLE else w).astype(np.float16)
            for name, w in load_file(self.weights).items()
            if w.dtype.kind == "f" and not name.startswith("pooler.")
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _CONFIG).write_text(self.config.read_text())
        save_file(weights, folder / _WEIGHTS)
        save_file(self.tokens | {"input_ids": np.searchsorted(used, ids)}, folder / _TOKENS)

    def word_table(self) -> tuple[int, str]:
        """Its number of rows, and Kiln's name for the type that all the weights have."""
        with safe_open(self.weights, framework="numpy") as file:
            table = file.get_slice(_WORD_TABLE)
            return table.get_shape()[0], table.get_dtype().lower()
