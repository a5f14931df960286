"""Train each algorithm on a control task with no other flag, and evaluate it, for several seeds.

It fails if a seed does not solve CartPole with an algorithm's defaults. Other tasks and flags are
only reported.
"""

import argparse
import sys
import tempfile
import time

from lib.checkout import summary_of

ALGORITHMS = "paac ppo q sarsa dqn pqn pgq trpo es dvd es-ppo max-ppo alt-ppo".split()
CART_POLE = "CartPole-v1"
# Gymnasium counts CartPole as solved at this mean.
SOLVED = 475


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*", default=ALGORITHMS)
    parser.add_argument("--env", default=CART_POLE)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--flags", default="", help="further flags of paac train")
    args = parser.parse_args()
    is_judged, failures = args.env == CART_POLE and not args.flags, []
    for algo in args.algorithms:
        results = []
        for seed in range(1, args.seeds + 1):
            with tempfile.TemporaryDirectory() as folder:
                train = f"train --env {args.env} --algo {algo} --seed {seed} {args.flags}"
                began = time.monotonic()
                steps = summary_of(train, folder)["steps"]
                seconds = time.monotonic() - began
                score = summary_of("eval", folder)["score_mean"]
            results.append(f"{score:.0f} ({steps / 1000:.0f}k steps, {seconds:.0f} s)")
            if is_judged and score < SOLVED:
                failures.append(f"{algo} with seed {seed}")
        print(f"{algo}: {', '.join(results)}", flush=True)
    sys.exit(f"too low a score: {', '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()
