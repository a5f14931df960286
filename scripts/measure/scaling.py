"""Time workers and ranks against each other on two cores, and a batch of 1,024 environments.

Machines are noisy, so each round runs every arrangement in a new order and a ratio is the median
over rounds. It needs an idle machine, and for the ranks a paac built with PAAC_FEATURES=mpi.
"""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from lib.checkout import binary, summary_in


class Process(NamedTuple):
    flags: str
    launcher: str = ""


# The processes of an arrangement all run at once.
ARRANGEMENTS = {
    "1 worker": [Process("-w 1")],
    "2 workers": [Process("-w 2")],
    "8 workers": [Process("-w 8")],
    "2 runs of 1 worker": [Process("-w 1")] * 2,
    "2 runs of 2 workers": [Process("-w 2")] * 2,
    "2 workers, -e 128": [Process("-w 2 -e 128")],
    "2 ranks, -e 128": [Process("-w 1 -e 128", launcher="mpirun -n 2")],
}
RATIOS = [
    ("2 workers", "1 worker"),
    ("2 workers", "2 runs of 1 worker"),
    ("8 workers", "2 workers"),
    ("2 runs of 2 workers", "2 runs of 1 worker"),
    ("2 ranks, -e 128", "2 workers, -e 128"),
]


def start(launcher: str, flags: str, folder: str) -> subprocess.Popen[str]:
    words = [
        *launcher.split(),
        str(binary()),
        "train",
        "--env",
        "Breakout",
        "--json",
        *flags.split(),
    ]
    return subprocess.Popen(
        words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )


def steps_per_s(processes: list[Process], shared_flags: str) -> float:
    """Gives the processes' speeds added up, without their last saves."""
    with tempfile.TemporaryDirectory() as folder:
        runs = [
            start(launcher, f"{flags} {shared_flags} -f {number}.ot", folder)
            for number, (flags, launcher) in enumerate(processes)
        ]
        summaries = [summary_in(run.communicate()[0]) for run in runs]
    return sum(summary["steps"] / summary["seconds"] for summary in summaries)


def measure_large_batch() -> None:
    with tempfile.TemporaryDirectory() as folder:
        began, run = time.monotonic(), start("", "-e 1024 --steps 102400", folder)
        while not Path(folder, "runs/paac/config.json").exists() and run.poll() is None:
            time.sleep(0.02)
        seconds, (_, status, usage) = time.monotonic() - began, os.wait4(run.pid, 0)
    assert status == 0
    print(f"1,024 environments start in {seconds:.1f} s and peak at {usage.ru_maxrss / 1e6:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flags", default="--steps 38400", help="for every timed run")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-ranks", action="store_true")
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    names = [name for name in ARRANGEMENTS if not (args.no_ranks and "-e 128" in name)]

    rounds = []
    for _ in range(args.rounds):
        random.shuffle(names)
        rounds.append({name: steps_per_s(ARRANGEMENTS[name], args.flags) for name in names})
        print("; ".join(f"{name}: {speed:.0f}" for name, speed in rounds[-1].items()), flush=True)
    for ours, theirs in RATIOS:
        if ours in names:
            ratios = [speeds[ours] / speeds[theirs] for speeds in rounds]
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            print(f"{ours} against {theirs}: {statistics.median(ratios):.2f} ({spread})")
    measure_large_batch()


if __name__ == "__main__":
    main()
