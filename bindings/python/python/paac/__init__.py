"""Fast Atari environments for Gymnasium, and a fast trainer for those and any other.

    import paac

    envs = paac.AtariVectorEnv("breakout", num_envs=32)
    observations, info = envs.reset(seed=1)
    observations, rewards, terminated, truncated, info = envs.step(envs.action_space.sample())

    agent = paac.train("LunarLander-v3", algo="ppo")
    print(paac.evaluate(agent)["score_mean"])

Importing this package registers ids such as `paac/Pong-v5` with Gymnasium.
"""

import importlib
import sys
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from paac import nn as nn
else:

    def __getattr__(name: str) -> object:
        # `paac.nn` needs PyTorch, so it is imported at its first use.
        if name != "nn":
            raise AttributeError(f"module 'paac' has no attribute {name!r}")
        return importlib.import_module("paac.nn")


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
