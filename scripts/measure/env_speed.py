"""Time paac's vector environment beside EnvPool's and ale-py's, from Python.

scripts/check env-speed           all 57 games
scripts/check env-speed pong qbert --envs 256 --threads 16

Each plays random actions with its default preprocessing. They take turns, and a speed is the median
of the rounds. A peer that this Python lacks is left out.
"""

import argparse
import importlib.util
import statistics
import time
from typing import Any

import numpy as np

from lib.checkout import games

ROUNDS = 3
# The first steps fill caches and leave the opening screens.
WARM_UP_STEPS = 20
PEERS = {"envpool": "EnvPool", "ale_py": "ale-py"}


def atari_57() -> list[str]:
    return [name for name, row in games().items() if row["human_score"]]


def steps_a_second(envs: Any, seconds: float, random: np.random.Generator) -> float:
    actions = random.integers(envs.single_action_space.n, size=(1000, envs.num_envs))
    start, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        envs.step(actions[steps % len(actions)])
        steps += 1
    return float(steps * envs.num_envs / elapsed)


def make(module: str, game: str, **size: int) -> Any:
    package = importlib.import_module(module)
    if module == "envpool":
        return package.make_gymnasium(f"{game.title().replace('_', '')}-v5", **size)
    return package.AtariVectorEnv(game, **size)


def speeds_on(game: str, modules: list[str], flags: argparse.Namespace) -> list[float]:
    contenders = [make(it, game, num_envs=flags.envs, num_threads=flags.threads) for it in modules]
    random = np.random.default_rng(1)
    for envs in contenders:
        envs.reset()
        for _ in range(WARM_UP_STEPS):
            envs.step(random.integers(envs.single_action_space.n, size=flags.envs))
    rounds = [
        [steps_a_second(it, flags.seconds, random) for it in contenders] for _ in range(ROUNDS)
    ]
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
        ours, *theirs = speeds_on(game, ["paac", *peers], flags)
        rows[game] = [ours, *theirs, ours / max(theirs, default=ours)]
        show(game, rows[game])
    show("geometric mean", [statistics.geometric_mean(column) for column in zip(*rows.values())])
    if peers:
        least = min(rows, key=lambda game: rows[game][-1])
        show(f"least: {least}", rows[least])


if __name__ == "__main__":
    main()
