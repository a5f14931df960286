#!/usr/bin/env python3
"""Kill one run again and again at random moments, and compare its end with an unbroken run's.

Other flags go to `paac train`. Build paac first, with scripts/run --version.
"""

import argparse
import csv
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

PAAC = Path(__file__).resolve().parents[1] / "target/release/paac"
# Sticky actions, random frame skip, games that end and games that are cut, and frequent saves.
FLAGS = "--env Breakout-v0 --arch nips -e 8 -t 5 --frame-limit 701 -s 3 -l 4 --device cpu --json"
TIMINGS = {"seconds", "steps_per_s", "start_seconds"}
SIGNALS = [signal.SIGKILL] * 9 + [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def without_timings(values: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in values.items() if key not in TIMINGS}


def read_checkpoint(path: Path) -> dict[str, object]:
    with zipfile.ZipFile(path) as archive:
        data = {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}
    names = [tensor["name"] for tensor in json.loads(data["data/1"])]
    tensors = {name: data[f"data/{index}"] for index, name in enumerate(names, start=2)}
    progress = json.loads(tensors["progress"], object_hook=without_timings)
    return {**tensors, "progress": progress | dict.fromkeys(["run_id", "start_id", "folder"])}


def read_results(folder: Path) -> dict[str, object]:
    # A start that is killed before the first save leaves its logs in a folder beside this one.
    paths = [*folder.iterdir(), *(folder / "runs/paac").iterdir()]
    names = sorted(path.name for path in paths if "tfevents" not in path.name)
    results: dict[str, object] = {"the files' names": names}
    for path in [path for path in paths if path.suffix == ".ot"]:
        results |= {f"{path.name}: {name}": part for name, part in read_checkpoint(path).items()}
    for path in [path for path in paths if path.suffix == ".csv"]:
        with open(path, newline="") as log:
            results[path.name] = [without_timings({**row}) for row in csv.DictReader(log)]
    return results


def finish(command: list[str], folder: Path) -> dict[str, float]:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    summary: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return summary


def stop(command: list[str], folder: Path, number: int, delay: float, in_set_up: bool) -> float:
    """Gives the seconds from the signal to the exit."""
    pipes = subprocess.DEVNULL, subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, stdout=pipes[0], stderr=pipes[1], text=True) as run:
        assert run.stderr
        notes = ""
        while not in_set_up and "training " not in notes and run.poll() is None:
            notes += run.stderr.readline()
        time.sleep(delay)
        run.send_signal(number)
        sent = time.monotonic()
        if run.wait() not in (-number, 128 + number):
            sys.exit(f"status {run.returncode}; if 0, raise --steps\n{notes}{run.stderr.read()}")
        return time.monotonic() - sent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--kills", type=int, default=200, help="by SIGKILL, besides other signals")
    parser.add_argument("--steps", default="50k")
    args, flags = parser.parse_known_args()
    # Under nohup the runs would inherit an ignored SIGHUP; a handler is not inherited.
    signal.signal(signal.SIGHUP, lambda *_: None)
    command = [str(PAAC), "train", *FLAGS.split(), "--steps", args.steps, *flags]
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        unbroken, stopped = Path(first), Path(second)
        start = time.monotonic()
        seconds = finish(command, unbroken)["seconds"]
        set_up = time.monotonic() - start - seconds
        kills, in_saves, exits = 0, 0, []
        while kills < args.kills:
            number, in_set_up = random.choice(SIGNALS), random.random() < 0.15
            delay = random.uniform(0, 0.8 * set_up if in_set_up else seconds / args.kills)
            earlier = set(stopped.rglob("*.partial"))
            took = stop(command, stopped, number, delay, in_set_up)
            if number == signal.SIGKILL:
                kills += 1
                in_saves += bool(set(stopped.rglob("*.partial")) - earlier)
            else:
                exits.append(took)
        progress = read_checkpoint(stopped / "paac.ot")["progress"]
        assert isinstance(progress, dict)
        steps = finish(command, stopped)["steps"]
        print("run folders:", *sorted(path.name for path in (stopped / "runs").iterdir()))
        ours, theirs = read_results(stopped), read_results(unbroken)
    print(f"{kills} kills, {in_saves} of them in a write, by step {progress['steps']} of {steps}")
    print(f"{len(exits)} other signals; the slowest exit took {max(exits, default=0):.2f} s")
    if different := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
        sys.exit(f"different from the unbroken run: {', '.join(different)}")
    print(f"all {len(ours) - 1} tensors and logs equal the unbroken run's")


if __name__ == "__main__":
    main()
