"""What the two vector environments share: the native batch, its results, and its states."""

import json
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium.error import ClosedEnvironmentError
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike, NDArray

from paac import _checks, _native
from paac.atari._games import SCREEN_WIDTH

Bytes: TypeAlias = NDArray[np.uint8]
Ints: TypeAlias = NDArray[np.int32]
Flags: TypeAlias = NDArray[np.bool_]
Info: TypeAlias = dict[str, Any]
# One value for all games, or one for each.
Choice: TypeAlias = int | None | Sequence[int | None]

MOST_ENVS = 65_536
MOST_SIDE = 1024
MOST_OBSERVATION_BYTES = 4 << 30
EXTRA_INFO = ("ram", "executed_actions")


class Numbers(NamedTuple):
    """A batch's columns, in the order of `COLUMNS` in batched.rs."""

    env_id: Ints
    reward: Ints
    unclipped_reward: Ints
    terminated: Ints
    truncated: Ints
    game_over: Ints
    lives: Ints
    frame_number: Ints
    episode_frame_number: Ints
    elapsed: Ints


def game_choices(game: str | Sequence[str], mode: Choice, difficulty: Choice) -> list[Info]:
    """A list among the three gives a choice for each of its items."""
    lists = [it if isinstance(it, list | tuple) else [it] for it in (game, mode, difficulty)]
    count = max(map(len, lists))
    if any(len(it) not in (1, count) for it in lists):
        raise ValueError("game, mode and difficulty must be single values or equally long lists")
    if not all(isinstance(name, str) for name in lists[0]):
        raise TypeError(f"game must be a name such as 'breakout', or a list of them, not {game!r}")
    return [
        {
            "name": name,
            "mode": _checks.whole_or_none("mode", its_mode),
            "difficulty": _checks.whole_or_none("difficulty", its_difficulty),
        }
        for name, its_mode, its_difficulty in zip(*(it * (count // len(it)) for it in lists))
    ]


def stack_shape(frames: int, height: int, width: int, is_grey: bool) -> dict[str, int]:
    return {
        "frames": _checks.whole("stack_num", frames, 1, 1024),
        "height": _checks.whole("img_height", height, 1, MOST_SIDE),
        "width": _checks.whole("img_width", width, 1, MOST_SIDE),
        "channels": 1 if is_grey else 3,
    }


class BatchedEnv(VectorEnv[Any, Any, Any]):
    """Many Atari games on a pool of threads."""

    def _open(self, settings: Info, extra_info: Collection[str]) -> None:
        self.num_envs, self.batch_size = len(settings["seeds"]), settings["batch_size"]
        if len(settings["games"]) > self.num_envs:
            raise ValueError(f"{len(settings['games'])} games need as many envs; raise num_envs")
        if self.num_envs * math.prod(settings["shape"].values()) > MOST_OBSERVATION_BYTES:
            raise ValueError("the observations pass 4 GB; lower num_envs, stack_num or their size")
        if isinstance(extra_info, str) or not set(extra_info) <= set(EXTRA_INFO):
            raise ValueError(f"extra_info must be a list of some of {EXTRA_INFO}")
        self._settings, self._extra_info = settings, tuple(extra_info)
        self._batched: _native.Batched | None = _native.Batched(json.dumps(settings))

    @property
    def _envs(self) -> _native.Batched:
        if self._batched is None:
            raise ClosedEnvironmentError("this environment is closed; make a new one")
        return self._batched

    def _observations(self, flat: Bytes) -> Bytes:
        raise NotImplementedError

    def _info(self, numbers: Numbers, ram: Bytes) -> Info:
        raise NotImplementedError

    def _unpack(self, arrays: "_native._Arrays") -> tuple[Bytes, Numbers, Info]:
        flat, columns, ram, executed, finals = arrays
        observations, numbers = self._observations(flat), Numbers(*columns.reshape(10, -1))
        ram = ram.reshape(-1, 128)
        info = self._info(numbers, ram)
        if "ram" in self._extra_info:
            info["ram"] = ram
        if "executed_actions" in self._extra_info:
            info["executed_actions"] = executed.reshape(-1, self._settings["frame_skip"])
        if self._settings["same_step_reset"] and (numbers.terminated | numbers.truncated).any():
            info["final_obs"] = observations.copy()
            for row, final in finals:
                info["final_obs"][row] = self._observations(final)[0]
        return observations, numbers, info

    def _ids(self, env_ids: ArrayLike | None) -> list[int]:
        if env_ids is None:
            return list(range(self.num_envs))
        ids = _checks.indices("env_ids", np.atleast_1d(env_ids))
        return [_checks.whole("an env id", it, 0, self.num_envs - 1) for it in ids]

    def _screens(self, env_ids: ArrayLike | None) -> list[Bytes]:
        return [self._envs.screen(it).reshape(-1, SCREEN_WIDTH, 3) for it in self._ids(env_ids)]

    def get_action_meanings(self) -> list[str]:
        """The name of each action."""
        return self._envs.action_names()

    def clone_state(self, env_ids: ArrayLike | None = None) -> list[bytes]:
        """The state of each of these environments, or of all.

        A state holds the emulator, the frame stack and the random generators, so the same actions
        lead from it to the same results.
        """
        return [self._envs.save_env(it) for it in self._ids(env_ids)]

    def restore_state(
        self, states: Sequence[bytes], env_ids: ArrayLike | None = None
    ) -> tuple[Bytes, Info]:
        """Puts each of these environments, or all, into a state from `clone_state`.

        A state fits any environment with the same game and observations. If one does not fit,
        nothing changes. Returns the observations and infos of the restored environments.
        """
        ids = self._ids(env_ids)
        if len(states) != len(ids) or not ids:
            raise ValueError(f"states must be a list of one state for each of {len(ids)} envs")
        observations, _, info = self._unpack(self._envs.restore_envs(list(zip(ids, states))))
        return observations, info

    def xla(self) -> None:
        """Is not supported."""
        raise NotImplementedError("paac does not support xla(); use jax.experimental.io_callback")

    def close_extras(self, **_: Any) -> None:
        """Ends the threads and frees the emulators."""
        self._batched = None

    def __getstate__(self) -> Info:
        return self.__dict__ | {"_batched": self._envs.save()}

    def __setstate__(self, state: Info) -> None:
        self.__dict__.update(state, _batched=_native.Batched(json.dumps(state["_settings"])))
        self._envs.restore(state["_batched"])
