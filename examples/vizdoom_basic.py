"""Learns ViZDoom's basic scenario from its colour pictures, and prints the mean score.

pip install vizdoom
python vizdoom_basic.py
"""

from typing import Any

import gymnasium as gym
import numpy as np
import vizdoom.gymnasium_wrapper  # noqa: F401 (It registers the ids.)

import paac

EPISODES = 30


def make_env() -> gym.Env[Any, Any]:
    env: Any = gym.make("VizdoomBasic-v1", frame_skip=4)
    screens = env.observation_space["screen"]
    return gym.wrappers.TransformObservation(env, lambda it: it["screen"], screens)


def play(env: gym.Env[Any, Any], agent: paac.Agent | None, seed: int) -> float:
    (picture, _), score, is_first = env.reset(seed=seed), 0.0, True
    while True:
        action = agent.act(picture, is_first) if agent else env.action_space.sample()
        picture, reward, terminated, truncated, _ = env.step(action)
        score, is_first = score + float(reward), False
        if terminated or truncated:
            return score


if __name__ == "__main__":
    agent = paac.train(make_env, algo="ppo", arch="nips", steps="50k", checkpoint="vizdoom.ot")
    with make_env() as env:
        env.action_space.seed(0)
        for name, player in [("random play", None), ("the agent", agent)]:
            mean = np.mean([play(env, player, seed) for seed in range(EPISODES)])
            print(f"{name} averages {mean:.1f} over {EPISODES} episodes")
