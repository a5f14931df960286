"""Checks a binary on the system that runs this. The arguments are the words that start paac."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from lib.checkout import output_of, summary_in
from lib.runs import await_training, read_results, saved_steps, start

# The defaults, with few environments, episodes that end, and frequent saves.
TRAIN = "train --env Breakout -e 4 --frame-limit 701 -s 2 -l 2 --workers 2 --json".split()
STEPS = 2560
ENDLESS = [*TRAIN, "--steps", "100M", "--save-step", "1M"]
INTERRUPTED = 128 + signal.SIGINT
Result = TypeVar("Result")
Run = subprocess.Popen[str]


@contextmanager
def running(command: list[str], folder: Path) -> Iterator[Run]:
    """The run is killed at the end, also after a failure."""
    with start(command, folder) as run:
        try:
            yield run
        finally:
            run.kill()


def patiently(read: Callable[[], Result]) -> Result:
    """Windows refuses to open a file just as it is replaced."""
    for _ in range(100):
        with suppress(PermissionError):
            return read()
        time.sleep(0.01)
    return read()


def await_save(run: Run, folder: Path, steps: int) -> None:
    """Waits for a checkpoint past `steps`. On Windows, the reading is in the way of some saves."""
    while run.poll() is None:
        if patiently(lambda: saved_steps(folder)) > steps:
            return
        time.sleep(0.005)
    sys.exit(f"the run ended early, with status {run.returncode}: {run.communicate()[1]}")


def killed_run_resumes_exactly(paac: list[str], folder: Path) -> None:
    command, unbroken = [*paac, *TRAIN, "--steps", str(STEPS)], folder / "unbroken"
    killed = folder / "killed"
    unbroken.mkdir()
    killed.mkdir()
    output_of(command, unbroken)
    for _ in range(3):
        steps = saved_steps(killed)
        with running(command, killed) as run:
            await_save(run, killed, steps)
    assert saved_steps(killed) < STEPS
    output_of(command, killed)
    assert read_results(killed) == read_results(unbroken)
    summary = summary_in(output_of([*paac, "eval", "--episodes", "2", "--json"], killed))
    assert len(summary["scores"]) == 2, json.dumps(summary)


def stop_saves(paac: list[str], folder: Path, stop: Callable[[Run], None]) -> int:
    """Gives the exit status."""
    with running([*paac, *ENDLESS], folder) as run:
        await_training(run)
        time.sleep(1)
        stop(run)
        notes = run.communicate(timeout=60)[1]
    assert saved_steps(folder) > 0, notes
    return run.returncode


if sys.platform == "win32":
    from checks.systems import windows

    press_ctrl_c = windows.press_ctrl_c

    def closing_the_window_saves(paac: list[str], folder: Path) -> None:
        stop_saves(paac, folder, windows.close_window)

    def reader_ends_no_run(paac: list[str], folder: Path) -> None:
        with running([*paac, *TRAIN, "--steps", "100M"], folder) as run:
            assert run.stderr
            await_save(run, folder, 0)
            with patiently(lambda: open(folder / "paac.ot", "rb")):
                held = saved_steps(folder)
                assert any(line.startswith("saving waits for") for line in run.stderr)
            await_save(run, folder, held)
            with patiently(lambda: open(folder / "paac.ot", "rb")):
                held = saved_steps(folder)
                time.sleep(1)
                windows.press_ctrl_c(run)
                time.sleep(5)
                assert run.poll() is None, "the last save did not wait"
            assert run.wait(60) == INTERRUPTED and saved_steps(folder) > held

    OF_SYSTEM = [closing_the_window_saves, reader_ends_no_run]
else:

    def press_ctrl_c(run: subprocess.Popen[str]) -> None:
        run.send_signal(signal.SIGINT)

    OF_SYSTEM: list[Callable[[list[str], Path], None]] = []


def ctrl_c_saves(paac: list[str], folder: Path) -> None:
    assert stop_saves(paac, folder, press_ctrl_c) == INTERRUPTED


def main(paac: list[str]) -> None:
    for check in [killed_run_resumes_exactly, ctrl_c_saves, *OF_SYSTEM]:
        with tempfile.TemporaryDirectory() as folder:
            check(paac, Path(folder))
        print("ok:", check.__name__.replace("_", " "), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
