"""Where the ROMs are, and the games' ids."""

import importlib.util
from pathlib import Path

import gymnasium

from paac import _native

FRAME_LIMIT = 108_000
SCREEN_WIDTH = 160
# Each family of ids has a frame skip and a probability of sticky actions.
FAMILIES: dict[str, tuple[int | tuple[int, int], float]] = {
    "-v5": (4, 0.25),
    "-v4": ((2, 5), 0.0),
    "-v0": ((2, 5), 0.25),
    "NoFrameskip-v4": (1, 0.0),
    "NoFrameskip-v0": (1, 0.25),
}


def title(game: str) -> str:
    return game.title().replace("_", "")


def find_roms() -> None:
    """Adds ale-py's ROMs to those in ALE_ROMS_DIR and those of `paac roms install`."""
    package = importlib.util.find_spec("ale_py")
    if package and package.origin:
        _native.read_roms_from(Path(package.origin).with_name("roms"))


def register() -> None:
    for game in _native.GAMES:
        for suffix, (frameskip, sticky) in FAMILIES.items():
            gymnasium.register(
                f"paac/{title(game)}{suffix}",
                entry_point="paac:AtariEnv",
                vector_entry_point="paac:AtariVectorEnv" if suffix == "-v5" else None,
                kwargs={
                    "game": game,
                    "frameskip": frameskip,
                    "repeat_action_probability": sticky,
                    "full_action_space": False,
                    "max_num_frames_per_episode": FRAME_LIMIT,
                },
            )
