"""Stable-Baselines3 on the single environment. It needs PyTorch, so `scripts/test` skips it."""

import numpy as np
import pytest
from helpers import held_actions

import paac  # noqa: F401

sb3 = pytest.importorskip("stable_baselines3")


def atari(name):
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    return VecFrameStack(make_atari_env(name, n_envs=2, seed=1), 4)


def test_its_wrappers_give_the_same_as_over_ale_py():
    ours, theirs = atari("paac/BreakoutNoFrameskip-v4"), atari("ale_py:BreakoutNoFrameskip-v4")
    np.testing.assert_array_equal(ours.reset(), theirs.reset())
    for actions in held_actions(4, 2, 200):
        np.testing.assert_equal(ours.step(actions)[:3], theirs.step(actions)[:3])


def test_its_ppo_trains():
    model = sb3.PPO(
        "CnnPolicy", atari("paac/BreakoutNoFrameskip-v4"), n_steps=128, n_epochs=1, seed=1
    )
    before = model.policy.parameters_to_vector()
    model.learn(512)
    assert np.abs(model.policy.parameters_to_vector() - before).max() > 1e-4
    assert len(model.ep_info_buffer) > 0
