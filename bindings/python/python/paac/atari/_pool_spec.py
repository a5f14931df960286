"""EnvPool's settings, and its description of a pool."""

import json
from collections import namedtuple
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from paac import _checks, _native
from paac.atari import _batch
from paac.atari._batch import Info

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
# These belong to a pool and not to its spec.
POOL_ARGUMENTS = ("render_mode", "render_env_id", "extra_info")
_FIELDS = DEFAULTS | FIXED | {"task": "pong"}
Config = namedtuple("Config", _FIELDS, defaults=_FIELDS.values())  # type: ignore[misc]
Players = namedtuple("Players", ["env_id"])
State = namedtuple("State", ["env_id", "players", "obs", "lives", "reward", "terminated", "ram"])


@dataclass
class ArraySpec:
    """One environment's part of an array. A size of -1 is that of its players, which is one."""

    dtype: np.dtype[Any]
    shape: list[int]
    minimum: Any
    maximum: Any


def _array(kind: type, shape: Sequence[int], bounds: Sequence[Any] = ()) -> ArraySpec:
    if not bounds:
        # EnvPool's least float is C++'s `min`, which is the least positive one.
        limits: Any = np.finfo(kind) if kind is np.float32 else np.iinfo(kind)
        bounds = [getattr(limits, "tiny", limits.min), limits.max]
    return ArraySpec(np.dtype(kind), list(shape), *bounds)


class EnvSpec:
    """A pool's settings and spaces: what `make_spec` gives, and a pool's `spec`."""

    gen_config = Config
    reward_threshold = None

    def __init__(self, task_id: str | Sequence[str], **config: Any) -> None:
        for name, value in config.items():
            if name in FIXED:
                _checks.only(name, value, FIXED[name])
            elif name not in DEFAULTS:
                raise TypeError(f"paac does not support {name}; it has {', '.join(DEFAULTS)}")
        self.id = task_id
        self._settings = _settings(task_id, Config(**config))
        games = [game["name"] for game in self._settings["games"]]
        config |= {"task": games[0] if isinstance(task_id, str) else games}
        if np.ndim(config.get("seed", 0)):
            seeds = config["env_seed"] if len(config.get("env_seed", [])) else config["seed"]
            config |= {"env_seed": np.asarray(seeds).tolist(), "seed": 0}
        self.config: Any = Config(**config | {"batch_size": self._settings["batch_size"]})

        frames, height, width, channels = self._settings["shape"].values()
        self.observation_space = Box(0, 255, (frames * channels, height, width), np.uint8)
        self.action_space = Discrete(_native.Batched.count_actions(json.dumps(self._settings)))
        self.gymnasium_observation_space = self.observation_space
        self.gymnasium_action_space = self.action_space

    @property
    def state_array_spec(self) -> dict[str, ArraySpec]:
        """The arrays of a result, under EnvPool's inner names."""
        return {
            "info:env_id": _array(np.int32, []),
            "info:players.env_id": _array(np.int32, [-1]),
            "elapsed_step": _array(np.int32, []),
            "done": _array(np.bool_, [], [False, True]),
            "reward": _array(np.float32, [-1]),
            "discount": _array(np.float32, [-1], [0.0, 1.0]),
            "step_type": _array(np.int32, []),
            "trunc": _array(np.bool_, [], [False, True]),
            "obs": _array(np.uint8, self.observation_space.shape),
            "info:lives": _array(np.int32, [-1]),
            "info:reward": _array(np.float32, [-1]),
            "info:terminated": _array(np.int32, [-1], [0, 1]),
            "info:ram": _array(np.uint8, [128]),
        }

    @property
    def action_array_spec(self) -> dict[str, ArraySpec]:
        """The arrays of a request."""
        return {
            "env_id": _array(np.int32, []),
            "players.env_id": _array(np.int32, [-1]),
            "action": _array(np.int32, [-1], [0, int(self.action_space.n) - 1]),
        }

    def observation_spec(self) -> State:
        """The observation and the infos as dm_env's specs. It needs that package."""
        arrays = self.state_array_spec.items()
        specs = {
            key.removeprefix("info:"): it for key, it in arrays if key.startswith(("obs", "info"))
        }
        players = Players(_dm_spec("env_id", specs.pop("players.env_id")))
        return State(players=players, **{name: _dm_spec(name, it) for name, it in specs.items()})

    def action_spec(self) -> Any:
        """The action as dm_env's spec. It needs that package."""
        return _dm_spec("action", self.action_array_spec["action"])

    def __repr__(self) -> str:
        return f"EnvSpec{repr(self.config).removeprefix('Config')}"


def _dm_spec(name: str, array: ArraySpec) -> Any:
    from dm_env import specs  # type: ignore[import-not-found, import-untyped, unused-ignore]

    shape = [size for size in array.shape if size != -1]
    if not shape and array.minimum == 0:
        return specs.DiscreteArray(array.maximum + 1, array.dtype, name)
    return specs.BoundedArray(shape, array.dtype, array.minimum, array.maximum, name)


def _settings(task_id: str | Sequence[str], it: Any) -> Info:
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
