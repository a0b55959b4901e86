"""MLIR's `dense<...> : tensor<...>` as a NumPy array."""

import re

import numpy as np

from .cases import BF16, Array, RefusedError

DTYPES = (
    {"i1": np.dtype(bool), "bf16": BF16}
    | {f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)}
    | {f"complex<f{8 * size}>": np.dtype(f"c{2 * size}") for size in (4, 8)}
    | {f"i{8 * size}": np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
    | {f"ui{8 * size}": np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
)
TYPE = r"tensor<(?:[^<>]|<[^<>]*>)*>"
LITERAL = rf"dense<[^>]*>\s*:\s*{TYPE}"


def parse_number(word: str, dtype: np.dtype[np.generic]) -> Array:
    bits = f"u{dtype.itemsize}"
    if word in ("true", "false"):
        return np.array(word == "true", dtype)
    if dtype.kind in "biu" or word.startswith("0x"):
        return np.array(int(word, 0) % 256**dtype.itemsize, bits).view(dtype)
    return np.array(float(word)).astype(dtype)


def parse_literal(text: str) -> Array:
    parts = re.fullmatch(r"dense<([^>]*)>\s*:\s*tensor<((?:\d+x)*)(.*)>", text)
    assert parts, text
    elements, extents, name = parts.groups()
    if name not in DTYPES:
        raise RefusedError(f"the type {name} is not supported")
    dtype, shape = DTYPES[name], tuple(map(int, extents.split("x")[:-1]))
    if elements.startswith('"0x'):
        data = np.frombuffer(bytes.fromhex(elements[3:-1]), np.uint8)
        if dtype.kind == "b" and data.size < np.prod(shape):
            data = np.unpackbits(data, count=np.prod(shape), bitorder="little")
    else:
        part = np.zeros(0, dtype).real.dtype
        words = re.findall(r"[^\s\[\](),]+", elements)
        data = np.array([parse_number(word, part) for word in words], part)
    flat = data.view(dtype)
    return np.full(shape, flat[0], dtype) if flat.size == 1 else flat.reshape(shape)
