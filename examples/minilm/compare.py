#!/usr/bin/env python3
"""Checks MiniLM's embeddings from `kiln run` against PyTorch, and embed.c against `kiln run`."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from sample import Sample
from transformers import BertConfig, BertModel

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MAX_F32_DIFFERENCE = 1e-4
MIN_F16_COSINE = 0.9999

type Embeddings = NDArray[np.float32]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--target", default="cpu", help="cpu (default), cuda or vulkan")
    add("--dtype", choices=["f32", "f16"], default="f32", help="the type that Kiln computes in")
    add("--kiln", type=Path, default=ROOT / "build/bin/kiln", metavar="PATH", help="the compiler")
    add("--runtime", type=Path, metavar="PATH", help="default: ../lib/libkiln_runtime.a from Kiln")
    add_source = parser.add_mutually_exclusive_group().add_argument
    add_source("--save-offline", type=Path, metavar="DIR", help="write a 22 MB sample, and stop")
    add_source("--offline", type=Path, metavar="DIR", help="use that sample, not the network")
    args = parser.parse_args()
    args.kiln = args.kiln.absolute()
    args.runtime = args.runtime or args.kiln.parents[1] / "lib/libkiln_runtime.a"
    return args


def call(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"error: status {done.returncode} from {shlex.join(map(str, command))}")
    return done.stdout


def embed_with_pytorch(sample: Sample) -> Embeddings:
    """Always computes in f32, whatever the weights are stored as."""
    config = BertConfig.from_json_file(sample.config)
    config.vocab_size, _ = sample.word_table()
    model = BertModel(config, add_pooling_layer=False).eval()
    stored = load_file(sample.weights)
    model.load_state_dict({name: stored[name] for name in model.state_dict()})

    tokens = {name: torch.from_numpy(rows) for name, rows in sample.tokens.items()}
    with torch.no_grad():
        hidden = model(**tokens).last_hidden_state
    counted = tokens["attention_mask"][:, :, None]
    return torch.nn.functional.normalize((hidden * counted).sum(1) / counted.sum(1)).numpy()


def program_arguments(sample: Sample, args: argparse.Namespace) -> list[str | Path]:
    sentences, tokens = sample.tokens["input_ids"].shape
    words, stored_type = sample.word_table()
    return [
        HERE / "minilm.kiln",
        *("--weights", sample.weights, "--target", args.target),
        *("--dim", f"B={sentences}", "--dim", f"S={tokens}"),
        *("--param", f"T={args.dtype}", "--param", f"W={stored_type}", "--param", f"V={words}"),
    ]


def embed_with_kiln(sample: Sample, args: argparse.Namespace, folder: Path) -> Embeddings:
    inputs = []
    for name, rows in sample.tokens.items():
        np.save(folder / f"{name}.npy", rows)
        inputs += ["--input", f"{name}={folder / name}.npy"]
    call(args.kiln, "run", *program_arguments(sample, args), *inputs, "--output-dir", folder)
    embeddings: Embeddings = np.load(folder / "embedding.npy")
    return embeddings


def embed_with_c(sample: Sample, args: argparse.Namespace, folder: Path) -> Embeddings:
    call(args.kiln, "compile", *program_arguments(sample, args), "-o", folder)
    compiled = folder / args.target.partition(":")[0]
    ids, mask = sample.tokens["input_ids"], sample.tokens["attention_mask"]
    call(
        *shlex.split(os.environ.get("CC", "cc")),
        *("-std=c99", f"-DSENTENCES={ids.shape[0]}", f"-DTOKENS={ids.shape[1]}"),
        *("-I", compiled, "-I", ROOT / "include", "-I", ROOT / "include/kiln/Runtime"),
        *(HERE / "embed.c", compiled / "minilm.o", args.runtime, "-pthread"),
        *("-o", folder / "embed"),
    )
    lines = [" ".join(map(str, row[kept != 0])) for row, kept in zip(ids, mask, strict=True)]
    weights = compiled / "minilm.weights.safetensors"
    printed = call(folder / "embed", weights, stdin="\n".join(lines) + "\n")
    return np.loadtxt(printed.splitlines(), np.float32, ndmin=2)


def check(passed: bool, message: str) -> bool:
    print(f"{'ok' if passed else 'FAILED'}: {message}", flush=True)
    return passed


def check_against_pytorch(actual: Embeddings, expected: Embeddings, dtype: str) -> bool:
    if actual.shape != expected.shape:
        return check(False, f"Kiln's result has shape {actual.shape}, not {expected.shape}")
    a, b = actual.astype(np.float64), expected.astype(np.float64)
    difference = float(np.abs(a - b).max())
    cosine = float(((a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1))).min())
    return check(
        difference <= MAX_F32_DIFFERENCE if dtype == "f32" else cosine > MIN_F16_COSINE,
        f"Kiln in {dtype} against PyTorch: largest difference {difference:.1e}, "
        f"least cosine {cosine:.7f}",
    )


def main() -> int:
    args = parse_arguments()
    sample = Sample.load_offline(args.offline) if args.offline else Sample.download()
    if args.save_offline:
        sample.save_offline(args.save_offline)
        return 0

    with tempfile.TemporaryDirectory(prefix="kiln-minilm-") as folder:
        from_kiln = embed_with_kiln(sample, args, Path(folder))
        close = check_against_pytorch(from_kiln, embed_with_pytorch(sample), args.dtype)
        from_c = embed_with_c(sample, args, Path(folder))
    same = check(np.array_equal(from_c, from_kiln), "embed.c against `kiln run`, for equal values")
    return 0 if close and same else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"error: {error}")
