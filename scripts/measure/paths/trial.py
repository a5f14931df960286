"""One timing of one path, and the running of paac for it."""

import csv
import json
import shlex
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lib.checkout import output_of, program, summary_in
from lib.timing import Advance, steps_a_second
from measure.peers.work import Work

# Many games stand still for their first steps, which would flatter paac. So each environment first
# makes this many, unless that takes more than some times the budget.
WARM_UP_STEPS, WARM_UP_BUDGETS = 60, 5
# The log has hundredths of a second.
LEAST_LOGGED_SECONDS = 0.2
POLL_SECONDS = 0.1


class Speeds(NamedTuple):
    ours: float
    theirs: float


class LogRow(NamedTuple):
    steps: int
    seconds: float


@dataclass(frozen=True)
class Trial:
    # A title, such as NameThisGame.
    game: str
    # None leaves the number to the path's recipe.
    envs: int | None
    threads: int
    # The least time that each side is timed for.
    seconds: float
    # An empty folder, for this trial alone.
    folder: Path

    @property
    def work(self) -> Work:
        return Work(self.game, self.threads, self.envs or 1)

    def speed_of(self, advance: Advance) -> float:
        return steps_a_second(advance, seconds=self.seconds)

    def command(self, words: str, in_python: bool = False) -> list[str]:
        machine = f"--workers {self.threads} --device cpu --json"
        return [*program(in_python), *shlex.split(f"{words} {machine}")]

    def run(self, words: str) -> dict[str, Any]:
        """Runs `paac WORDS`, and gives its summary."""
        return summary_in(output_of(self.command(words), self.folder))

    def training_words(self, flags: str) -> str:
        """The game has no sticky actions, as the peers' have none."""
        env = "" if "--env " in flags else f"--env {self.game}NoFrameskip-v4"
        return f"train {env} {flags}" + (f" --environments {self.envs}" if self.envs else "")

    def make_agent(self) -> Path:
        """Makes paac.ot: the nature network after one small update."""
        self.run(f"train --env {self.game}NoFrameskip-v4 --config a2c --environments 1 --steps 1")
        return self.folder / "paac.ot"

    def config(self) -> dict[str, Any]:
        config: dict[str, Any] = json.loads((self.folder / "runs/paac/config.json").read_text())
        return config

    def training_speed(self, flags: str, log_step: int = 1, in_python: bool = False) -> float:
        """Starts `paac train`, and ends it once its log shows a warm-up and then the budget."""
        words = self.training_words(f"{flags} --log-step {log_step} --save-step 1e9")
        with (
            open(self.folder / "output", "w+") as output,
            subprocess.Popen(
                self.command(words, in_python), cwd=self.folder, stdout=output, stderr=output
            ) as paac,
        ):
            try:
                while paac.poll() is None:
                    time.sleep(POLL_SECONDS)
                    if rows := list(self.logged()):
                        warm_up = WARM_UP_STEPS * self.config()["environments"]
                        if speed := speed_after_warm_up(rows, warm_up, self.seconds):
                            return speed
            finally:
                paac.terminate()
            output.seek(0)
            raise RuntimeError(f"`paac {words}` ended early: {output.read().strip()}")

    def logged(self) -> Iterator[LogRow]:
        log = self.folder / "runs/paac/metrics.csv"
        whole_lines = log.read_text().split("\n")[:-1] if log.exists() else []
        for row in csv.DictReader(whole_lines):
            yield LogRow(int(row["steps"]), float(row["seconds"]))


def speed_after_warm_up(rows: list[LogRow], warm_up_steps: int, budget: float) -> float | None:
    """None means that the log is not yet long enough."""
    warm = [
        it for it in rows if it.steps >= warm_up_steps or it.seconds >= WARM_UP_BUDGETS * budget
    ]
    seconds = warm[-1].seconds - warm[0].seconds if warm else 0
    if seconds < max(budget, LEAST_LOGGED_SECONDS):
        return None
    return (warm[-1].steps - warm[0].steps) / seconds


def seconds_of(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    output_of(command, folder)
    return time.perf_counter() - start
