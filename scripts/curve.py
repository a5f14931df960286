#!/usr/bin/env python3
"""Summarise a run's games.csv: the mean of the last 100 games by step, and its deepest fall.

A collapse shows as a fall to a small share of the best mean so far.
"""

import argparse
import collections
import csv
import statistics
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run folder, such as runs/paac")
    parser.add_argument("--every", type=int, default=500_000, help="steps between figures")
    args = parser.parse_args()
    recent: collections.deque[float] = collections.deque(maxlen=100)
    mark, best, fall = args.every, float("-inf"), (0.0, 0.0, 0)
    with open(args.run / "games.csv", newline="") as log:
        for game in csv.DictReader(log):
            while recent and int(game["steps"]) > mark:
                print(f"{mark:>12,} steps: {statistics.fmean(recent):.1f}")
                mark += args.every
            recent.append(float(game["score"]))
            if len(recent) == recent.maxlen:
                mean = statistics.fmean(recent)
                best = max(best, mean)
                fall = max(fall, (best - mean, best, int(game["steps"])))
    depth, peak, steps = fall
    print(f"deepest fall: from {peak:.1f} to {peak - depth:.1f}, at step {steps:,}")


if __name__ == "__main__":
    main()
