"""The emulator under an `AtariEnv`, with ale-py's names for its methods."""

from typing import Any

import numpy as np

from paac import _checks, _native
from paac._batch import Bytes
from paac._games import SCREEN_WIDTH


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
        self._console.reset(seed)

    def act(self, action: Any, *, frames: int = 1) -> int:
        """Holds an action for some frames, or until the episode ends, and returns the reward."""
        code = _checks.whole("action", getattr(action, "value", action), 0, 17)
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

    def getMinimalActionSet(self) -> list[int]:
        """The actions that the game uses."""
        return list(self._minimal)

    def getLegalActionSet(self) -> list[int]:
        """The full action space."""
        return list(self._full)

    def getAvailableModes(self) -> list[int]:
        """The values that `mode` can have. The first is the default."""
        return list(self._modes)

    def getAvailableDifficulties(self) -> list[int]:
        """The values that `difficulty` can have."""
        return list(self._difficulties)

    def getScreenDims(self) -> tuple[int, int]:
        """The screen's height and width."""
        return len(self.getScreenGrayscale()), SCREEN_WIDTH

    def getScreenRGB(self, out: Bytes | None = None) -> Bytes:
        """The screen in colour, in a new array or in `out`."""
        return _copied(self._console.screen(True).reshape(-1, SCREEN_WIDTH, 3), out)

    def getScreenGrayscale(self, out: Bytes | None = None) -> Bytes:
        """The screen in grey levels, in a new array or in `out`."""
        return _copied(self._console.screen(False).reshape(-1, SCREEN_WIDTH), out)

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

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_console": self.cloneState(include_rng=True)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _console=_native.Interface(*state["_arguments"]))
        self.restoreState(state["_console"])


def _copied(array: Bytes, out: Bytes | None) -> Bytes:
    if out is None:
        return array
    out[...] = array.reshape(out.shape)
    return out
