"""Stable-Baselines3's trainers, as its users run them."""

from typing import Any

import ale_py  # noqa: F401  (registers the games)
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.atari_wrappers import WarpFrame
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecFrameStack

from lib.timing import Advance
from measure.peers.work import Work

# DQN's updates are short, so a call of `learn` makes several.
DQN_STEPS_A_CALL = 64


def games(work: Work) -> Any:
    envs = make_atari_env(f"{work.game}NoFrameskip-v4", work.environments, work.seed)
    return VecFrameStack(envs, 4)


def pictures(id: str, work: Work) -> Any:
    """Any environment that shows colour pictures, as four grey 84x84 frames."""
    return VecFrameStack(make_vec_env(id, work.environments, work.seed, wrapper_class=WarpFrame), 4)


def learning(model: Any, steps: int) -> Advance:
    # Without a logger, each call of `learn` would make a folder.
    model.set_logger(Logger(None, []))

    def learn() -> int:
        before = model.num_timesteps
        model.learn(steps, reset_num_timesteps=False)
        return int(model.num_timesteps - before)

    return learn


def a2c(work: Work, envs: Any = None, device: str = "cpu") -> Advance:
    settings = {"n_steps": work.t_max, "ent_coef": 0.01, "vf_coef": 0.25, "device": device}
    return learning(A2C("CnnPolicy", envs or games(work), **settings), work.rollout_steps)


def ppo_model(work: Work, envs: Any, device: str = "cpu") -> Any:
    return PPO(
        "CnnPolicy",
        envs,
        n_steps=work.t_max,
        n_epochs=work.epochs,
        batch_size=work.rollout_steps // work.minibatches,
        learning_rate=2.5e-4,
        clip_range=0.1,
        ent_coef=0.01,
        device=device,
    )


def ppo(work: Work, device: str = "cpu") -> Advance:
    return learning(ppo_model(work, games(work), device), work.rollout_steps)


def dqn(work: Work, device: str = "cpu") -> Advance:
    model = DQN(
        "CnnPolicy",
        games(work),
        buffer_size=20_000,
        learning_starts=DQN_STEPS_A_CALL // 2,
        exploration_initial_eps=0.05,
        device=device,
    )
    return learning(model, DQN_STEPS_A_CALL)
