"""`paac.envpool`, beside EnvPool."""

import envpool
import numpy as np
import pytest
from helpers import assert_same, held_actions

import paac

# Each case must see at least so many terminations and truncations.
CASES = [
    ("Breakout-v5", {"noop_max": 1}, (2, 0)),
    ("Breakout-v5", {"episodic_life": True, "repeat_action_probability": 0.25}, (9, 0)),
    ("MsPacman-v5", {"episodic_life": True, "reward_clip": True, "max_episode_steps": 220}, (1, 2)),
    ("AirRaid-v5", {"max_episode_steps": 40, "use_fire_reset": False, "seed": [7, 3]}, (0, 9)),
    ("Qbert-v5", {"gray_scale": False, "img_height": 64, "img_width": 96, "frame_skip": 7}, (2, 0)),
    ("Freeway-v5", {"mode": 3, "difficulty": 1, "frame_skip": 1, "stack_num": 2}, (0, 0)),
]


def both(task, **settings):
    return [it.make(task, env_type="gymnasium", **settings) for it in (paac.envpool, envpool)]


@pytest.mark.parametrize("task, settings, least_ends", CASES)
def test_a_pool_equals_envpools(task, settings, least_ends):
    ours, theirs = both(task, num_envs=2, render_mode="rgb_array", **settings)
    for name in [
        "observation_space",
        "action_space",
        "single_action_space",
        "num_envs",
        "is_async",
    ]:
        assert getattr(ours, name) == getattr(theirs, name)
    assert_same(ours.reset(), theirs.reset(), levels=1)
    ends = np.zeros(2)
    for step, actions in enumerate(held_actions(theirs.action_space.n, 2, 300)):
        result = ours.step(actions)
        assert_same(result, theirs.step(actions), f"step {step}", levels=1)
        ends += np.sum(result[2:4], axis=1)
    assert all(ends >= least_ends), ends
    assert_same(ours.render(), theirs.render())


def test_some_environments_can_be_stepped_and_reset_without_the_others():
    ours, theirs = both("Pong-v5", num_envs=3)
    calls = [
        lambda it: it.step(np.array([0, 1, 2])),
        lambda it: it.step(np.array([2, 3]), np.array([2, 0])),
        lambda it: it.reset(np.array([1])),
        lambda it: it.step({"action": np.int32([3]), "env_id": np.int32([1])}),
        lambda it: it.reset(options={"reset_mask": [True, False, True]}),
    ]
    for call in calls:
        assert_same(call(ours), call(theirs), levels=1)


def test_each_environment_of_an_asynchronous_pool_plays_as_in_envpool():
    def frames_by_environment(pool):
        seen = [[] for _ in range(4)]
        pool.async_reset()
        while min(map(len, seen)) < 40:
            observations, *_, info = pool.recv()
            for observation, index in zip(observations, info["env_id"]):
                seen[index].append(observation)
            pool.send(info["elapsed_step"] % 4, info["env_id"])
        return np.array([it[:40] for it in seen])

    pools = both("Breakout-v5", num_envs=4, batch_size=2)
    assert_same(*map(frames_by_environment, pools), levels=1)


def test_every_task_is_envpools_and_has_its_defaults():
    assert set(paac.envpool.list_all_envs()) <= set(envpool.list_all_envs())
    ours, theirs = (it.config for it in both("Pong-v5"))
    assert ours == {key: theirs[key] for key in ours}
