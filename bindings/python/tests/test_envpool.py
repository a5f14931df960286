"""`paac.envpool`, beside EnvPool."""

import envpool
import gymnasium as gym
import numpy as np
import pytest
from helpers import assert_same, held_actions
from surface import assert_lacks_only_what_is_listed, listed_as_missing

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
        lambda it: it.reset(options={"reset_mask": None}),
        lambda it: it.reset(np.array([], int)),
        lambda it: it.step(np.array([], int), np.array([], int)),
        lambda it: it.recv(),
        lambda it: (it.async_reset(), it.recv(reset=True)),
        *[lambda it: it.step(np.float32([2.9, 3.0, -0.5]))] * 20,
        *[lambda it: it.step(np.array([True, False]), np.array([2.0, 0.0]))] * 20,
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
    assert theirs.keys() - ours.keys() == listed_as_missing("EnvPool's settings")


def test_every_name_of_envpool_is_here_or_listed_as_missing():
    ours, theirs = both("Pong-v5")
    assert_lacks_only_what_is_listed(paac.envpool, envpool, "`envpool`")
    assert_lacks_only_what_is_listed(ours, theirs, "A pool")
    assert_lacks_only_what_is_listed(ours.spec, theirs.spec, "A pool's spec")


@pytest.mark.parametrize(
    "task, settings",
    [
        ("Breakout-v5", {}),
        ("MsPacman-v5", {"num_envs": 3, "batch_size": 2, "seed": [4, 5, 6], "gray_scale": False}),
        ("Skiing-v5", {"full_action_space": True, "img_height": 64, "render_mode": "rgb_array"}),
    ],
)
def test_a_spec_equals_envpools(task, settings):
    def described(spec):
        arrays = spec.state_array_spec | spec.action_array_spec
        state = spec.observation_spec()
        return [
            {key: it for key, it in spec.config._asdict().items() if key != "base_path"},
            [spec.observation_space, spec.action_space, spec.reward_threshold],
            [spec.gymnasium_observation_space, spec.gymnasium_action_space],
            [(key, it.dtype, it.shape, it.minimum, it.maximum) for key, it in arrays.items()],
            [state._fields, *map(repr, [*state.players, *state._replace(players=None)])],
            repr(spec.action_spec()),
        ]

    expected = described(envpool.make_spec(task, **settings))
    assert described(paac.envpool.make_spec(task, **settings)) == expected
    assert described(paac.envpool.make_gym(task, **settings).spec) == expected


class ResetAtOnce(gym.Wrapper):
    """Resets whichever environments have ended, which are mostly none, as Sample Factory does."""

    def step(self, action):
        observations, rewards, terminated, truncated, info = super().step(action)
        ended = np.flatnonzero(terminated | truncated)
        observations[ended], _ = self.env.reset(ended)
        return observations, rewards, terminated, truncated, info


@pytest.mark.parametrize("wrapper", [ResetAtOnce, gym.wrappers.vector.ClipReward])
def test_gymnasiums_single_and_vector_wrappers_take_a_pool(wrapper):
    bounds = [] if wrapper is ResetAtOnce else [-1, 1]
    pools = both("Alien-v5", num_envs=2, max_episode_steps=25)
    ours, theirs = (wrapper(pool, *bounds) for pool in pools)
    assert_same(ours.reset(), theirs.reset(), levels=1)
    for actions in held_actions(18, 2, 60):
        assert_same(ours.step(actions), theirs.step(actions), levels=1)


def test_what_envpool_would_misread_is_refused():
    pool = paac.envpool.make_gym("Pong-v5", num_envs=2)
    for actions in [[0, np.nan], [np.inf, 0], [0, 1e30], [0, 6.0], [-1.0, 0]]:
        with pytest.raises(ValueError, match="action"):
            pool.step(np.array(actions))
    for ids, mask in [(None, [False, False]), (np.array([0]), [True, False])]:
        for it in [pool, envpool.make_gym("Pong-v5", num_envs=2)]:
            with pytest.raises(ValueError, match="reset_mask"):
                it.reset(ids, options={"reset_mask": mask})
