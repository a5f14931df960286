"""Compare `paac replay` with ale-py through each game's whole first game, under random actions."""

import argparse
import csv
import itertools
import random
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from ale_py import ALEInterface, LoggerMode, roms

ROOT = Path(__file__).resolve().parent.parent
# The frame limit of a game, in steps.
LONGEST_GAME = 27_000


def games(ale_match: str) -> list[tuple[str, int]]:
    """The name and action count of each game with that mark."""
    with open(ROOT / "src/emulator/games.csv", newline="") as table:
        rows = [row for row in csv.DictReader(table) if row["ale_match"] == ale_match]
    return [(row["name"], int(row["actions"])) for row in rows]


def first_game(game: str, actions: Iterable[int]) -> list[str]:
    """ale-py's trace, until the game or the actions end."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setFloat("repeat_action_probability", 0.0)
    ale.loadROM(str(roms.get_rom_path(game)))
    ale.reset_game()
    codes = ale.getMinimalActionSet()
    lines = ["step,action,reward,lives,game_over,ram_crc32,screen_crc32"]
    for step, action in enumerate(actions, start=1):
        reward = sum(ale.act(codes[action]) for _ in range(4))
        ram, screen = (zlib.crc32(x.tobytes()) for x in [ale.getRAM(), ale.getScreenGrayscale()])
        over = int(ale.game_over())
        lines.append(f"{step},{action},{reward},{ale.lives()},{over},{ram:08x},{screen:08x}")
        if over:
            break
    return lines


def held_random_actions(count: int, seed: int) -> Iterator[int]:
    """Holding an action for a few steps travels further than dithering."""
    draw = random.Random(seed)
    while True:
        yield from [draw.randrange(count)] * draw.randint(1, 8)


def replay(game: str, actions: list[int]) -> list[str]:
    with tempfile.NamedTemporaryFile("w") as file:
        print(*actions, sep="\n", file=file, flush=True)
        paac = str(ROOT / "target/release/paac")
        command = [paac, "replay", "--env", game, "--actions", file.name]
        return subprocess.check_output(command, text=True).splitlines()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7)
    seed = parser.parse_args().seed
    failures = 0
    for game, count in games("same"):
        actions = list(itertools.islice(held_random_actions(count, seed), LONGEST_GAME))
        expected = first_game(game, actions)
        steps = len(expected) - 1
        pairs = itertools.zip_longest(replay(game, actions[:steps]), expected)
        wrong = next(((ours, theirs) for ours, theirs in pairs if ours != theirs), None)
        failures += wrong is not None
        verdict = f"paac {wrong[0]}, ale-py {wrong[1]}" if wrong else f"equal for {steps} steps"
        print(f"{game}: {verdict}", flush=True)
    print(f"{len(games('same')) - failures} passed, {failures} failed")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
