"""Starts runs that are to be stopped, and reads what they leave, so that two can be compared."""

import csv
import json
import subprocess
from pathlib import Path

from lib.checkpoints import read_tensors

TIMINGS = {"seconds", "steps_per_s", "start_seconds"}


def without_timings(values: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in values.items() if key not in TIMINGS}


def read_checkpoint(path: Path) -> dict[str, object]:
    tensors = {name: tensor.data for name, tensor in read_tensors(path).items()}
    progress = json.loads(tensors["progress"], object_hook=without_timings)
    return {**tensors, "progress": progress | dict.fromkeys(["run_id", "start_id", "folder"])}


def saved_steps(folder: Path) -> int:
    checkpoint = folder / "paac.ot"
    if not checkpoint.exists():
        return 0
    return int(json.loads(read_tensors(checkpoint)["progress"].data)["steps"])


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


def start(command: list[str], folder: Path) -> subprocess.Popen[str]:
    return subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def await_training(run: subprocess.Popen[str]) -> str:
    """Waits for the end of the set-up, and gives the notes so far."""
    assert run.stderr
    notes = ""
    while "training " not in notes and run.poll() is None:
        notes += run.stderr.readline()
    return notes
