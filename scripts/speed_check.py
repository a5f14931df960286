"""Compares this build's speed with another paac's, taking turns in one run.

python3 scripts/speed_check.py OTHER_PAAC [--rounds N] [CASE ...]
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

PAAC = Path(__file__).parent.parent / "target/release/paac"
AGENT = Path(__file__).parent.parent / "checkpoints/breakout.ot"
BREAKOUT = "train --env BreakoutDeterministic-v4"
CART_POLE = "train --env CartPole-v1 --target-score 999"
CASES = {
    "paac": f"{BREAKOUT} --steps 24k",
    "ppo": f"{BREAKOUT} --algo ppo --steps 6k",
    "dqn": f"{BREAKOUT} --algo dqn --steps 2400 --learn-after 200",
    "lstm": f"{BREAKOUT} --lstm --steps 12k",
    "cartpole": f"{CART_POLE} --steps 100k",
    "cartpole-ppo": f"{CART_POLE} --algo ppo --steps 40k",
    "cartpole-dqn": f"{CART_POLE} --algo dqn --steps 20k",
    "eval": f"eval --checkpoint {AGENT} --episodes 16",
}


def steps_per_s(paac: Path, command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        line = [str(paac.resolve()), *command.split(), "--device", "cpu", "--json"]
        done = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True)
    return float(json.loads(done.stdout.splitlines()[-1])["steps_per_s"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--rounds", type=int, default=5)
    flags = parser.parse_intermixed_args()
    for case in flags.cases or CASES:
        speeds: list[tuple[float, float]] = []
        for number in range(flags.rounds):
            # Each goes first in every other round, since the machine's speed drifts.
            order = [PAAC, flags.other][:: 1 if number % 2 else -1]
            timed = {paac: steps_per_s(paac, CASES[case]) for paac in order}
            speeds.append((timed[PAAC], timed[flags.other]))
        ratios = [ours / theirs for ours, theirs in speeds]
        ours, theirs = (statistics.median(column) for column in zip(*speeds))
        print(
            f"{case}: {ours:.0f} against {theirs:.0f} steps/s, a ratio of "
            f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
