"""Makes a random program, with inputs, from a seed.

Results can be compared without an error analysis, because each value has a kind. WHOLE values are
small whole numbers, so sums of them are exact in any order. ROUNDED values come of correctly
rounded ops, and must be equal too. FINAL values are only moved about; those that are `inexact`
come of one elementary function, or of one well-conditioned layer on whole numbers.
"""

import math
import random
import re
from dataclasses import dataclass, field

import numpy as np
from programs import DTYPES

WHOLE, ROUNDED, FINAL = range(3)
FLOATS = ["f16", "bf16", "f32", "f64"]
INTEGERS = [name for name in DTYPES if name[0] in "iu"]
COMPLEX = ["c64", "c128"]
REALS = FLOATS + INTEGERS
NUMBERS = REALS + COMPLEX
ORDERED = [*REALS, "bool"]
EXTENTS = [1, 1, 2, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 31, 32, 33, 64, 65, 100, 129, 256, 1000, 5000]
MOST_ELEMENTS = 60_000
FUNCTIONS = "exp expm1 log log1p sin cos tan tanh asin acos atan sinh cosh asinh acosh atanh erf"


@dataclass(frozen=True)
class Extent:
    """`text` is how the program spells it, and `least` what it can be at other sizes."""

    size: int
    text: str
    least: int

    @staticmethod
    def of(size):
        return Extent(size, str(size), size)

    @property
    def fixed(self):
        return self.text.isdigit()


@dataclass
class Value:
    name: str
    dtype: str
    shape: list
    kind: int = WHOLE
    text: str = ""
    array: np.ndarray | None = None
    inexact: bool = False
    # The size of the terms of a layer, to which its error is relative.
    scale: float = 0

    @property
    def rank(self):
        return len(self.shape)

    def __str__(self):
        return self.name


@dataclass
class Program:
    dims: dict = field(default_factory=dict)
    values: list = field(default_factory=list)
    outputs: list = field(default_factory=list)

    def __str__(self):
        lines = [f"dim {name} in {low}..{high}" for name, (_, low, high) in self.dims.items()]
        lines += [value.text for value in self.values]
        return "\n".join(lines + [f"output out_{name} = {name}" for name in self.outputs]) + "\n"


class Unfit(Exception):
    """The chosen op does not suit its operand."""


def need(condition):
    if not condition:
        raise Unfit


def spell(shape):
    return "[" + ", ".join(extent.text for extent in shape) + "]"


def count(shape):
    return math.prod(extent.size for extent in shape)


def without(entries, axes):
    return [entry for axis, entry in enumerate(entries) if axis not in axes]


