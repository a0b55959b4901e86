"""Formats results for the terminal."""

from collections.abc import Sequence
from statistics import geometric_mean

from .breadth import FAMILY_NAMES
from .options import PEERS
from .results import Measurement, Results, Row

_ABSENT = "-"
_REASON_WIDTH = 200


def _number(value: float | None, form: str, unit: str = "") -> str:
    return _ABSENT if value is None else f"{value:{form}}{unit}"


def _time(measurement: Measurement | None) -> str:
    if measurement is None:
        return _ABSENT
    if measurement.failure:
        text = "failed" if measurement.median_us is None else "wrong"
    else:
        text = _number(measurement.median_us, ".1f")
    return text + "*" * measurement.reused


def _reason(failure: str) -> str:
    return failure.partition("\n")[0][:_REASON_WIDTH]


def progress_line(row: Row, side: str, measurement: Measurement, seconds: float) -> str:
    if measurement.failure:
        outcome = _reason(measurement.failure)
    else:
        outcome = f"{_time(measurement)} us, error {_number(measurement.error, '.1e')}"
    return f"{row.name} {side}: {outcome} (took {seconds:.1f} s)"


def _cells(row: Row, peers: Sequence[str]) -> list[str]:
    fastest = row.fastest_peer
    return [
        row.name,
        row.params["T"],
        _time(row.kiln),
        *(_time(row.peers.get(name)) for name in peers),
        fastest or _ABSENT,
        _number(row.ratio, ".2f", "x"),
        _number(row.goal, "g", "x"),
        _number(row.kiln.error, ".1e"),
        _number(row.peers[fastest].error if fastest else None, ".1e"),
        _number(row.kiln.compile_s, ".2f", " s"),
    ]


def _align(lines: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in lines
    ]


def _mean_lines(kernels: Sequence[Row]) -> list[str]:
    ratios = [row.ratio for row in kernels if row.ratio]
    if not ratios:
        return []
    line = f"Geometric mean of {len(ratios)} of {len(kernels)} kernel rows: "
    line += f"{geometric_mean(ratios):.2f}x"
    goals = [row.goal for row in kernels if row.ratio and row.goal]
    if len(goals) == len(ratios):
        line += f" (their targets: {geometric_mean(goals):.2f}x)"
    return [line]


def _family_lines(rows: Sequence[Row]) -> list[str]:
    lines = []
    for family in FAMILY_NAMES:
        rated = [(row.ratio, row) for row in rows if row.ratio and row.name.startswith(family)]
        if rated:
            least, worst = min(rated, key=lambda pair: pair[0])
            mean = geometric_mean(ratio for ratio, _ in rated)
            lines.append(f"{family}: {mean:.2f}x; the least is {least:.2f}x, at {worst.dims}")
    return lines


def table(results: Results) -> str:
    rows = results.rows
    peers = [name for name in PEERS if any(name in row.peers for row in rows)]
    header = ["row", "type", "kiln", *peers, "fastest", "ratio", "target"]
    header += ["kiln error", "peer error", "kiln compile"]
    lines = [
        f"Kiln's target: {results.target}. Peers on: {results.machine}.",
        "Median times in microseconds; errors relative to f64, in the Frobenius norm.",
        "",
        *_align([header, *(_cells(row, peers) for row in rows)]),
        "",
        *_mean_lines([row for row in rows if not row.is_model]),
        *_family_lines(rows),
    ]
    if any(peer.reused for row in rows for peer in row.peers.values()):
        lines.append("* Reused from an earlier run, not measured beside Kiln.")
    for row in rows:
        for side, measurement in {"kiln": row.kiln, **row.peers}.items():
            if measurement.failure:
                lines.append(f"{row.name} {side}: {_reason(measurement.failure)}")
    return "\n".join(lines).rstrip()
