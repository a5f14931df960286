"""The Atari games as a `VecEnv` of Stable-Baselines3, which only this module imports."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from paac import _checks
from paac.atari._batch import Bytes, Flags, Info, Numbers
from paac.atari.vector_env import LARGEST_SEED, AtariVectorEnv

# The arguments of `AtariVectorEnv` that a `VecEnv` must set itself.
FIXED: Info = {
    "autoreset_mode": "SameStep",
    "batch_size": 0,
    "episodic_life": False,
    "grayscale": True,
    "reward_clipping": False,
}


class _Games(AtariVectorEnv):
    def _info(self, numbers: Numbers, ram: Bytes) -> Info:
        # A lost life sets `terminated` too, so only the frame count tells that a game was reset.
        return super()._info(numbers, ram) | {"is_new_game": numbers.elapsed == 0}


class AtariVecEnv(VecEnv):
    """Takes the place of `VecFrameStack(make_atari_env(...), 4)`, on a pool of threads.

    As under `Monitor`, `info["episode"]` has the unclipped score of each whole game, over all its
    lives. Its length is in steps. Observations have their frames first, for a `CnnPolicy`.

    Args:
        game: A name such as "breakout", or a list of names.
        n_envs: The number of environments.
        seed: The first of consecutive seeds. A model's own seed replaces it.
        terminal_on_life_loss: A lost life sets `done`, and the game goes on.
        clip_reward: Gives only the sign of each reward.
        settings: Other arguments of `paac.AtariVectorEnv`, whose rules the games follow.
    """

    def __init__(
        self,
        game: str | Sequence[str],
        n_envs: int = 1,
        *,
        seed: int | None = None,
        terminal_on_life_loss: bool = True,
        clip_reward: bool = True,
        **settings: Any,
    ) -> None:
        if fixed := settings.keys() & {*FIXED, "life_loss_info"}:
            raise ValueError(
                f"a VecEnv sets {min(fixed)} itself; leave it out, and see terminal_on_life_loss"
                " and clip_reward"
            )
        life_loss_info = _checks.flag("terminal_on_life_loss", terminal_on_life_loss)
        self.clip_reward = _checks.flag("clip_reward", clip_reward)
        self.envs = _Games(game, n_envs, life_loss_info=life_loss_info, **settings | FIXED)
        super().__init__(n_envs, self.envs.single_observation_space, self.envs.single_action_space)
        self._scores, self._lengths = np.zeros(n_envs), np.zeros(n_envs, int)
        self._actions: Any = None
        self._start = time.time()
        if seed is not None:
            self.seed(_checks.whole("seed", seed, 0, LARGEST_SEED))

    def reset(self) -> Bytes:
        seeds: Any = [None if it is None else it & LARGEST_SEED for it in self._seeds]
        observations, _ = self.envs.reset(seed=seeds)
        self._reset_seeds()
        self._scores[:], self._lengths[:] = 0, 0
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Bytes, NDArray[np.float32], Flags, list[Info]]:
        observations, rewards, terminated, truncated, batch = self.envs.step(self._actions)
        self._scores += rewards
        self._lengths += 1
        dones, finals = terminated | truncated, batch.pop("final_obs", None)
        is_new_game = batch.pop("is_new_game")
        batch["TimeLimit.truncated"] = truncated
        columns = [it.tolist() if it.ndim == 1 else it for it in batch.values()]
        infos = [dict(zip(batch, row)) for row in zip(*columns)]
        for env in np.flatnonzero(dones):
            infos[env]["terminal_observation"] = finals[env]
            if is_new_game[env]:
                infos[env]["episode"] = self._finish_episode(env)
        learned = np.sign(rewards) if self.clip_reward else rewards
        return observations, learned.astype(np.float32), dones, infos

    def _finish_episode(self, env: Any) -> Info:
        score, length = self._scores[env].item(), self._lengths[env].item()
        self._scores[env], self._lengths[env] = 0, 0
        return {"r": score, "l": length, "t": round(time.time() - self._start, 6)}

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> list[Any]:
        return list(self.envs.render() or [None] * self.num_envs)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError("the games have no attributes of their own; make a new VecEnv")

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("the games have no methods of their own; call those of .envs")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """`evaluate_policy` reads whole episodes only from what it takes for a `Monitor`."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
