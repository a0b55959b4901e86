"""What a run measured, and its JSON form."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class Measurement:
    """A failure with a time is a wrong result. No failure counts towards a ratio."""

    median_us: float | None = None
    error: float | None = None
    failure: str | None = None
    compile_s: float | None = None
    kernels: list[dict[str, Any]] = field(default_factory=list)
    reused: bool = False

    @property
    def valid_us(self) -> float | None:
        return None if self.failure else self.median_us


@dataclass
class Row:
    name: str
    is_model: bool
    dims: dict[str, int]
    params: dict[str, str]
    goal: float | None
    kiln: Measurement = field(default_factory=Measurement)
    peers: dict[str, Measurement] = field(default_factory=dict)

    @property
    def fastest_peer(self) -> str | None:
        times = {name: peer.valid_us for name, peer in self.peers.items() if peer.valid_us}
        return min(times, key=times.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over Kiln's."""
        peer_us = self.peers[self.fastest_peer].valid_us if self.fastest_peer else None
        return peer_us / self.kiln.valid_us if peer_us and self.kiln.valid_us else None


@dataclass
class Results:
    target: str
    machine: str  # the peers' device, with the thread count if it is a CPU
    rows: list[Row] = field(default_factory=list)

    def save(self, path: Path) -> None:
        rows = [
            asdict(row) | {"fastest_peer": row.fastest_peer, "ratio": row.ratio}
            for row in self.rows
        ]
        document = {"format": 1, "target": self.target, "machine": self.machine, "rows": rows}
        # A run that is killed must leave a whole file.
        partial = path.with_name(f"{path.name}.partial")
        partial.write_text(json.dumps(document, indent=1) + "\n")
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        document = json.loads(path.read_text())
        rows = [
            Row(
                **{key: row[key] for key in ("name", "is_model", "dims", "params", "goal")},
                kiln=Measurement(**row["kiln"]),
                peers={name: Measurement(**peer) for name, peer in row["peers"].items()},
            )
            for row in document["rows"]
        ]
        return cls(document["target"], document["machine"], rows)

    def reusable_peers(self, wanted: Row) -> dict[str, Measurement]:
        """The peers' results for the same program, sizes and types."""
        return {
            name: replace(peer, reused=True)
            for row in self.rows
            if (row.name, row.dims, row.params) == (wanted.name, wanted.dims, wanted.params)
            for name, peer in row.peers.items()
        }
