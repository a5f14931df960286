"""EnvPool's interface to its Atari games.

A script changes `import envpool` to `from paac import envpool`.
"""

import warnings
from collections.abc import Collection, Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike, NDArray

from paac import _batch, _checks, _native
from paac._batch import BatchedEnv, Bytes, Flags, Info, Numbers

__all__ = ["EnvPool", "list_all_envs", "make", "make_gym", "make_gymnasium"]

Transition: TypeAlias = tuple[Bytes, NDArray[np.float32], Flags, Flags, Info]

DEFAULTS: dict[str, Any] = {
    "num_envs": 1,
    "batch_size": 0,
    "num_threads": 0,
    "seed": 42,
    "env_seed": [],
    "max_episode_steps": 27_000,
    "stack_num": 4,
    "frame_skip": 4,
    "noop_max": 30,
    # Only the dm_env interface would show this.
    "zero_discount_on_life_loss": False,
    "episodic_life": False,
    "reward_clip": False,
    "use_fire_reset": True,
    "img_height": 84,
    "img_width": 84,
    "mode": -1,
    "difficulty": -1,
    "full_action_space": False,
    "repeat_action_probability": 0.0,
    "gray_scale": True,
}
# These settings are accepted only with these values.
FIXED: dict[str, Any] = {
    "max_num_players": 1,
    "thread_affinity_offset": -1,
    "gym_reset_return_info": True,
    "use_inter_area_resize": True,
}
GAMES = {f"{''.join(map(str.capitalize, game.split('_')))}-v5": game for game in _native.GAMES}


def list_all_envs() -> list[str]:
    """Every `task_id`."""
    return list(GAMES)


def make(task_id: str | Sequence[str], env_type: str, **config: Any) -> "EnvPool":
    """Makes a pool of a game such as "Pong-v5", or of a list of games.

    `env_type` is "gymnasium" or "gym", which are the same. `config` has EnvPool's settings, whose
    defaults are in `DEFAULTS`, and `render_mode` and `extra_info` as for `paac.AtariVectorEnv`.
    """
    if env_type not in ("gymnasium", "gym"):
        raise ValueError(f"paac does not support env_type={env_type!r}; use 'gymnasium'")
    return EnvPool(task_id, **config)


def make_gymnasium(task_id: str | Sequence[str], **config: Any) -> "EnvPool":
    """`make` with the Gymnasium interface."""
    return EnvPool(task_id, **config)


make_gym = make_gymnasium


