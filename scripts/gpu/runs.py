"""What the parts share: runs of paac, and what those leave behind."""

import array
import csv
import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lib.checkout import summary_in
from lib.checkpoints import read_tensors
from lib.findings import Finding

CORES = len(os.sched_getaffinity(0))
# This game's first points come within 100 frames, so every algorithm has something to learn from.
GAME = "AlienDeterministic-v4"
LONGEST_RUN_SECONDS = 120

Check = Callable[["Paac"], Iterator[Finding]]
Tensors = dict[str, Sequence[float]]


@dataclass
class Paac:
    binary: Path
    # Runs start here, and leave their files here.
    folder: Path
    variables: dict[str, str]
    # The stand-in's folder, if that takes the GPU's place.
    stand_in: Path | None

    def start(
        self, words: Sequence[str | Path], **variables: str
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            words, cwd=self.folder, env=self.variables | variables, capture_output=True, text=True
        )

    def output(
        self, command: str, game: str = GAME, seconds: int = LONGEST_RUN_SECONDS, **variables: str
    ) -> str:
        """A run that takes too long is stopped, and gives its summary so far."""
        words = [str(self.binary), *command.split(), "--env", game, "--json"]
        done = self.start(["timeout", "--kill-after=20", str(seconds), *words], **variables)
        if done.returncode not in (0, 124) or not done.stdout:
            raise RuntimeError(f"`paac {command}` failed on {game}:\n{done.stderr}")
        return done.stdout

    def run(
        self, command: str, game: str = GAME, seconds: int = LONGEST_RUN_SECONDS, **variables: str
    ) -> dict[str, Any]:
        return summary_in(self.output(command, game, seconds, **variables))

    def tensors(self, run: str, prefix: str) -> Tensors:
        """The f32 tensors of a run's checkpoint whose names start with `prefix`."""
        return {
            name: array.array("f", tensor.data)
            for name, tensor in read_tensors(self.folder / f"{run}.ot").items()
            if name.startswith(prefix) and tensor.dtype == "f32"
        }

    def weights(self, run: str) -> list[float]:
        tensors = self.tensors(run, "model").items()
        return [x for name, tensor in tensors if name.endswith(("weight", "bias")) for x in tensor]

    def metrics(self, run: str) -> list[dict[str, str]]:
        with open(self.folder / "runs" / run / "metrics.csv", newline="") as log:
            return list(csv.DictReader(log))
