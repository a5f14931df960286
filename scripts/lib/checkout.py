"""Finds the checkout's files and its binary, and runs the binary."""

import csv
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parents[1]
ROOT = SCRIPTS.parent


def in_bash(line: str) -> list[str]:
    """A command that runs `line` with the paths and functions of common.sh. More words are "$@"."""
    return ["bash", "-euc", f'source "$0"; {line}', str(SCRIPTS / "lib/common.sh")]


@cache
def binary() -> Path:
    """The paac that the variable PAAC names, or else the one that the checkout builds."""
    named = os.environ.get("PAAC") or subprocess.check_output(in_bash('printf %s "$paac"'))
    return Path(os.fsdecode(named)).absolute()


def program(in_python: bool) -> list[str]:
    """Only the Python package's command has Gymnasium's environments."""
    return [sys.executable, "-m", "paac"] if in_python else [str(binary())]


def output_of(command: Sequence[str | Path], folder: str | Path = ".") -> str:
    """Runs a command. If it fails, the error holds its message."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip() or f"{command[0]} gave status {done.returncode}")
    return done.stdout


def paac(*arguments: str | Path, folder: str | Path = ".", in_python: bool = False) -> str:
    return output_of([*program(in_python), *arguments], folder)


def summary_in(output: str | bytes) -> dict[str, Any]:
    """The object that `--json` prints as the last line."""
    summary: dict[str, Any] = json.loads(output.splitlines()[-1])
    return summary


def summary_of(words: str, folder: str | Path = ".", in_python: bool = False) -> dict[str, Any]:
    """Runs `paac WORDS --json`."""
    return summary_in(paac(*words.split(), "--json", folder=folder, in_python=in_python))


def games() -> dict[str, dict[str, str]]:
    """The rows of the emulator's table of games, by ROM name."""
    with open(ROOT / "crates/atari/src/games.csv", newline="") as table:
        return {row["name"]: row for row in csv.DictReader(table)}


def rom_name(game: str) -> str:
    """A game's name as up_n_down, from that or from UpNDown."""
    return re.sub(r"(?<=[A-Za-z])(?=\d?[A-Z])", "_", game).lower()


def title(game: str) -> str:
    """A game's name as UpNDown, from that or from up_n_down."""
    return rom_name(game).title().replace("_", "")