class EnvPool(BatchedEnv):
    """Atari games under EnvPool's rules. As there, the spaces are those of one environment."""

    metadata = {"render_modes": ["rgb_array"], "autoreset_mode": AutoresetMode.NEXT_STEP}
    is_vector_env = True

    def __init__(
        self,
        task_id: str | Sequence[str],
        *,
        render_mode: str | None = None,
        render_env_id: int = 0,
        extra_info: Collection[str] = (),
        **config: Any,
    ) -> None:
        for name, value in config.items():
            if name in FIXED:
                _checks.only(name, value, FIXED[name])
            elif name not in DEFAULTS:
                raise TypeError(f"paac does not support {name}; it has {', '.join(DEFAULTS)}")
        _checks.only("render_mode", render_mode or "rgb_array", "rgb_array")
        self.config = DEFAULTS | FIXED | config
        self._open(_settings(task_id, SimpleNamespace(**self.config)), extra_info)
        self.config["batch_size"] = self.batch_size

        self.render_mode, self._render_env_id = render_mode, render_env_id
        self.spec: Any = SimpleNamespace(id=task_id, config=SimpleNamespace(**self.config))
        self.all_env_ids = np.arange(self.num_envs, dtype=np.int32)
        self.is_async = self.batch_size < self.num_envs
        frames, height, width, channels = self._settings["shape"].values()
        self._shape = (frames * channels, height, width)
        self.single_observation_space = Box(0, 255, self._shape, np.uint8)
        self.single_action_space = Discrete(len(self.get_action_meanings()))
        self.observation_space = self.single_observation_space
        self.action_space = self.single_action_space

    def __len__(self) -> int:
        return self.num_envs

    def reset(
        self,
        env_id: ArrayLike | None = None,
        *,
        seed: Any = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Bytes, Info]:
        """Resets these environments, or those of `options["reset_mask"]`, or all; then `recv`."""
        if seed is not None:
            self.seed(seed)
        options = dict(options or {})
        if "reset_mask" in options and env_id is None:
            mask = np.asarray(options.pop("reset_mask"), bool)
            env_id = np.flatnonzero(_checks.mask("reset_mask", mask, self.num_envs))
        _checks.only("options", options, {})
        self._envs.reset([(it, None) for it in self._ids(env_id)], [])
        observations, _, info = self._unpack(self._envs.recv())
        return observations, info

    def async_reset(self) -> None:
        """Starts to reset every environment. `recv` gives the results."""
        self._envs.reset([(it, None) for it in range(self.num_envs)], [])

    def step(self, action: Any, env_id: ArrayLike | None = None) -> Transition:
        """`send`, then `recv`."""
        return self._transition(self._envs.step(*self._request(action, env_id)))

    def send(self, action: Any, env_id: ArrayLike | None = None) -> None:
        """Gives an action to each of these environments, or to all, and returns while they run.

        `action` may also be a dict with the keys "action" and "env_id".
        """
        self._envs.send(*self._request(action, env_id))

    def recv(self) -> Transition:
        """The next batch's observations, rewards, terminations, truncations and infos."""
        return self._transition(self._envs.recv())

    def render(self, env_ids: ArrayLike | None = None) -> Any:
        """The screens of these environments, or of `render_env_id`, as one array."""
        if not self.render_mode:
            raise RuntimeError("give render_mode='rgb_array' to make, to render")
        screens = self._screens(self._render_env_id if env_ids is None else env_ids)
        return np.stack([screen[:210] for screen in screens])

    def seed(self, _: Any = None) -> None:
        """Does nothing but warn, as in EnvPool."""
        warnings.warn("this seed is ignored; give the seed to make", stacklevel=2)

    def _request(self, action: Any, env_id: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        if isinstance(action, dict):
            action, env_id = action["action"], action.get("env_id") if env_id is None else env_id
        ids = self.all_env_ids if env_id is None else env_id
        return _checks.indices("action", action), _checks.indices("env_id", ids)

    def _transition(self, arrays: "_native._Arrays") -> Transition:
        observations, numbers, info = self._unpack(arrays)
        terminated, truncated = numbers.terminated.astype(bool), numbers.truncated.astype(bool)
        return observations, numbers.reward.astype(np.float32), terminated, truncated, info

    def _observations(self, flat: Bytes) -> Bytes:
        if not self.config["gray_scale"]:
            flat = np.moveaxis(flat.reshape(-1, *self._shape[1:], 3), 3, 1).ravel()
        return flat.reshape(-1, *self._shape)

    def _info(self, numbers: Numbers, ram: Bytes) -> Info:
        return {
            "env_id": numbers.env_id,
            "players": {"env_id": numbers.env_id.copy()},
            "lives": numbers.lives,
            "reward": numbers.unclipped_reward.astype(np.float32),
            "terminated": numbers.game_over,
            "ram": ram,
            "elapsed_step": numbers.elapsed,
        }


def _settings(task_id: str | Sequence[str], it: SimpleNamespace) -> Info:
    whole, flag = _checks.whole, _checks.flag
    tasks = [task_id] if isinstance(task_id, str) else list(task_id)
    for task in tasks:
        if task not in GAMES:
            raise ValueError(f"paac has no task {task!r}; list_all_envs() gives those that it has")
    num_envs = whole("num_envs", it.num_envs, 1, _batch.MOST_ENVS)
    seeds = it.env_seed if len(it.env_seed) else it.seed
    if np.ndim(seeds) == 0:
        seeds = whole("seed", seeds, -(2**31)) + np.arange(num_envs)
    if len(seeds) != num_envs:
        raise ValueError(f"there are {len(seeds)} seeds for {num_envs} environments; give one each")
    mode, difficulty = (None if np.all(np.less(x, 0)) else x for x in (it.mode, it.difficulty))
    is_grey = flag("gray_scale", it.gray_scale)
    sticky = _checks.probability("repeat_action_probability", it.repeat_action_probability)
    return {
        "peer": "envpool",
        "games": _batch.game_choices([GAMES[task] for task in tasks], mode, difficulty),
        "seeds": (_checks.indices("seed", seeds) % 2**32).tolist(),
        "batch_size": whole("batch_size", it.batch_size, 0, num_envs) or num_envs,
        "threads": whole("num_threads", it.num_threads, 0),
        "limit": whole("max_episode_steps", it.max_episode_steps, 1),
        "sticky_probability": sticky,
        "full_action_space": flag("full_action_space", it.full_action_space),
        "same_step_reset": False,
        "shape": _batch.stack_shape(it.stack_num, it.img_height, it.img_width, is_grey),
        "frame_skip": whole("frame_skip", it.frame_skip, 1, _checks.MOST_FRAMESKIP),
        "max_pool": True,
        "noop_max": whole("noop_max", it.noop_max, 1, 10_000),
        "episodic_life": flag("episodic_life", it.episodic_life),
        "life_loss_info": False,
        "clip_rewards": flag("reward_clip", it.reward_clip),
        "fire_reset": flag("use_fire_reset", it.use_fire_reset),
    }
