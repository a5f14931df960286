"""Writes states-2.zlib, with the Python package of the release that it should speak for."""

import pickle
import zlib
from pathlib import Path

import gymnasium as gym

import paac


def played():
    """One environment of each kind in mid-episode. The pool has a batch under way."""
    env = gym.make("paac/Breakout-v0").unwrapped
    envs = paac.AtariVectorEnv("breakout", 2, repeat_action_probability=0.25)
    pool = paac.envpool.make_gym("Breakout-v5", num_envs=2, seed=[3, 4])
    env.reset(seed=2), envs.reset(seed=2), pool.reset()
    for _ in range(20):
        env.step(1), envs.step([1, 2]), pool.step([1, 3])
    states = [env.clone_state(include_rng=True), envs.clone_state(), pool.clone_state()]
    pool.send([2, 2])
    return [env, envs, pool], states


if __name__ == "__main__":
    Path(__file__).with_name("states-2.zlib").write_bytes(zlib.compress(pickle.dumps(played())))
