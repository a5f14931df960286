"""Stable-Baselines3 on the single environment. It needs PyTorch, so `scripts/test` skips it."""

import numpy as np
import pytest
from helpers import held_actions

import paac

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


def test_the_vec_env_ends_at_each_life_and_logs_the_whole_games_that_ale_py_plays():
    from ale_py import AtariVectorEnv

    from paac.sb3 import AtariVecEnv

    ours = AtariVecEnv("space_invaders", 1, seed=3)
    theirs = AtariVectorEnv("space_invaders", 1, reward_clipping=False, autoreset_mode="SameStep")
    ours.reset(), theirs.reset(seed=3)
    score, length, lives, ends = 0, 0, 3, []
    for actions in held_actions(6, 1, 1500):
        _, clipped, done, (info,) = ours.step(actions)
        _, reward, (is_over,), _, their_info = theirs.step(actions)
        is_lost, lives = their_info["lives"][0] < lives, their_info["lives"][0]
        score, length = score + reward[0], length + 1
        assert (clipped[0], "episode" in info) == (np.sign(reward[0]), is_over)
        assert ("terminal_observation" in info) == done[0] == (is_over or is_lost)
        ends += [is_over] if done[0] else []
        if is_over:
            assert (info["episode"]["r"], info["episode"]["l"]) == (score, length) and score > 0
            score, length = 0, 0
    assert ends.count(True) > 1 and ends.count(False) > 1


def test_its_ppo_and_its_evaluation_count_the_vec_envs_episodes():
    from stable_baselines3.common.evaluation import evaluate_policy

    from paac.sb3 import AtariVecEnv

    envs = AtariVecEnv("breakout", 2, max_num_frames_per_episode=40)
    model = sb3.PPO("CnnPolicy", envs, n_steps=16, batch_size=32, n_epochs=1, seed=1).learn(32)
    assert [it["l"] for it in model.ep_info_buffer] == [10, 10]
    assert evaluate_policy(model, envs, 2, return_episode_rewards=True) == ([0, 0], [10, 10])
    infos = [envs.step(np.zeros(2, int))[3][0] for _ in range(10)]
    assert [it["TimeLimit.truncated"] for it in infos] == [False] * 9 + [True]


@pytest.mark.usefixtures("seeded_torch")
@pytest.mark.parametrize("algorithm", ["PPO", "DQN"])
def test_an_accelerated_policy_learns_the_same_and_saves_as_a_plain_one(algorithm, tmp_path):
    import torch
    from networks import assert_close, passes

    from paac.sb3 import AtariVecEnv

    own = {"PPO": {"n_steps": 8, "n_epochs": 2}, "DQN": {"learning_starts": 8, "buffer_size": 50}}
    # Adam would make a whole step of a gradient that is only rounding.
    settings = {"policy_kwargs": {"optimizer_class": torch.optim.SGD}, "learning_rate": 0.1}
    kind, moves = getattr(sb3, algorithm), []
    for is_accelerated in [False, True]:
        envs = AtariVecEnv("qbert", 2)
        model = kind("CnnPolicy", envs, batch_size=8, seed=1, **settings | own[algorithm])
        if is_accelerated:
            paac.nn.accelerate(model.policy, "f32")
        before = model.policy.parameters_to_vector()
        moves.append(torch.tensor(model.learn(16).policy.parameters_to_vector() - before))
    assert_close(moves[1:], moves[:1], 1e-3)
    assert passes(model.policy) > 1 and "PyTorch" not in paac.nn.describe(model.policy)
    model.save(tmp_path / "model")
    loaded = kind.load(tmp_path / "model").policy.parameters_to_vector()
    np.testing.assert_array_equal(loaded, model.policy.parameters_to_vector())
