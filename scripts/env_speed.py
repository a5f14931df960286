"""Time paac's vector environment beside EnvPool's and ale-py's, from Python.

scripts/python scripts/env_speed.py           all 57 games
scripts/python scripts/env_speed.py pong qbert --envs 256 --threads 16

Each plays random actions with its default preprocessing. They take turns, and a speed is the median
of the rounds.
"""

import argparse
import csv
import statistics
import time
from pathlib import Path
from typing import Any

import ale_py
import envpool
import numpy as np

import paac

GAMES = Path(__file__).resolve().parent.parent / "crates/atari/src/games.csv"
ROUNDS = 3
# The first steps fill caches and leave the opening screens.
WARM_UP_STEPS = 20


def atari_57() -> list[str]:
    with GAMES.open(newline="") as table:
        return [row["name"] for row in csv.DictReader(table) if row["human_score"]]


def steps_a_second(envs: Any, seconds: float, random: np.random.Generator) -> float:
    actions = random.integers(envs.single_action_space.n, size=(1000, envs.num_envs))
    start, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        envs.step(actions[steps % len(actions)])
        steps += 1
    return float(steps * envs.num_envs / elapsed)


def speeds_on(game: str, flags: argparse.Namespace) -> list[float]:
    size: dict[str, Any] = {"num_envs": flags.envs, "num_threads": flags.threads}
    task = f"{game.title().replace('_', '')}-v5"
    contenders: list[Any] = [
        paac.AtariVectorEnv(game, **size),
        envpool.make_gymnasium(task, **size),
        ale_py.AtariVectorEnv(game, **size),
    ]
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

    def show(name: str, row: list[float]) -> None:
        print(f"{name:<20}{row[0]:>9.0f}{row[1]:>9.0f}{row[2]:>9.0f}{row[3]:>8.1f}x", flush=True)

    print(f"{'steps/s':<20}{'paac':>9}{'EnvPool':>9}{'ale-py':>9}  to the faster")
    rows = {}
    for game in flags.games or atari_57():
        ours, *peers = speeds_on(game, flags)
        rows[game] = [ours, *peers, ours / max(peers)]
        show(game, rows[game])
    show("geometric mean", [statistics.geometric_mean(column) for column in zip(*rows.values())])
    least = min(rows, key=lambda game: rows[game][3])
    show(f"least: {least}", rows[least])


if __name__ == "__main__":
    main()
