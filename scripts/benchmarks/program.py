"""Reads the declarations of a .kiln program, so that they are stated only there."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Input:
    name: str
    dtype: str  # an element type, or the name of a parameter
    shape: list[str]  # numbers, or names of dimensions


@dataclass(frozen=True)
class Program:
    path: Path
    params: dict[str, str]
    inputs: list[Input]
    outputs: list[str]


def read_program(path: Path) -> Program:
    text = path.read_text()

    def statements(pattern: str) -> list[re.Match[str]]:
        return list(re.finditer(f"^{pattern}", text, re.MULTILINE))

    return Program(
        path,
        params={match[1]: match[2] for match in statements(r"param (\w+) = (\w+)")},
        inputs=[
            Input(match[1], match[2], re.findall(r"\w+", match[3]))
            for match in statements(r"input (\w+): (\w+)\[(.*?)\]")
        ],
        outputs=[match[1] for match in statements(r"output (\w+) =")],
    )
