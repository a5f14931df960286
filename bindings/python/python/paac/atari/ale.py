"""The emulator under an `AtariEnv`, with ale-py's names for its methods."""

from enum import IntEnum
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from paac import _checks, _native
from paac.atari._batch import Bytes
from paac.atari._games import SCREEN_WIDTH

Value = TypeVar("Value")
Action = IntEnum("Action", _native.ACTION_NAMES, start=0)  # type: ignore[misc]
# ALE's settings that are the same for every game of paac.
FIXED_INTS = {"frame_skip": 1}
FIXED_BOOLS = dict.fromkeys(
    [
        *["color_averaging", "restricted_action_set", "truncate_on_loss_of_life"],
        *["display_screen", "sound", "sound_obs"],
    ],
    False,
)
# The methods of ale-py's that are missing here, under what to do instead.
MISSING = {
    "give the game and its settings to gymnasium.make": [
        *["loadROM", "setMode", "setDifficulty"],
        *["setBool", "setFloat", "setInt", "setString", "getString"],
    ],
    "it has no sound": ["getAudio", "getAudioSize"],
    "`paac games` lists the ROMs": ["isSupportedROM"],
    "save the array of getScreenRGB": ["saveScreenPNG"],
}


class ALEInterface:
    """One game, frame by frame. It is `env.unwrapped.ale`. Actions are ALE's codes, 0 to 17."""

    def __init__(
        self,
        game: str,
        mode: int | None = None,
        difficulty: int | None = None,
        repeat_action_probability: float = 0.25,
        max_num_frames_per_episode: int | None = None,
    ) -> None:
        whole = _checks.whole_or_none
        self._arguments = (
            game,
            (whole("mode", mode), whole("difficulty", difficulty)),
            _checks.probability("repeat_action_probability", repeat_action_probability),
            whole("max_num_frames_per_episode", max_num_frames_per_episode) or None,
            int(np.random.SeedSequence().generate_state(1)[0]),
        )
        self._console = _native.Interface(*self._arguments)
        self._minimal, self._full, self._modes, self._difficulties = _native.describe_game(game)

    def reset_game(self, seed: int | None = None) -> None:
        """Starts an episode. With a seed for the sticky actions, it starts from power-on."""
        if seed is not None:
            self._seed(seed)
            self._reload()
        self._console.reset()

    def _seed(self, seed: int) -> None:
        """As in ALE, the seed takes effect when the game is next loaded."""
        self._arguments = (*self._arguments[:4], _checks.whole("seed", seed, 0, 2**32 - 1))

    def _reload(self) -> None:
        self._console.reload(self._arguments[4])

    def act(self, action: Any, paddle_strength: float = 1.0, *, frames: int = 1) -> int:
        """Holds an action for some frames, or until the episode ends, and returns the reward."""
        _checks.only("paddle_strength", paddle_strength, 1.0)
        code = _checks.index("action", getattr(action, "value", action), 0, 17)
        return self._console.act(code, frames)

    def game_over(self, with_truncation: bool = True) -> bool:
        """Whether the episode has ended."""
        is_over, is_truncated, *_ = self._console.status()
        return is_over or with_truncation and is_truncated

    def game_truncated(self) -> bool:
        """Whether the episode has reached its frame limit."""
        return self._console.status()[1]

    def lives(self) -> int:
        """The lives that are left."""
        return self._console.status()[2]

    def getFrameNumber(self) -> int:
        """The frames since the last seed."""
        return self._console.status()[3]

    def getEpisodeFrameNumber(self) -> int:
        """The frames of this episode."""
        return self._console.status()[4]

    def getExecutedAction(self) -> int:
        """The action that the latest frame really had, which may have stuck from an earlier one."""
        return self._console.status()[5]

    def getMinimalActionSet(self) -> list[Action]:
        """The actions that the game uses."""
        return list(map(Action, self._minimal))

    def getLegalActionSet(self) -> list[Action]:
        """The full action space."""
        return list(map(Action, self._full))

    def getAvailableModes(self) -> list[int]:
        """The values that `mode` can have. The first is the default."""
        return list(self._modes)

    def getAvailableDifficulties(self) -> list[int]:
        """The values that `difficulty` can have."""
        return list(self._difficulties)

    def getInt(self, key: str) -> int:
        """One of ALE's integer settings, such as "max_num_frames_per_episode"."""
        *_, limit, seed = self._arguments
        signed = int(np.uint32(seed).astype(np.int32))
        own = {"max_num_frames_per_episode": limit or 0, "random_seed": signed}
        return _setting(FIXED_INTS | own, key)

    def getFloat(self, key: str) -> float:
        """ALE's setting "repeat_action_probability"."""
        return _setting({"repeat_action_probability": float(np.float32(self._arguments[2]))}, key)

    def getBool(self, key: str) -> bool:
        """One of ALE's switches, such as "color_averaging". All are off."""
        return _setting(FIXED_BOOLS, key)

    @staticmethod
    def setLoggerMode(mode: Any) -> None:
        """Is accepted for ale-py's scripts. The emulator logs nothing in any mode."""

    def getScreenDims(self) -> tuple[int, int]:
        """The screen's height and width."""
        return len(self.getScreenGrayscale()), SCREEN_WIDTH

    def getScreen(self, out: Bytes | None = None) -> Bytes:
        """The screen as indices into the console's palette, in a new array or in `out`."""
        return _copied(self._console.screen(False).reshape(-1, SCREEN_WIDTH), out)

    def getScreenRGB(self, out: Bytes | None = None) -> Bytes:
        """The screen in colour, in a new array or in `out`."""
        return _copied(self._console.screen_in_colour().reshape(-1, SCREEN_WIDTH, 3), out)

    def getScreenGrayscale(self, out: Bytes | None = None) -> Bytes:
        """The screen in grey levels, in a new array or in `out`."""
        return _copied(self._console.screen(True).reshape(-1, SCREEN_WIDTH), out)

    def getRAMSize(self) -> int:
        """The bytes of RAM."""
        return len(self.getRAM())

    def getRAM(self, out: Bytes | None = None) -> Bytes:
        """The RAM, in a new array or in `out`."""
        return _copied(self._console.ram(), out)

    def setRAM(self, index: int, value: int) -> None:
        """Overwrites one byte of the RAM."""
        index, value = _checks.whole("index", index, 0, 127), _checks.whole("value", value, 0, 255)
        self._console.set_ram(index, value)

    def cloneState(self, include_rng: bool = False) -> bytes:
        """The state with its screen, and perhaps with the generator of sticky actions."""
        return self._console.save(include_rng)

    def restoreState(self, state: bytes) -> None:
        """Goes back to a state of this game."""
        self._console.restore(state)

    def cloneSystemState(self) -> bytes:
        """`cloneState` with the generator of sticky actions."""
        return self.cloneState(include_rng=True)

    restoreSystemState = restoreState

    # A type checker that saw `__getattr__` would accept any misspelt method.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            for remedy, names in MISSING.items():
                if name in names:
                    raise AttributeError(f"paac's ALEInterface has no {name}; {remedy}")
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_console": self.cloneState(include_rng=True)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _console=_native.Interface(*state["_arguments"]))
        self.restoreState(state["_console"])


def _setting(settings: dict[str, Value], key: str) -> Value:
    if key not in settings:
        raise ValueError(f"paac has no such setting as {key!r}; it has {', '.join(settings)}")
    return settings[key]


def _copied(array: Bytes, out: Bytes | None) -> Bytes:
    if out is None:
        return array
    out[...] = array.reshape(out.shape)
    return out
