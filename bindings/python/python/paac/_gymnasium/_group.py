"""The environments that one process steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from paac._gymnasium import _contract, _spaces, _wrappers
from paac._gymnasium._contract import Env
from paac._gymnasium._probe import Probe
from paac._gymnasium._process import Generators
from paac._gymnasium._spaces import Description, Refusal

# The reward to learn from, the task's own, and whether the episode was terminated or truncated.
Outcome: TypeAlias = tuple[float, float, bool, bool]
# The newest frames, each environment's outcome, and the final frames of the episodes that ended.
Steps: TypeAlias = tuple[bytes, list[Outcome], list[bytes]]

# An environment with no limit of its own gets this one, so that an evaluation ends.
MOST_EPISODE_STEPS = 108_000
# Seeds are below this. With it added, an environment draws otherwise as it is made than in play.
SEED_LIMIT = 2**31
# Floats from 0 to 1 may overshoot a little.
BRIGHTEST_FRACTION = 1.5


@dataclass
class Recipe:
    """All that it takes to make a group, in any process."""

    make: Callable[[], Env]
    probe: Probe
    seeds: list[int]
    renders: bool


class Screens:
    """Keeps what the episode that was last seeded shows: its renderings, or else its pictures."""

    def __init__(self, env: Env, observations: Description) -> None:
        self.env, self.observations = env, observations
        self.screens: list[bytes] = []
        self.shape: tuple[int, ...] | None = None
        # Floats run from 0 to 1 until one is brighter.
        self.white = 1

    def keep(self, observation: Any) -> None:
        if self.env.render_mode == "rgb_array":
            picture = self._in_bytes(_contract.rendering(self.env))
        elif self.observations["type"] == "Picture":
            picture = _spaces.picture(observation, self.observations)
        else:
            return
        self.shape = self.shape or picture.shape
        if picture.shape != self.shape:
            raise ValueError(
                f"a rendering has the shape {picture.shape}, and the first had {self.shape}"
            )
        self.screens.append(np.broadcast_to(picture, (*self.shape[:2], 3)).tobytes())

    def _in_bytes(self, picture: NDArray[Any]) -> NDArray[Any]:
        if picture.dtype.kind in "iu":
            return picture.astype(np.uint8, copy=False)
        if picture.max() > BRIGHTEST_FRACTION:
            self.white = 255
        return _spaces.levels_in_bytes(picture, 0, self.white)

    def take(self) -> tuple[list[bytes], int, int]:
        """The screens since the last call, their width, and how many make a second."""
        screens, self.screens = self.screens, []
        rate = min(max(round(self.env.metadata.get("render_fps") or 30), 1), 1000)
        return screens, self.shape[1] if self.shape else 0, rate


class Slot:
    """One environment, which starts a new episode in the step that ends one."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self.probe, self.renders = recipe.probe, recipe.renders
        self.observations = self.probe.spaces["observation"]
        with Generators(SEED_LIMIT + seed, ()):
            self.env = recipe.make()
        depth, layers = self.probe.scored_depth, _wrappers.layers(self.env)
        self.counter = None if depth is None else _wrappers.RewardCounter(layers[depth])
        self.limit = self.probe.identity["step_limit"] or MOST_EPISODE_STEPS
        self.screens: Screens | None = None
        self.is_recording = False

    def start(self, seed: int) -> None:
        self.generators = Generators(seed, self.probe.generators)
        self.screens = Screens(self.env, self.observations) if self.renders else None
        with self.generators:
            self._reset(seed)

    def _reset(self, seed: int | None) -> None:
        self.steps, self.is_recording = 0, seed is not None
        self._observe(_contract.reset(self.env, seed))

    def _observe(self, observation: Any) -> None:
        self.frame = _spaces.frame(observation, self.observations)
        if self.screens and self.is_recording:
            self.screens.keep(observation)

    def step(self, action: Any, final_frames: list[bytes]) -> Outcome:
        with self.generators:
            if self.counter:
                self.counter.total = 0.0
            observation, reward, terminated, truncated = _contract.step(self.env, action)
            score = self.counter.total if self.counter else reward
            self._observe(observation)
            self.steps += 1
            truncated = truncated or self.steps == self.limit
            if terminated or truncated:
                final_frames.append(self.frame)
                self._reset(None)
        return reward, score, terminated, truncated


class Group:
    """Its methods take the seeds or actions of all groups, of which `part` is its own."""

    def __init__(self, recipe: Recipe, part: range) -> None:
        self.part, self.spaces = part, recipe.probe.spaces
        self.slots = [Slot(recipe, recipe.seeds[at]) for at in part]
        envs = [slot.env for slot in self.slots]
        if len({id(env.unwrapped) for env in envs}) < len(part):
            raise Refusal(
                "the function gave the same environment twice; make a new one in each call"
            )
        if any(
            (it.observation_space, it.action_space) != recipe.probe.gymnasium_spaces for it in envs
        ):
            raise Refusal("the environment's copies differ in their spaces; give all the same")

    def start(self, seeds: list[int]) -> bytes:
        for slot, at in zip(self.slots, self.part):
            slot.start(seeds[at])
        return self._frames()

    def advance(self, numbers: bytes, idle: list[int]) -> Steps:
        all_actions = np.frombuffer(numbers).reshape(-1, *self.spaces["action"].get("shape", ()))
        actions = all_actions[self.part.start : self.part.stop].astype(self.spaces["action_dtype"])
        # A Box of one number without a shape holds arrays, and not NumPy's scalars.
        is_scalar_box = actions.ndim == 1 and self.spaces["action"]["type"] != "Discrete"
        finals: list[bytes] = []
        outcomes = [
            (0.0, 0.0, False, False) if at in idle else slot.step(action, finals)
            for at, slot, action in zip(
                self.part, self.slots, map(np.array, actions) if is_scalar_box else actions
            )
        ]
        if finals:
            _spaces.check_frames(b"".join(finals), self.spaces["observation"])
        return self._frames(), outcomes, finals

    def close(self) -> None:
        for slot in self.slots:
            slot.env.close()

    def _frames(self) -> bytes:
        frames = b"".join([slot.frame for slot in self.slots])
        _spaces.check_frames(frames, self.spaces["observation"])
        return frames
