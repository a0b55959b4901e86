"""Fails if an importer defines an op that docs/importing.md does not list."""

import re
import sys
from pathlib import Path

root = Path(sys.argv[1])
listed = set((root / "docs/importing.md").read_text().replace("_", "").lower().split())
defined = [
    name
    for file in root.glob("lib/Frontend/*/*.kiln")
    for name in re.findall(r"(?m)^def ([A-Z]\w*)", file.read_text())
]
assert defined
unlisted = [name for name in defined if name.lower() not in listed]
assert not unlisted, unlisted
