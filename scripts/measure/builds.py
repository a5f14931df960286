"""Compares this build's speed with another paac's, taking turns in one run.

scripts/check builds OTHER_PAAC [--games atari-5|atari-57|NAME,...] [CASE ...]

A speed leaves out the last save. A mean is geometric, over each game's median of the rounds.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from lib.checkout import ROOT, binary, output_of, summary_in

CART_POLE = "train --env CartPole-v1 --target-score 999"
# A config is the same work in every release, which the defaults on Atari are not.
A2C = "train --env {} --config paac-pytorch --use-adam --lr 7e-4"
CASES = {
    "paac": f"{A2C} --steps 16k",
    "nips": f"{A2C} --arch nips --steps 24k",
    "ppo": "train --env {} --config sb3-ppo --steps 5k",
    "dqn": "train --env {} --config sb3-dqn --steps 1600 --learn-after 200",
    "lstm": f"{A2C} --lstm --steps 8k",
    "cartpole": f"{CART_POLE} --steps 100k",
    "cartpole-ppo": f"{CART_POLE} --algo ppo --steps 40k",
    "cartpole-dqn": f"{CART_POLE} --algo dqn --steps 20k",
    "eval": f"eval --checkpoint {ROOT / 'checkpoints/breakout.ot'} --episodes 16",
}


def game_ids(games: str) -> list[str]:
    sweep = ROOT / f"configs/sweeps/{games}.json"
    names = json.loads(sweep.read_text())["games"] if sweep.exists() else games.split(",")
    return [f"{name}Deterministic-v4" for name in names]


def steps_per_s(paac: Path, command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        line = [str(paac.resolve()), *command.split(), "--device", "cpu", "--json"]
        summary = summary_in(output_of(line, folder))
    phases = summary.get("seconds_by_phase")
    if phases is None:
        return float(summary["steps_per_s"])
    return float(summary["steps"] / (sum(phases.values()) - phases["save"]))


def compare(name: str, command: str, other: Path, rounds: int) -> float:
    speeds: list[tuple[float, float]] = []
    for number in range(rounds):
        # Each goes first in every other round, since the machine's speed drifts.
        order = [binary(), other][:: 1 if number % 2 else -1]
        timed = {paac: steps_per_s(paac, command) for paac in order}
        speeds.append((timed[binary()], timed[other]))
    ratios = [ours / theirs for ours, theirs in speeds]
    ours, theirs = (statistics.median(column) for column in zip(*speeds))
    print(
        f"{name}: {ours:.0f} against {theirs:.0f} steps/s, a ratio of "
        f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        flush=True,
    )
    return statistics.median(ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--games", default="atari-5")
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_intermixed_args()
    for case in flags.cases or CASES:
        if "{}" not in CASES[case]:
            compare(case, CASES[case], flags.other, flags.rounds)
            continue
        ratios = [
            compare(f"{case} on {game}", CASES[case].format(game), flags.other, flags.rounds)
            for game in game_ids(flags.games)
        ]
        mean = statistics.geometric_mean(ratios)
        print(f"{case}: a mean of {mean:.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
