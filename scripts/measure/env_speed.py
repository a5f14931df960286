"""Time paac's vector environment beside EnvPool's and ale-py's, from Python.

scripts/check env-speed           all 57 games
scripts/check env-speed pong qbert --envs 256 --threads 16

Each plays random actions with its default preprocessing. They take turns, and a speed is the median
of the rounds. A peer that this Python lacks is left out.
"""

import argparse
import importlib.util
import itertools
import statistics
from typing import Any

import numpy as np

from lib.checkout import games, rom_name, title
from lib.timing import Advance, steps_a_second

ROUNDS = 3
# The first steps fill caches and leave the opening screens.
WARM_UP_STEPS = 20
PEERS = {"envpool": "EnvPool", "ale_py": "ale-py"}


def atari_57() -> list[str]:
    return [name for name, row in games().items() if row["human_score"]]


def make(module: str, game: str, **size: int) -> Any:
    package = importlib.import_module(module)
    if module == "envpool":
        return package.make_gymnasium(f"{title(game)}-v5", **size)
    return package.AtariVectorEnv(rom_name(game), **size)


def random_play(envs: Any) -> Advance:
    """Resets the environments, and warms them up."""
    shape = (1000, envs.num_envs)
    actions = itertools.cycle(
        np.random.default_rng(1).integers(envs.single_action_space.n, size=shape)
    )

    def step() -> int:
        return len(envs.step(next(actions))[0])

    envs.reset()
    for _ in range(WARM_UP_STEPS):
        step()
    return step


def speeds_of(vectors: list[Any], seconds: float) -> list[float]:
    contenders = [random_play(it) for it in vectors]
    rounds = [[steps_a_second(it, seconds=seconds) for it in contenders] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds)]


def main() -> None:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("games", nargs="*", help="ROM names, such as space_invaders")
    parser.add_argument("--envs", type=int, default=32)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each turn")
    flags = parser.parse_args()

    peers = [it for it in PEERS if importlib.util.find_spec(it)]
    if lacking := [PEERS[it] for it in PEERS if it not in peers]:
        print(f"this Python lacks {' and '.join(lacking)}")

    def show(name: str, row: list[float]) -> None:
        *speeds, ratio = row
        columns = "".join(f"{speed:>9.0f}" for speed in speeds)
        print(f"{name:<20}{columns}" + f"{ratio:>8.1f}x" * bool(peers), flush=True)

    titles = "".join(f"{PEERS[it]:>9}" for it in peers)
    print(f"{'steps/s':<20}{'paac':>9}{titles}" + "  to the faster" * bool(peers))
    rows = {}
    for game in flags.games or atari_57():
        size = {"num_envs": flags.envs, "num_threads": flags.threads}
        ours, *theirs = speeds_of(
            [make(it, game, **size) for it in ["paac", *peers]], flags.seconds
        )
        rows[game] = [ours, *theirs, ours / max(theirs, default=ours)]
        show(game, rows[game])
    show("geometric mean", [statistics.geometric_mean(column) for column in zip(*rows.values())])
    if peers:
        least = min(rows, key=lambda game: rows[game][-1])
        show(f"least: {least}", rows[least])


if __name__ == "__main__":
    main()
