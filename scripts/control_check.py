#!/usr/bin/env python3
"""Train each algorithm on a control task with no other flag, and evaluate it, for several seeds."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

BUILT = Path(__file__).resolve().parent.parent / "target/release/paac"
ALGORITHMS = "paac ppo q sarsa dqn pqn pgq trpo es dvd es-ppo max-ppo alt-ppo".split()


def run(paac: Path, arguments: str, folder: str) -> dict[str, Any]:
    words = [str(paac.resolve()), *arguments.split(), "--json"]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=True)
    summary: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*", default=ALGORITHMS)
    parser.add_argument("--binary", type=Path, default=BUILT)
    parser.add_argument("--env", default="CartPole-v1")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--flags", default="", help="further flags of paac train")
    args = parser.parse_args()
    for algo in args.algorithms:
        results = []
        for seed in range(1, args.seeds + 1):
            with tempfile.TemporaryDirectory() as folder:
                train, began = (
                    f"train --env {args.env} --algo {algo} --seed {seed}",
                    time.monotonic(),
                )
                steps = run(args.binary, f"{train} {args.flags}", folder)["steps"]
                seconds, score = (
                    time.monotonic() - began,
                    run(args.binary, "eval", folder)["score_mean"],
                )
            results.append(f"{score:.0f} ({steps / 1000:.0f}k steps, {seconds:.0f} s)")
        print(f"{algo}: {', '.join(results)}", flush=True)


if __name__ == "__main__":
    main()
