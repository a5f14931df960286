"""Run paac and its peers in turn on some games, and print how many times faster paac is.

Machines are noisy, so each round runs them back to back and a game's ratio is their median.
The headline is the geometric mean of the games' ratios.
"""

import argparse
import json
import statistics
import sys
import tempfile

from lib.checkout import ROOT, binary, output_of, summary_in

ATARI_5 = json.loads((ROOT / "configs/sweeps/atari-5.json").read_text())["games"]
# Each peer's arguments, and its share of --steps.
PEERS = {
    "tuned": ("tuned --adam", 1.0),
    "sb3": ("sb3", 0.5),
    "sb3-ppo": ("sb3-ppo", 0.25),
    "sb3-dqn": ("sb3-dqn", 0.25),
    "envpool": ("envpool", 2.0),
}
PAAC_SHARE = 3
# The same work as the peers' A2C does.
PLAIN_A2C = "-e 32 --config a2c"
PAAC_FLAGS = {
    "paac": (PLAIN_A2C, PAAC_SHARE),
    # Stable-Baselines3's batch and update ratio are paac's defaults. Neither waits before learning.
    "dqn": ("--algo dqn --learn-after 0", 1),
}


def steps_per_s(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return float(summary_in(output_of(command, folder))["steps_per_s"])


def run_paac(game: str, args: argparse.Namespace) -> float:
    flags, share = PAAC_FLAGS["dqn" if args.peers == ["sb3-dqn"] else "paac"]
    flags += f" --env {game}NoFrameskip-v4 --arch {args.arch} --steps {args.steps * share}"
    if args.emulator:
        flags += f" --emulator {args.emulator}"
    return steps_per_s([str(binary()), "train", "--json", *flags.split()])


def run_peer(name: str, game: str, args: argparse.Namespace) -> float:
    arguments, share = PEERS[name]
    flags = f"{arguments} --game {game} --arch {args.arch} --steps {int(args.steps * share)}"
    return steps_per_s([sys.executable, "-m", "measure.peers", *flags.split()])


def compare(game: str, peers: list[str], args: argparse.Namespace) -> dict[str, float]:
    """Gives paac's ratio to each peer on one game."""
    rounds = []
    for number in range(1, args.rounds + 1):
        speeds = {"paac": run_paac(game, args)}
        speeds |= {name: run_peer(name, game, args) for name in peers}
        rounds.append(speeds)
        figures = ", ".join(f"{name} {speed:.0f}" for name, speed in speeds.items())
        print(f"{game}, round {number}, steps/s: {figures}", flush=True)
    medians = {}
    for name in peers:
        ratios = [speeds["paac"] / speeds[name] for speeds in rounds]
        medians[name] = statistics.median(ratios)
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{game}: paac is {medians[name]:.2f}x {name} ({spread})", flush=True)
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", nargs="+", default=ATARI_5, help="default: Atari-5")
    parser.add_argument("--emulator", choices=["native", "ale"], help="paac's; default: its own")
    parser.add_argument("--arch", choices=["nature", "nips"], default="nature")
    parser.add_argument("--peers", nargs="+", choices=PEERS, help="default: all but sb3-dqn")
    parser.add_argument("--steps", type=int, default=16_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    usual = (
        ["tuned", "sb3", "sb3-ppo", "envpool"] if args.arch == "nature" else ["tuned", "envpool"]
    )
    peers = args.peers or usual
    if "sb3-dqn" in peers and len(peers) > 1:
        parser.error("sb3-dqn is compared with --algo dqn, so name it alone")

    by_game = [compare(game, peers, args) for game in args.game]
    for name in peers:
        mean = statistics.geometric_mean(ratios[name] for ratios in by_game)
        print(f"geometric mean: paac is {mean:.2f}x {name}")


if __name__ == "__main__":
    main()
