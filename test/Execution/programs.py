"""Runs a few lines of the text language on NumPy arrays."""

import ml_dtypes
import numpy as np

BF16 = np.dtype(ml_dtypes.bfloat16)
DTYPES = {"bool": np.dtype(bool), "bf16": BF16} | {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind, widths in [
        ("i", (8, 16, 32, 64)),
        ("u", (8, 16, 32, 64)),
        ("f", (16, 32, 64)),
        ("c", (64, 128)),
    ]
    for bits in widths
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
EPSILON = {"f16": 2.0**-10, "bf16": 2.0**-7, "f32": 2.0**-23, "f64": 2.0**-52}


def normal(dtype, *shape, seed=0):
    values = np.random.default_rng([seed, *shape]).standard_normal(shape)
    return (values * 20 if dtype[0] == "i" else values).astype(DTYPES[dtype])


def wide(array):
    return array.astype(np.float64)


def assert_close(actual, expected, ulps, scale=None):
    """Within `ulps` of the actual type's epsilon, times `scale` or else the expected value."""
    assert actual.shape == expected.shape
    bound = ulps * EPSILON[NAMES[actual.dtype]] * np.abs(expected if scale is None else scale)
    smallest = 2.0**-24 if actual.dtype == np.float16 else 0
    wrong = ~(np.abs(wide(actual) - expected) <= bound + smallest)
    first = tuple(np.argwhere(wrong)[0]) if wrong.any() else None
    assert first is None, f"{wrong.sum()} wrong; at {first}, {actual[first]} for {expected[first]}"


class Runner:
    def __init__(self, kiln, target, folder):
        self.kiln, self.target, self.folder = kiln, target, folder

    def __call__(self, text, dims=None, **inputs):
        """`dims` maps a size to the bounds of a dimension that stands for it, named Dsize."""
        dims = dims or {}
        lines = [f"dim D{size} in {bounds}" for size, bounds in dims.items()]
        flags = []
        for name, array in inputs.items():
            shape = ", ".join(f"D{size}" if size in dims else str(size) for size in array.shape)
            lines.append(f"input {name}: {NAMES[array.dtype]}[{shape}]")
            np.save(self.folder / f"{name}.npy", array)
            flags += ["--input", f"{name}={self.folder / name}.npy"]
        program = self.folder / "program.kiln"
        program.write_text("\n".join(lines + text.split("; ")) + "\n")
        compiled, results = self.folder / "compiled", self.folder / "results"
        self.kiln("compile", program, "-o", compiled, "--target", self.target)
        self.kiln("run", compiled, "--target", self.target, *flags, "--output-dir", results)
        names = [line.split()[1] for line in text.split("; ") if line.startswith("output")]
        arrays = [np.load(results / f"{name}.npy") for name in names]
        arrays = [array.view(BF16) if array.dtype.kind == "V" else array for array in arrays]
        return arrays[0] if len(arrays) == 1 else arrays
