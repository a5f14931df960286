"""Fast Atari environments for Gymnasium, and a fast trainer for those and any other.

    import paac

    envs = paac.AtariVectorEnv("breakout", num_envs=32)
    observations, info = envs.reset(seed=1)
    observations, rewards, terminated, truncated, info = envs.step(envs.action_space.sample())

    agent = paac.train("LunarLander-v3", algo="ppo")
    print(paac.evaluate(agent)["score_mean"])

Importing this package registers ids such as `paac/Pong-v5` with Gymnasium.
"""

import sys

from paac import envpool
from paac._native import __version__
from paac.agent import Agent, load
from paac.atari import _games, ale, env, vector_env
from paac.atari.ale import ALEInterface
from paac.atari.env import AtariEnv
from paac.atari.vector_env import AtariVectorEnv
from paac.evaluation import evaluate
from paac.run_log import RunLog
from paac.training import train

__all__ = [
    "ALEInterface",
    "Agent",
    "AtariEnv",
    "AtariVectorEnv",
    "RunLog",
    "__version__",
    "envpool",
    "evaluate",
    "load",
    "train",
]

# Stored pickles name their classes by these modules.
sys.modules.update({"paac.ale": ale, "paac.env": env, "paac.vector_env": vector_env})

_games.find_roms()
_games.register()
