"""A Gymnasium vector environment with the arguments and the results of ale-py's."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from paac import _checks, _native
from paac.atari import _batch
from paac.atari._batch import BatchedEnv, Bytes, Choice, Flags, Info, Ints, Numbers
from paac.atari._games import FRAME_LIMIT

LARGEST_SEED = 2**32 - 1


class AtariVectorEnv(BatchedEnv):
    """Atari games with the usual preprocessing, stepped on a pool of threads.

    Results depend on the seeds and the actions, never on `num_threads`. Every array that is
    returned is new.

    Args:
        game: A name such as "breakout", or a list of names, which the environments play in turn.
            Games whose action sets differ all get the 18 actions.
        num_envs: The number of environments.
        batch_size: How many of them `recv` gives at a time, in turn. 0 is all.
        num_threads: 0 is one for each core.
        max_num_frames_per_episode: The frames after which an episode is truncated.
        repeat_action_probability: The probability that a frame repeats the last frame's action.
        full_action_space: Offers all 18 actions, and not only those that the game uses.
        autoreset_mode: Next-step or same-step. The latter adds `info["final_obs"]`.
        img_height, img_width, grayscale, stack_num: The shape of an observation.
        frameskip: The frames in a step.
        maxpool: Shows the maximum of a step's last two frames.
        noop_max: An episode starts after fewer than this many idle frames, at random.
        episodic_life: A lost life ends the episode, and the game is reset.
        life_loss_info: A lost life sets `terminated`, but the game goes on.
        reward_clipping: Gives only the sign of each reward.
        use_fire_reset: Presses FIRE at each reset, in games that have it.
        mode, difficulty: ALE's numbers for the game's variation, or a list as for `game`.
        extra_info: "ram" adds the 128 bytes of RAM to the infos. "executed_actions" adds the action
            that each frame of the step really had, and -1 for a frame that did not run.
        render_mode: With "rgb_array", `render` gives every environment's screen.
    """

    continuous, continuous_action_threshold = False, 0.5

    def __init__(
        self,
        game: str | Sequence[str],
        num_envs: int,
        *,
        batch_size: int = 0,
        num_threads: int = 0,
        thread_affinity_offset: int = -1,
        max_num_frames_per_episode: int = FRAME_LIMIT,
        repeat_action_probability: float = 0.0,
        full_action_space: bool = False,
        continuous: bool = False,
        continuous_action_threshold: float = 0.5,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        img_height: int = 84,
        img_width: int = 84,
        grayscale: bool = True,
        stack_num: int = 4,
        frameskip: int = 4,
        maxpool: bool = True,
        noop_max: int = 30,
        episodic_life: bool = False,
        life_loss_info: bool = False,
        reward_clipping: bool = True,
        use_fire_reset: bool = True,
        mode: Choice = None,
        difficulty: Choice = None,
        extra_info: Collection[str] = (),
        render_mode: str | None = None,
    ) -> None:
        whole, flag = _checks.whole, _checks.flag
        _checks.only("thread_affinity_offset", thread_affinity_offset, -1)
        _checks.only("continuous", continuous, False)
        _checks.only("continuous_action_threshold", continuous_action_threshold, 0.5)
        _checks.only("render_mode", render_mode or "rgb_array", "rgb_array")
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        is_same_step = self.autoreset_mode == AutoresetMode.SAME_STEP
        if not is_same_step:
            _checks.only("autoreset_mode", self.autoreset_mode, AutoresetMode.NEXT_STEP)

        num_envs = whole("num_envs", num_envs, 1, _batch.MOST_ENVS)
        shape = _batch.stack_shape(stack_num, img_height, img_width, flag("grayscale", grayscale))
        sticky = _checks.probability("repeat_action_probability", repeat_action_probability)
        settings = {
            "peer": "ale_py",
            "games": _batch.game_choices(game, mode, difficulty),
            "seeds": np.random.SeedSequence().generate_state(num_envs).tolist(),
            "batch_size": whole("batch_size", batch_size, 0, num_envs) or num_envs,
            "threads": whole("num_threads", num_threads, 0),
            "limit": whole("max_num_frames_per_episode", max_num_frames_per_episode, 1),
            "sticky_probability": sticky,
            "full_action_space": flag("full_action_space", full_action_space),
            "same_step_reset": is_same_step,
            "shape": shape,
            "frame_skip": whole("frameskip", frameskip, 1, _checks.MOST_FRAMESKIP),
            "max_pool": flag("maxpool", maxpool),
            "noop_max": whole("noop_max", noop_max, 0, 10_000),
            "episodic_life": flag("episodic_life", episodic_life),
            "life_loss_info": flag("life_loss_info", life_loss_info),
            "clip_rewards": flag("reward_clipping", reward_clipping),
            "fire_reset": flag("use_fire_reset", use_fire_reset),
        }
        self._open(settings, extra_info)

        self.grayscale, self.render_mode = grayscale, render_mode
        self.metadata = {
            "autoreset_mode": self.autoreset_mode,
            "render_modes": ["rgb_array"],
            "render_fps": 60 // frameskip or 1,
        }
        self._shape = tuple(shape.values())[: 3 if grayscale else 4]
        self.single_observation_space = Box(0, 255, self._shape, np.uint8)
        self.single_action_space = Discrete(len(self.get_action_meanings()))
        self.observation_space = batch_space(self.single_observation_space, self.batch_size)
        self.action_space = batch_space(self.single_action_space, self.batch_size)

    def reset(
        self, *, seed: ArrayLike | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Bytes, Info]:
        """Starts new episodes, and returns the first batch's observations and infos.

        Args:
            seed: The first of consecutive seeds, or one for each environment that is reset.
            options: "reset_mask" is a boolean for each environment. Those with False go on as they
                are. It needs `batch_size` to be `num_envs`.
        """
        options = dict(options or {})
        mask = options.pop("reset_mask", np.ones(self.num_envs, bool))
        mask = _checks.mask("reset_mask", mask, self.num_envs)
        _checks.only("options", options, {})
        if self.batch_size < self.num_envs and not mask.all():
            raise ValueError("reset_mask needs batch_size to be num_envs; leave one of them out")
        ids = np.flatnonzero(mask).tolist()
        resets = list(zip(ids, _seeds(seed, len(ids))))
        self._envs.reset(resets, np.flatnonzero(~mask).tolist())
        observations, _, info = self._unpack(self._envs.recv())
        return observations, info

    def step(self, actions: ArrayLike) -> tuple[Bytes, Ints, Flags, Flags, Info]:
        """`send`, then `recv`."""
        return self._transition(self._envs.step(_checks.indices("actions", actions), None))

    def send(self, actions: ArrayLike) -> None:
        """Gives an action to each environment of the last batch, and returns while they run."""
        self._envs.send(_checks.indices("actions", actions), None)

    def recv(self) -> tuple[Bytes, Ints, Flags, Flags, Info]:
        """The next batch's observations, rewards, terminations, truncations and infos."""
        return self._transition(self._envs.recv())

    def render(self) -> tuple[Any, ...] | None:
        """Every environment's screen, in colour and at full size."""
        return tuple(self._screens(None)) if self.render_mode else None

    def _transition(self, arrays: "_native._Arrays") -> tuple[Bytes, Ints, Flags, Flags, Info]:
        observations, numbers, info = self._unpack(arrays)
        terminated, truncated = numbers.terminated.astype(bool), numbers.truncated.astype(bool)
        return observations, numbers.reward, terminated, truncated, info

    def _observations(self, flat: Bytes) -> Bytes:
        return flat.reshape(-1, *self._shape)

    def _info(self, numbers: Numbers, ram: Bytes) -> Info:
        return {
            "env_id": numbers.env_id,
            "lives": numbers.lives,
            "frame_number": numbers.frame_number,
            "episode_frame_number": numbers.episode_frame_number,
        }


def _seeds(seed: Any, count: int) -> list[int | None]:
    """As in ale-py, -1 leaves an environment's generators as they are."""
    if seed is None:
        return [None] * count
    if np.ndim(seed) == 0:
        first = _checks.whole("seed", seed, 0, LARGEST_SEED)
        return [(first + offset) & LARGEST_SEED for offset in range(count)]
    if len(seed) != count:
        raise ValueError(f"seed has {len(seed)} numbers for {count} environments; give one each")
    return [None if it in (None, -1) else _checks.whole("seed", it, 0, LARGEST_SEED) for it in seed]
