"""The environments that one process steps, in a `SyncVectorEnv`."""

from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from paac import _spaces
from paac._spaces import Description, Refusal

Env: TypeAlias = gymnasium.Env[Any, Any]
# The newest frames, each environment's reward, termination and truncation, and the final frames.
Steps: TypeAlias = tuple[bytes, list[tuple[float, bool, bool]], list[bytes]]

# Frames are `bytes`, in a space of no known kind, which spares Gymnasium the time to stack them.
FRAMES: gymnasium.Space[bytes] = gymnasium.Space()
LARGEST_FLOAT = float(np.finfo(np.float32).max)
LONGEST_SCREEN_SIDE = 4096


class Frames(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Gives frames and no infos. While it is idle, its environment is not stepped."""

    def __init__(self, env: Env, observations: Description) -> None:
        super().__init__(env)
        self.observation_space = FRAMES
        self.observations, self.is_idle = observations, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, _ = self.env.reset(seed=seed)
        self.frame = _spaces.frame(observation, self.observations)
        return self.frame, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.is_idle:
            return self.frame, 0.0, False, False, {}
        observation, given, terminated, truncated, _ = self.env.step(action)
        self.frame, reward = _spaces.frame(observation, self.observations), float(given)
        if not abs(reward) <= LARGEST_FLOAT:
            raise FloatingPointError(f"a reward is NaN or infinite: {reward}")
        return self.frame, reward, terminated, truncated, {}


class Screens(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Keeps what the episode that was last seeded shows: its renderings, or else its pictures."""

    def __init__(self, env: Env, observations: Description) -> None:
        super().__init__(env)
        self.observations, self.is_recording = observations, False
        self.screens: list[bytes] = []
        self.shape: tuple[int, ...] | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed)
        self.is_recording = seed is not None
        if self.is_recording:
            self.screens, self.shape = [], None
            self._keep(observation)
        return observation, info

    def step(self, action: Any) -> Any:
        step = self.env.step(action)
        if self.is_recording:
            self._keep(step[0])
        return step

    def _keep(self, observation: Any) -> None:
        if self.render_mode == "rgb_array":
            picture = np.atleast_3d(np.asarray(self.render(), np.uint8))
        elif self.observations["type"] == "Picture":
            picture = _spaces.picture(observation, self.observations)
        else:
            return
        self.shape = self.shape or picture.shape
        if (
            picture.shape != self.shape
            or not 0 < min(self.shape) <= max(self.shape) <= LONGEST_SCREEN_SIDE
        ):
            raise ValueError(
                f"a rendering has the shape {picture.shape}; all must have the same,"
                f" with up to {LONGEST_SCREEN_SIDE} pixels a side"
            )
        self.screens.append(np.broadcast_to(picture[..., :3], (*self.shape[:2], 3)).tobytes())

    def take(self) -> tuple[list[bytes], int, int]:
        """The screens since the last call, their width, and how many make a second."""
        screens, self.screens = self.screens, []
        rate = min(max(round(self.metadata.get("render_fps") or 30), 1), 1000)
        return screens, self.shape[1] if self.shape else 0, rate


class Group:
    """Its methods take the seeds or actions of all groups, of which `part` is its own."""

    def __init__(self, make: Callable[[], Env], observations: Description, part: range) -> None:
        self.part, self.has_floats = part, observations["type"] == "Vector"
        self.idle: list[int] = []
        self.wrapped = [Frames(make(), observations) for _ in part]
        if len({id(env.unwrapped) for env in self.wrapped}) < len(part):
            raise Refusal(
                "the function gave the same environment twice; make a new one in each call"
            )
        makers: list[Callable[[], Env]] = [iter(self.wrapped).__next__] * len(part)
        self.envs = SyncVectorEnv(makers, copy=False, autoreset_mode=AutoresetMode.SAME_STEP)

    def start(self, seeds: list[int]) -> bytes:
        return self._joined(self.envs.reset(seed=[seeds[at] for at in self.part])[0])

    def advance(self, numbers: bytes, idle: list[int]) -> Steps:
        space = self.envs.single_action_space
        all_actions = np.frombuffer(numbers).reshape(-1, *(space.shape or ()))
        actions = all_actions[self.part.start : self.part.stop].astype(space.dtype)
        if idle != self.idle:
            self.idle = idle
            self.envs.set_attr("is_idle", [at in idle for at in self.part])
        frames, rewards, terminated, truncated, infos = self.envs.step(actions)
        finals = [self._joined([it]) for it in infos.get("final_obs", ()) if it is not None]
        outcomes = list(zip(rewards.tolist(), terminated.tolist(), truncated.tolist()))
        return self._joined(frames), outcomes, finals

    def close(self) -> None:
        self.envs.close()

    def _joined(self, frames: Any) -> bytes:
        joined = b"".join(frames)
        if self.has_floats:
            _spaces.check_finite(np.frombuffer(joined, np.float32), "an observation")
        return joined
