"""The Markdown table of the timings."""

from statistics import geometric_mean, median
from typing import NamedTuple

from measure.paths.trial import Speeds

HEADER = """\
| Name | Path | Environments | Steps/s | Peer | Its steps/s | Ratio | Least |
|---|---|--:|--:|---|--:|--:|---|"""


class Row(NamedTuple):
    name: str
    path: str
    peer: str
    envs: int | None


# Each round's speeds, by game.
Timings = dict[str, list[Speeds]]


def ratios(timings: Timings) -> dict[str, float]:
    return {game: median(it.ours / it.theirs for it in rounds) for game, rounds in timings.items()}


def figure(speed: float) -> str:
    return f"{speed:,.0f}" if speed >= 10 else f"{speed:.2g}"


def line(row: Row, timings: Timings) -> str:
    medians = [map(median, zip(*rounds)) for rounds in timings.values()]
    ours, theirs = (figure(geometric_mean(side)) for side in zip(*medians))
    by_game = ratios(timings)
    worst = min(by_game, key=by_game.__getitem__)
    least = f"{by_game[worst]:.1f} ({worst})" if len(by_game) > 1 else ""
    ratio = f"{geometric_mean(by_game.values()):.1f}"
    cells = [f"`{row.name}`", row.path, str(row.envs or ""), ours, row.peer, theirs, ratio, least]
    return f"| {' | '.join(cells)} |"


def table(results: dict[Row, Timings]) -> str:
    """A figure is the geometric mean of each game's median. The worst ratio comes first."""
    rows = sorted(results, key=lambda row: geometric_mean(ratios(results[row]).values()))
    return "\n".join([HEADER, *(line(row, results[row]) for row in rows)])
