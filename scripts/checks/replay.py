"""Compare `paac replay` with ale-py, and name the first frame and byte that differ.

scripts/check replay                  every game, on a fresh seed
scripts/check replay --steps 27000    as long as the frame limit allows
scripts/check replay --emulator ale   the first game of those marked "same"
scripts/check replay --flavors --steps 500   every mode with every difficulty
scripts/check replay breakout --actions FILE
"""

import argparse
import itertools
import random
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ale_py import ALEInterface, LoggerMode, roms

from lib.checkout import binary, games

HEADER = "step,action,reward,lives,game_over,ram_crc32,screen_crc32"
FRAMES_PER_STEP = 4
RAM_BYTES = 128
SCREEN_WIDTH = 160


@dataclass(frozen=True)
class Flavor:
    mode: int | None = None
    difficulty: int | None = None

    def flags(self) -> list[str]:
        return [f"--{name}={value}" for name, value in vars(self).items() if value is not None]


DEFAULT_FLAVOR = Flavor()


def flavors(game: str) -> list[Flavor]:
    """Every mode with every difficulty, in ale-py's order."""
    ale = Reference(game).ale
    pairs = itertools.product(ale.getAvailableModes(), ale.getAvailableDifficulties())
    return list(itertools.starmap(Flavor, pairs))


class Reference:
    """ale-py, played as `paac replay` plays."""

    def __init__(
        self, game: str, full_action_space: bool = False, flavor: Flavor = DEFAULT_FLAVOR
    ) -> None:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self.ale = ALEInterface()
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.setInt("random_seed", 1)
        self.ale.loadROM(str(roms.get_rom_path(game)))
        if flavor.mode is not None:
            self.ale.setMode(flavor.mode)
        if flavor.difficulty is not None:
            self.ale.setDifficulty(flavor.difficulty)
        self.ale.reset_game()
        minimal = self.ale.getMinimalActionSet()
        self.codes = self.ale.getLegalActionSet() if full_action_space else minimal

    def frames(self, action: int) -> Iterator[int]:
        """Plays one step, and gives each frame's reward."""
        if self.ale.game_over():
            self.ale.reset_game()
        for _ in range(FRAMES_PER_STEP):
            yield int(self.ale.act(self.codes[action]))

    def ram_and_screen(self) -> tuple[bytes, bytes]:
        return self.ale.getRAM().tobytes(), self.ale.getScreenGrayscale().tobytes()

    def trace(self, actions: Iterable[int], first_game_only: bool = False) -> list[str]:
        lines = [HEADER]
        for step, action in enumerate(actions, start=1):
            reward = sum(self.frames(action))
            lives, over = self.ale.lives(), int(self.ale.game_over())
            ram, screen = map(zlib.crc32, self.ram_and_screen())
            lines.append(f"{step},{action},{reward},{lives},{over},{ram:08x},{screen:08x}")
            if over and first_game_only:
                break
        return lines


@dataclass
class Comparison:
    game: str
    emulator: str
    full_action_space: bool
    flavor: Flavor

    def reference(self) -> Reference:
        return Reference(self.game, self.full_action_space, self.flavor)

    @contextmanager
    def replay(self, actions: list[int], *flags: str) -> Iterator[IO[bytes]]:
        """The output of `paac replay`."""
        with tempfile.NamedTemporaryFile("w") as file:
            print(*actions, sep="\n", file=file, flush=True)
            command = [str(binary()), "replay", "--actions", file.name, *flags]
            command += ["--env", self.game, "--emulator", self.emulator, *self.flavor.flags()]
            command += ["--full-action-space"] * self.full_action_space
            with subprocess.Popen(command, stdout=subprocess.PIPE) as paac:
                assert paac.stdout
                yield paac.stdout
                paac.kill()

    def run(self, actions: list[int]) -> bool:
        # ALE 0.6 equals ale-py only until its first reset.
        expected = self.reference().trace(actions, first_game_only=self.emulator == "ale")
        with self.replay(actions[: len(expected) - 1]) as output:
            lines = output.read().decode().splitlines()
        if not lines:
            sys.exit(f"paac could not replay {self.game}")
        name = " ".join([self.game, *self.flavor.flags()])
        for step, (ours, theirs) in enumerate(itertools.zip_longest(lines, expected)):
            if ours != theirs:
                print(f"{name}: paac {ours}, ale-py {theirs}")
                print(f"  {self.first_difference(actions[:step])}", flush=True)
                return False
        ends = [step for step, line in enumerate(expected) if line.split(",")[4] == "1"]
        steps = len(expected) - 1
        longest = max(end - start for start, end in itertools.pairwise([0, *ends, steps]))
        summary = f"{steps} steps, {len(ends)} game ends, longest game {longest} steps"
        print(f"{name}: equal for {summary}", flush=True)
        return True

    def first_difference(self, actions: list[int]) -> str:
        reference = self.reference()
        frames = itertools.chain.from_iterable(map(reference.frames, actions))
        with self.replay(actions, "--raw") as output:
            for frame, _ in enumerate(frames, start=1):
                expected = b"".join(reference.ram_and_screen())
                found = output.read(len(expected))
                if found != expected:
                    return f"frame {frame}, {first_wrong_byte(found, expected)}"
        return "RAM and screen are equal in every frame"


def first_wrong_byte(found: bytes, expected: bytes) -> str:
    for at, (ours, theirs) in enumerate(zip(found, expected, strict=False)):
        if ours != theirs:
            row, column = divmod(at - RAM_BYTES, SCREEN_WIDTH)
            place = f"RAM ${0x80 + at:02X}" if at < RAM_BYTES else f"row {row}, column {column}"
            return f"{place}: paac {ours}, ale-py {theirs}"
    return "paac stopped"


def held_random_actions(count: int, seed: int) -> Iterator[int]:
    """Holding an action for a few steps travels further than dithering."""
    draw = random.Random(seed)
    while True:
        yield from [draw.randrange(count)] * draw.randint(1, 8)


def parse_arguments() -> argparse.Namespace:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("games", nargs="*", help="ROM names, such as space_invaders")
    parser.add_argument("--emulator", choices=["native", "ale"], default="native")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--actions", type=Path, help="play this file, not random actions")
    parser.add_argument("--full-action-space", action="store_true")
    parser.add_argument("--flavors", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.games) - set(games()):
        parser.error(f"unknown games {sorted(unknown)}; `paac games` lists the names")
    if arguments.actions and not arguments.games:
        parser.error("--actions needs the name of its game")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    native = arguments.emulator == "native"
    exact = [name for name, row in games().items() if native or row["ale_match"] == "same"]
    verdicts = []
    for game in arguments.games or exact:
        if arguments.actions:
            actions = [int(word) for word in arguments.actions.read_text().split()]
        else:
            count = len(Reference(game, arguments.full_action_space).codes)
            draws = held_random_actions(count, arguments.seed)
            actions = list(itertools.islice(draws, arguments.steps))
        for flavor in flavors(game) if arguments.flavors else [DEFAULT_FLAVOR]:
            # There ale-py holds Select for a random time, and `paac replay` draws nothing.
            if not (game == "adventure" and flavor.mode):
                comparison = Comparison(
                    game, arguments.emulator, arguments.full_action_space, flavor
                )
                verdicts.append(comparison.run(actions))
    source = arguments.actions or f"--seed {arguments.seed}"
    print(f"{verdicts.count(True)} passed, {verdicts.count(False)} failed, with {source}")
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
