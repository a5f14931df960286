"""Fast Atari environments for Gymnasium, and a fast trainer for those and any other.

    import paac

    envs = paac.AtariVectorEnv("breakout", num_envs=32)
    observations, info = envs.reset(seed=1)
    observations, rewards, terminated, truncated, info = envs.step(envs.action_space.sample())

    agent = paac.train("LunarLander-v3", algo="ppo")

Importing this package registers ids such as `paac/Pong-v5` with Gymnasium.
"""

from paac import _games, envpool
from paac._native import __version__
from paac.agent import Agent, load
from paac.ale import ALEInterface
from paac.env import AtariEnv
from paac.training import train
from paac.vector_env import AtariVectorEnv

__all__ = [
    "ALEInterface",
    "Agent",
    "AtariEnv",
    "AtariVectorEnv",
    "__version__",
    "envpool",
    "load",
    "train",
]

_games.find_roms()
_games.register()
