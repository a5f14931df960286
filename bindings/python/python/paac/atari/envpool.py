"""EnvPool's interface to its Atari games, which scripts import as `paac.envpool`."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike, NDArray

from paac import _checks, _native
from paac.atari._batch import BatchedEnv, Bytes, Flags, Info, Numbers
from paac.atari._pool_spec import DEFAULTS, GAMES, POOL_ARGUMENTS, EnvSpec

__all__ = [
    "DEFAULTS",
    "EnvPool",
    "EnvSpec",
    "GymnasiumEnvPool",
    "list_all_envs",
    "make",
    "make_gym",
    "make_gymnasium",
    "make_spec",
]

Transition: TypeAlias = tuple[Bytes, NDArray[np.float32], Flags, Flags, Info]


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


def make_spec(task_id: str | Sequence[str], **config: Any) -> EnvSpec:
    """The settings and the spaces that `make` would give a pool, without its emulators."""
    return EnvSpec(task_id, **{key: config[key] for key in config if key not in POOL_ARGUMENTS})


class EnvPool(BatchedEnv, gymnasium.Env[Any, Any]):  # type: ignore[misc]
    """Atari games under EnvPool's rules.

    As there, the spaces are those of one environment, and Gymnasium's single and vector wrappers
    both take a pool.
    """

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
        _checks.only("render_mode", render_mode or "rgb_array", "rgb_array")
        self.spec: Any = EnvSpec(task_id, **config)
        self._open(self.spec._settings, extra_info)
        self.config: Info = self.spec.config._asdict()
        self.render_mode, self._render_env_id = render_mode, render_env_id
        self.all_env_ids = np.arange(self.num_envs, dtype=np.int32)
        self.is_async = self.batch_size < self.num_envs
        self.observation_space = self.single_observation_space = self.spec.observation_space
        self.action_space = self.single_action_space = self.spec.action_space
        self._shape = self.spec.observation_space.shape

    def __setstate__(self, state: Info) -> None:
        super().__setstate__(state)
        # An earlier release's pickle has a spec with only the id and the config.
        if not isinstance(self.spec, EnvSpec):
            self.spec = EnvSpec(self.spec.id, **self.config)
            self.config = self.spec.config._asdict()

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
        if (mask := options.pop("reset_mask", None)) is not None:
            mask = _checks.mask("reset_mask", np.asarray(mask, bool), self.num_envs)
            if env_id is not None or not mask.any():
                raise ValueError("reset_mask must select an environment, and env_id must be None")
            env_id = np.flatnonzero(mask)
        _checks.only("options", options, {})
        self._envs.reset([(it, None) for it in self._ids(env_id)], [])
        observations, info = self.recv(reset=True)
        return observations, info

    def async_reset(self) -> None:
        """Starts to reset every environment. `recv` gives the results."""
        self._envs.reset([(it, None) for it in range(self.num_envs)], [])

    def step(self, action: Any, env_id: ArrayLike | None = None) -> Transition:  # type: ignore[override]
        """`send`, then `recv`."""
        return self._transition(self._envs.step(*self._request(action, env_id)))

    def send(self, action: Any, env_id: ArrayLike | None = None) -> None:
        """Gives an action to each of these environments, or to all, and returns while they run.

        `action` may also be a dict with the keys "action" and "env_id".
        """
        self._envs.send(*self._request(action, env_id))

    def recv(self, reset: bool = False, return_info: bool = True) -> Any:
        """The next batch's observations, rewards, terminations, truncations and infos.

        With `reset` it gives only the first and the last. EnvPool ignores `return_info` too.
        """
        results = self._transition(self._envs.recv())
        return (results[0], results[-1]) if reset else results

    def render(self, env_ids: ArrayLike | None = None, camera_id: int | None = None) -> Any:
        """The screens of these environments, or of `render_env_id`. A game has only one camera."""
        if not self.render_mode:
            raise RuntimeError("give render_mode='rgb_array' to make, to render")
        screens = self._screens(self._render_env_id if env_ids is None else env_ids)
        return np.stack([screen[:210] for screen in screens])

    def seed(self, seed: Any = None) -> None:
        """Does nothing but warn, as in EnvPool."""
        warnings.warn("this seed is ignored; give the seed to make", stacklevel=2)

    def _request(self, action: Any, env_id: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        if isinstance(action, dict):
            action, env_id = action["action"], action.get("env_id") if env_id is None else env_id
        ids = self.all_env_ids if env_id is None else env_id
        return _checks.truncated("action", action), _checks.truncated("env_id", ids)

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


GymnasiumEnvPool = EnvPool