class Generator:
    def __init__(self, seed, first):
        self.first = first
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.choice, self.between = self.random.choice, self.random.randint
        self.program = Program()
        self.dynamic = self.chance(0.4)

    def chance(self, probability):
        return self.random.random() < probability

    def extent(self, most):
        size = 0 if self.chance(0.01) else self.choice([n for n in EXTENTS if n <= max(most, 1)])
        if not (self.dynamic and self.chance(0.4)):
            return Extent.of(size)
        name = f"N{self.first + len(self.program.dims)}"
        low = min(size, self.choice([0, 1, 1, 1, size]))
        high = max(self.choice([size, size + 1, 2 * size + 3, 10 * size]), low + 1)
        self.program.dims[name] = size, low, high
        return Extent(size, name, low)

    def shape(self, most=MOST_ELEMENTS // 4):
        shape = []
        for _ in range(self.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 4, 5])):
            shape.append(self.extent(most // max(count(shape), 1)))
        self.random.shuffle(shape)
        return shape

    def add(self, text, dtype, shape, kind):
        """A (size, least) in `shape` is an extent that the compiler works out."""
        name = f"v{self.first + len(self.program.values)}"
        shape = [
            extent
            if isinstance(extent, Extent)
            else Extent(extent[0], f"{name}.shape[{axis}]", extent[1])
            for axis, extent in enumerate(shape)
        ]
        need(count(shape) <= MOST_ELEMENTS and len(shape) <= 7)
        text = text.replace("$", name) if "$" in text else f"{name} = {text}"
        self.program.values.append(Value(name, dtype, shape, kind, text))
        return self.program.values[-1]

    def input(self, dtype, shape, kind=None, bounds=(-3, 3)):
        if kind is None:
            kind = ROUNDED if dtype in FLOATS and self.chance(0.4) else WHOLE
        value = self.add(f"input $: {dtype}{spell(shape)}", dtype, shape, kind)
        sizes = [extent.size for extent in shape]
        array = self.numbers.integers(*bounds, sizes, endpoint=True)
        if kind == ROUNDED:
            array = np.array(self.numbers.standard_normal(sizes) * 2)
            if self.chance(0.3):
                special = self.numbers.choice([np.nan, np.inf, -np.inf, -0.0], sizes)
                array = np.where(self.numbers.random(sizes) < 2 / (array.size + 2), special, array)
        elif dtype in COMPLEX:
            array = array + 1j * self.numbers.integers(*bounds, sizes, endpoint=True)
        elif dtype in INTEGERS and self.chance(0.2):
            wild = self.numbers.integers(-(2**63), 2**63 - 1, sizes)
            array = np.where(self.numbers.random(sizes) < 0.3, wild, array)
        value.array = np.asarray(array > 0 if dtype == "bool" else array).astype(DTYPES[dtype])
        return value

    def dtype(self):
        return self.choice([*DTYPES, "f32", "f32", "f32", "f32", "f32", "f16", "bf16", "i32"])

    def partner(self, x, dtype=None):
        """A value that broadcasts with x, and is often an earlier one."""
        dtype = dtype or x.dtype
        earlier = [
            value
            for value in self.program.values
            if (value.dtype, value.kind < FINAL) == (dtype, True)
            and value.shape == x.shape[max(x.rank - value.rank, 0) :]
        ]
        if earlier and self.chance(0.6):
            return self.choice(earlier)
        shape = x.shape
        if self.chance(0.4):
            shape = [Extent.of(1) if self.chance(0.4) else extent for extent in shape]
            shape = shape[self.between(0, len(shape)) :]
        return self.input(dtype, shape)

    def whole(self, x):
        if x.dtype not in FLOATS or x.kind == WHOLE:
            return x
        return self.add(f"floor(clamp({x}, -3, 3))", x.dtype, x.shape, WHOLE)

    def tame(self, x):
        """Brings the exact result of sums and products back to small whole numbers."""
        if x.dtype in COMPLEX:
            self.add(f"complex(real({x}) % 4, imag({x}) % 4)", x.dtype, x.shape, WHOLE)
            x.kind = FINAL
        elif x.dtype in FLOATS:
            x.kind = ROUNDED

    def axis(self, x):
        need(x.rank > 0)
        return self.random.randrange(x.rank)

    def axes(self, x):
        return self.random.sample(range(x.rank), self.between(min(x.rank, 1), x.rank))

    def changed(self, x, axis, size, least=0):
        shape = list(x.shape)
        shape[axis] = Extent.of(size) if shape[axis].fixed else (size, least)
        return shape

    def step(self):
        values = self.program.values
        x = values[-1] if self.chance(0.6) else self.choice(values)
        rule = self.choice(VIEWS if x.kind == FINAL else RULES)
        before = len(values)
        try:
            rule(self, x)
            values[-1].scale = values[-1].scale or x.scale
            values[-1].inexact = rule == Generator.function or x.inexact or values[-1].scale > 0
        except Unfit:
            del values[before:]

    def run(self):
        self.input(self.dtype(), self.shape())
        values, length = self.program.values, self.between(2, 14)
        while len(values) < length:
            self.step()
        words = {word for v in values for word in names_in(v.text) - {v.name}}
        self.program.outputs = [v.name for v in values if v.name not in words or self.chance(0.1)]
        return self.program

    # Elementwise ops.

    def unary(self, x):
        ops = {"neg": NUMBERS, "conj": NUMBERS, "abs": REALS, "sign": REALS}
        ops |= dict.fromkeys(["floor", "ceil", "round"], FLOATS) | {"not": [*INTEGERS, "bool"]}
        op = self.choice([op for op, types in ops.items() if x.dtype in types])
        self.add(f"{op}({x})", x.dtype, x.shape, x.kind)

    def function(self, x):
        need(x.dtype in FLOATS)
        if self.chance(0.3):
            op = self.choice(["div", "pow", "atan2", "hypot", "xlogy"])
            self.add(f"{op}({x}, {self.partner(x)})", x.dtype, x.shape, FINAL)
        else:
            op = self.choice([*FUNCTIONS.split(), "sqrt", "rsqrt"])
            self.add(f"{op}({x})", x.dtype, x.shape, FINAL)

    def binary(self, x):
        ops = dict.fromkeys(["add", "sub", "mul"], NUMBERS)
        ops |= dict.fromkeys(["maximum", "minimum"], ORDERED) | {"rem": REALS}
        ops |= dict.fromkeys(["and", "or", "xor"], (*INTEGERS, "bool"))
        shifts = ["shift_left", "shift_right_logical", "shift_right_arithmetic"]
        ops |= dict.fromkeys(["div", "pow", *shifts], INTEGERS)
        op = self.choice([op for op, types in ops.items() if x.dtype in types])
        number = x.dtype != "bool" and self.chance(0.2)
        operands = [x, self.between(0, 3) if number else self.partner(x)]
        self.random.shuffle(operands)
        self.tame(self.add(f"{op}({operands[0]}, {operands[1]})", x.dtype, x.shape, WHOLE))

    def select(self, x):
        direction = self.choice(["eq", "ne"] + ["lt", "le", "gt", "ge"] * (x.dtype in ORDERED))
        other = self.partner(x)
        pred = self.add(f'compare({x}, {other}, "{direction}")', "bool", x.shape, WHOLE)
        other = self.partner(x)
        self.add(f"select({pred}, {x}, {other})", x.dtype, x.shape, max(x.kind, other.kind))

    def convert(self, x):
        dtype = self.dtype()
        if dtype in COMPLEX:
            need(x.dtype not in INTEGERS and x.kind == WHOLE)
        kind = (ROUNDED if x.dtype in INTEGERS else x.kind) if dtype in FLOATS else WHOLE
        self.add(f"convert({x}, to={dtype})", dtype, x.shape, kind)

    def ternary(self, x):
        need(x.dtype in REALS)
        op = "fma" if x.dtype in FLOATS and x.kind == WHOLE else "clamp"
        other = self.input(x.dtype, x.shape, WHOLE)
        self.tame(self.add(f"{op}({x}, {other}, {self.partner(x)})", x.dtype, x.shape, WHOLE))

    def iota(self, x):
        need(x.dtype in REALS)
        text = f"{x} + iota({x.dtype}, {x}.shape, {self.axis(x)})"
        self.tame(self.add(text, x.dtype, x.shape, WHOLE))

    # Views.

    def transpose(self, x):
        perm = self.random.sample(range(x.rank), x.rank)
        self.add(f"transpose({x}, {perm})", x.dtype, [x.shape[axis] for axis in perm], x.kind)

    def reshape(self, x):
        shape, axis = list(x.shape), self.axis(x)
        first = shape[axis]
        if axis + 1 < x.rank and self.chance(0.6):
            second = shape.pop(axis + 1)
            size = first.size * second.size
            shape[axis] = Extent(size, f"{first.text} * {second.text}", first.least * second.least)
            if first.fixed and second.fixed:
                shape[axis] = Extent.of(size)
        else:
            need(first.fixed and first.size > 0)
            part = self.choice([n for n in range(1, first.size + 1) if first.size % n == 0])
            shape[axis : axis + 1] = [Extent.of(part), Extent.of(first.size // part)]
        order = self.choice("CCCF")
        self.add(f'reshape({x}, {spell(shape)}, "{order}")', x.dtype, shape, x.kind)

    def reverse(self, x):
        self.add(f"reverse({x}, {self.axes(x)})", x.dtype, x.shape, x.kind)

    def slice(self, x):
        axis = self.axis(x)
        size = x.shape[axis].size
        start, step = self.between(0, min(size, 5)), self.choice([1, 1, 2, 3])
        stop = self.choice([None, -1, self.between(start, size)])
        text = f"{x}[{':, ' * axis}{start}:{'' if stop is None else stop}:{step}]"
        self.add(text, x.dtype, self.changed(x, axis, len(range(size)[start:stop:step])), x.kind)

    def broadcast(self, x):
        shape, axis = list(x.shape), self.between(0, x.rank)
        shape.insert(axis, self.extent(MOST_ELEMENTS // max(count(shape), 1) // 2))
        dims = without(range(len(shape)), [axis])
        self.add(f"broadcast_in_dim({x}, {spell(shape)}, {dims})", x.dtype, shape, x.kind)

    def concatenate(self, x):
        axis = self.axis(x)
        shape = list(x.shape)
        shape[axis] = self.extent(40) if not shape[axis].fixed else Extent.of(self.between(0, 9))
        parts = [x, self.input(x.dtype, shape), x][: self.between(2, 3)]
        self.random.shuffle(parts)
        size = sum(part.shape[axis].size for part in parts)
        text = f"concatenate({', '.join(map(str, parts))}, axis={axis})"
        shape = self.changed(x, axis, size, x.shape[axis].least)
        self.add(text, x.dtype, shape, max(part.kind for part in parts))

    def pad(self, x):
        axis = self.axis(x)
        extent, gap = x.shape[axis], self.choice([0, 0, 0, 1, 2])
        low, high = (self.between(-min(extent.least // 2, 3), 4) for _ in range(2))
        lists = [[0] * axis + [entry] + [0] * (x.rank - axis - 1) for entry in (low, high, gap)]
        size = low + extent.size + high + max(extent.size - 1, 0) * gap
        text = f"pad({x}, {self.choice(['', '1, '])}{', '.join(map(str, lists))})"
        shape = self.changed(x, axis, size, low + extent.least + high)
        self.add(text, x.dtype, shape, x.kind)

    def pad_to_match(self, x):
        axis = self.axis(x)
        shape = list(x.shape)
        shape[axis] = longer = self.extent(70)
        text = f"pad_to_match({x}, {self.input('bool', shape)}, {axis})"
        size = max(longer.size, x.shape[axis].size)
        shape[axis] = Extent.of(size) if longer.fixed and x.shape[axis].fixed else (size, 0)
        self.add(text, x.dtype, shape, x.kind)

    def triangle(self, x):
        need(x.rank >= 2)
        op = self.choice(["tril", "triu"])
        self.add(f"{op}({x}, {self.between(-3, 3)})", x.dtype, x.shape, x.kind)

    def diagonal(self, x):
        a, shape = self.axis(x), list(x.shape)
        b = self.between(0, x.rank)
        if b in (a, x.rank) or self.chance(0.3):
            shape.insert(b, shape[a])
            self.add(f"embed_diag({x}, {a}, {b})", x.dtype, shape, x.kind)
            return
        size = min(shape[a].size, shape[b].size)
        shape[a] = Extent.of(size) if shape[a].fixed and shape[b].fixed else (size, 0)
        self.add(f"extract_diag({x}, {a}, {b})", x.dtype, without(shape, [b]), x.kind)

    def positions(self, shape, last):
        return self.input(self.choice(INTEGERS), shape, bounds=(-2, last + 2))

    def take(self, x):
        axis = self.axis(x)
        need(x.shape[axis].least > 0)
        at = self.positions(self.shape(40)[:2], x.shape[axis].size)
        shape = x.shape[:axis] + at.shape + x.shape[axis + 1 :]
        self.add(f"take({x}, {at}, {axis})", x.dtype, shape, x.kind)

    def window(self, x):
        return [
            extent
            if self.chance(0.5) or not extent.least
            else Extent.of(self.between(1, extent.least))
            for extent in x.shape
        ]

    def dynamic_slice(self, x):
        window, starts = self.window(x), self.positions([Extent.of(x.rank)], 6)
        if self.chance(0.5):
            self.add(f"dynamic_slice({x}, {starts}, {spell(window)})", x.dtype, window, x.kind)
            return
        update = self.input(x.dtype, window)
        text = f"dynamic_update_slice({x}, {update}, {starts})"
        self.add(text, x.dtype, x.shape, max(x.kind, update.kind))

    def truncate(self, x):
        axis = self.axis(x)
        size = self.between(0, x.shape[axis].size + 1)
        given = self.input("i32", [], bounds=(size, size))
        given.array = np.array(size, np.int32)
        shape = list(x.shape)
        shape[axis] = min(size, shape[axis].size), 0
        # No input can take a measured extent, so nothing but views follows.
        self.add(f"dynamic_truncate({x}, {given}, {axis})", x.dtype, shape, FINAL)

    # Reductions and sequences.

    def reduce(self, x):
        ops = {"reduce_sum": NUMBERS, "reduce_sum_squares": REALS, "reduce_prod": INTEGERS}
        ops |= dict.fromkeys(["reduce_max", "reduce_min", "argmax", "argmin"], ORDERED)
        op = self.choice([op for op, types in ops.items() if x.dtype in types])
        finds = op.startswith("arg")
        axes = [self.axis(x)] if finds or self.chance(0.5) else self.axes(x)
        x = self.whole(x) if "sum" in op else x
        keeps = self.chance(0.5)
        kept = [Extent.of(1) if axis in axes else extent for axis, extent in enumerate(x.shape)]
        text = f"{op}({x}, {axes[0] if finds else axes}, keepdims={keeps})"
        y = self.add(
            text, "i64" if finds else x.dtype, kept if keeps else without(x.shape, axes), 0
        )
        self.tame(y)
        if keeps and y.dtype == x.dtype and x.dtype in REALS:
            self.tame(self.add(f"{x} - {y}", x.dtype, x.shape, WHOLE))

    def slide(self, extent, window):
        """The stride, padding and dilation along one axis, and the extent that comes of them."""
        stride, low, high, gap = (
            self.between(*bounds) for bounds in [(1, 3), (0, 2), (0, 2), (1, 2)]
        )
        size = max((extent.size + low + high - (window - 1) * gap - 1) // stride + 1, 0)
        return stride, [low, high], gap, Extent.of(size) if extent.fixed else (size, 0)

    def reduce_window(self, x):
        need(x.rank > 0)
        combiner = self.choice(
            ["add"] * (x.dtype != "bool") + ["max", "min"] * (x.dtype in ORDERED)
        )
        x = self.whole(x) if combiner == "add" else x
        window = [self.choice([1, 1, 2, 3, 5]) for _ in x.shape]
        strides, edges, gaps, shape = zip(*map(self.slide, x.shape, window), strict=True)
        lists = [window, list(strides), [edge for pair in edges for edge in pair], list(gaps)]
        text = f'reduce_window({x}, "{combiner}", {", ".join(map(str, lists))})'
        self.tame(self.add(text, x.dtype, shape, WHOLE))

    def conv(self, x):
        need(x.dtype in NUMBERS and 3 <= x.rank <= 5 and x.shape[1].fixed and x.shape[1].size > 0)
        x, channels = self.whole(x), x.shape[1].size
        groups = self.choice([n for n in (1, 1, 2, 4, channels) if channels % n == 0])
        window = [self.between(1, 3) for _ in x.shape[2:]]
        filters = groups * self.choice([1, 2, 5, 16])
        w = self.input(x.dtype, list(map(Extent.of, [filters, channels // groups, *window])), WHOLE)
        strides, edges, gaps, shape = zip(*map(self.slide, x.shape[2:], window), strict=True)
        padding = [edge for pair in edges for edge in pair]
        text = f"conv({x}, {w}, {list(strides)}, {padding}, {list(gaps)}, {groups})"
        self.tame(self.add(text, x.dtype, [x.shape[0], Extent.of(filters), *shape], WHOLE))

    def dot(self, x):
        need(x.dtype in NUMBERS and x.rank > 0)
        x = self.whole(x)
        paired = self.random.sample(range(x.rank), self.between(1, min(x.rank, 3)))
        batch = self.between(0, len(paired) - 1)
        shape = [x.shape[axis] for axis in paired]
        shape += [self.extent(130) for _ in range(self.choice([0, 1, 1, 1, 2]))]
        order = self.random.sample(range(len(shape)), len(shape))
        other = self.input(x.dtype, [shape[axis] for axis in order], WHOLE)
        sides = [(x, paired), (other, [order.index(axis) for axis in range(len(paired))])]
        self.random.shuffle(sides)
        (a, left), (b, right) = sides
        axes = f"{left[batch:]}, {right[batch:]}, {left[:batch]}, {right[:batch]}"
        text = f"dot_general({a}, {b}, {axes})"
        shape = shape[:batch] + without(a.shape, left) + without(b.shape, right)
        self.tame(self.add(text, x.dtype, shape, WHOLE))

    def einsum(self, x):
        need(x.dtype in ["f32", "f64", "i32", *COMPLEX] and x.rank > 0)
        x, middle, last = self.whole(x), self.extent(17), self.extent(40)
        a, b = (
            self.input(x.dtype, shape, WHOLE) for shape in [[middle, x.shape[-1]], [middle, last]]
        )
        kept = "abcdef"[: x.rank - 1]
        text = f'einsum("{kept}i,ji,jk->k{kept}", {x}, {a}, {b})'
        self.tame(self.add(text, x.dtype, [last, *x.shape[:-1]], WHOLE))

    # Layers, in the sizes that are worth a product's engine and a stream.

    def width(self):
        return (
            Extent.of(self.choice([16, 32, 64, 64, 128])) if self.chance(0.7) else self.extent(130)
        )

    def dense(self, x):
        need(x.dtype in FLOATS and x.rank >= 2)
        for _ in range(self.between(1, 3)):
            x, width = self.whole(x), self.width()
            w, bias = (
                self.input(x.dtype, shape, WHOLE) for shape in [[x.shape[-1], width], [width]]
            )
            x = self.add(f"relu({x} @ {w} + {bias})", x.dtype, [*x.shape[:-1], width], ROUNDED)

    def attention(self, _):
        dtype, heads = self.choice(FLOATS), self.shape(6)[:2]
        rows, keys, depth, width = self.extent(256), self.extent(1000), self.width(), self.width()
        shapes = [[rows, depth], [keys, depth], [keys, width]]
        q, k, v = (self.input(dtype, heads + shape, WHOLE) for shape in shapes)
        mask = "none"
        if self.chance(0.4):
            mask = self.input(
                self.choice(["bool", dtype]), [rows, keys][self.between(0, 1) :], WHOLE
            )
        text = f"attention({q}, {k}, {v}, {mask}, {self.chance(0.4)}, 0.125)"
        self.add(text, dtype, [*heads, rows, width], FINAL).scale = 3

    def normalize(self, x):
        need(x.dtype in FLOATS)
        x, axis = self.whole(x), self.axis(x)
        op = self.choice(["softmax", "log_softmax", "logsumexp", "layer_norm", "rms_norm", "var"])
        text = f"{op}({x}, epsilon=1, axis={axis})" if "norm" in op else f"{op}({x}, {axis})"
        shape = without(x.shape, [axis] * (op in ["logsumexp", "var"]))
        self.add(text, x.dtype, shape, FINAL).scale = 1e-3 if op == "softmax" else 1

    def top_k(self, x):
        axis = self.axis(x)
        need(x.dtype in ORDERED and x.shape[axis].least > 0)
        shape, part = list(x.shape), self.between(0, 1)
        shape[axis] = Extent.of(self.between(1, min(shape[axis].least, 40)))
        text = f"top_k({x}, {shape[axis].size}, {axis}, {self.chance(0.5)})[{part}]"
        self.add(text, "i64" if part else x.dtype, shape, WHOLE if part else x.kind)

    def scan(self, x):
        ops = {"cumsum": NUMBERS, "cumprod": INTEGERS, "cummax": ORDERED, "cummin": ORDERED}
        op = self.choice([op for op, types in ops.items() if x.dtype in types])
        x = self.whole(x) if op == "cumsum" else x
        self.tame(self.add(f"{op}({x}, {self.axis(x)})", x.dtype, x.shape, WHOLE))

    def sort(self, x):
        need(x.dtype in ORDERED)
        arguments = f"({x}, {self.axis(x)}, {self.chance(0.5)})"
        if self.chance(0.5):
            self.add("sort" + arguments, x.dtype, x.shape, x.kind)
        else:
            self.add("argsort" + arguments, "i64", x.shape, WHOLE)

    def scatter(self, x):
        need(x.rank > 0)
        indexed = self.axes(x)[:2]
        inserted = sorted(axis for axis in indexed if self.chance(0.8))
        batch = self.shape(60)[:2]
        at = self.positions([*batch, Extent.of(len(indexed))], x.shape[indexed[0]].size)
        updates = self.input(x.dtype, batch + without(self.window(x), inserted))
        combiners = {"replace": DTYPES, "add": NUMBERS, "mul": INTEGERS, "min": ORDERED}
        combiner = self.choice([name for name, types in combiners.items() if x.dtype in types])
        if combiner == "add" and count(updates.shape) > 2048:
            # CUDA takes so long a sum in another order.
            x, updates = self.whole(x), self.whole(updates)
        lists = f"{list(range(len(batch), updates.rank))}, {inserted}, {indexed}"
        text = f'scatter({x}, {at}, {updates}, {lists}, {len(batch)}, "{combiner}")'
        self.tame(self.add(text, x.dtype, x.shape, WHOLE))

    def control(self, x):
        need(x.dtype in NUMBERS and x.rank > 0)
        other, turns = self.partner(x), self.input("i32", [])
        body = f"    $ = reverse($, [{self.axis(x)}]) + {other}"
        if self.chance(0.5):
            text = f"$ = {x}\nif {turns} > 0:\n{body}"
        else:
            text = f"$, $_n = {x}, {turns} % 4\nwhile $_n > 0:\n{body}\n    $_n -= 1"
        self.tame(self.add(text, x.dtype, x.shape, WHOLE))


def names_in(text):
    return set(re.findall(r"\b[vN]\d+\b", text))


G = Generator
VIEWS = [G.transpose, G.reshape, G.reverse, G.slice, G.broadcast, G.pad, G.triangle, G.diagonal]
RULES = [*VIEWS, G.concatenate, G.take, G.dynamic_slice, G.unary, G.function, G.select, G.convert]
RULES += [G.iota, G.reduce_window, G.conv, G.scan, G.sort, G.scatter, G.control, G.truncate]
RULES += [G.ternary, G.pad_to_match, G.einsum, G.top_k, G.attention] + [G.dense, G.normalize] * 2
RULES += [G.transpose, G.reshape, G.convert] + [G.binary, G.reduce, G.dot] * 4


def generate(*seeds):
    """The programs of several seeds stand side by side in one."""
    joined = Program()
    for position, seed in enumerate(seeds):
        program = Generator(seed, 1000 * position).run()
        joined.dims |= program.dims
        joined.values += program.values
        joined.outputs += program.outputs
    return joined
