"""Kill one run again and again at random moments, and compare its end with an unbroken run's.

Other flags go to `paac train`.
"""

import argparse
import random
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from lib.checkout import binary, output_of
from lib.runs import await_training, read_results, saved_steps, start

# Sticky actions, random frame skip, games that end and games that are cut, and frequent saves.
FLAGS = "--env Breakout-v0 --arch nips -e 8 -t 5 --frame-limit 701 -s 3 -l 4 --device cpu --json"
SIGNALS = [signal.SIGKILL] * 9 + [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
# The delays leave room for this many more kills, so that the run does not end before the last one.
SPARE_KILLS = 30


class Seconds(NamedTuple):
    set_up: float
    training: float


def time_unbroken_run(command: list[str], folder: Path) -> Seconds:
    """The run's own summary does not serve, since its seconds leave out the saves."""
    began = time.monotonic()
    with start(command, folder) as run:
        notes, set_up = await_training(run), time.monotonic() - began
        notes += run.communicate()[1]
    if run.returncode:
        sys.exit(notes)
    return Seconds(set_up, training=time.monotonic() - began - set_up)


def stop(command: list[str], folder: Path, number: int, delay: float, in_set_up: bool) -> float:
    """Gives the seconds from the signal to the exit."""
    with start(command, folder) as run:
        assert run.stderr
        notes = "" if in_set_up else await_training(run)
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
    # Under nohup or in the background, the runs would inherit ignored signals. They do not inherit
    # a handler.
    signal.signal(signal.SIGHUP, lambda *_: None)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    command = [str(binary()), "train", *FLAGS.split(), "--steps", args.steps, *flags]
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        unbroken, stopped = Path(first), Path(second)
        seconds, steps = time_unbroken_run(command, unbroken), saved_steps(unbroken)
        kills, in_saves, exits = 0, 0, []
        while kills < args.kills:
            number, in_set_up = random.choice(SIGNALS), random.random() < 0.15
            # The machine's speed varies, so each delay is a share of what is still to be trained.
            seconds_left = seconds.training * (1 - saved_steps(stopped) / steps)
            longest = seconds_left / (args.kills - kills + SPARE_KILLS)
            delay = random.uniform(0, 0.8 * seconds.set_up if in_set_up else longest)
            earlier = set(stopped.rglob("*.partial"))
            took = stop(command, stopped, number, delay, in_set_up)
            if number == signal.SIGKILL:
                kills += 1
                in_saves += bool(set(stopped.rglob("*.partial")) - earlier)
            else:
                exits.append(took)
        reached = saved_steps(stopped)
        output_of(command, stopped)
        print("run folders:", *sorted(path.name for path in (stopped / "runs").iterdir()))
        ours, theirs = read_results(stopped), read_results(unbroken)
    print(f"{kills} kills, {in_saves} of them in a write, by step {reached} of {steps}")
    print(f"{len(exits)} other signals; the slowest exit took {max(exits, default=0):.2f} s")
    if different := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
        sys.exit(f"different from the unbroken run: {', '.join(different)}")
    print(f"all {len(ours) - 1} tensors and logs equal the unbroken run's")


if __name__ == "__main__":
    main()
