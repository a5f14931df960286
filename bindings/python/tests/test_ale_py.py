"""The vector and the single environment, beside ale-py's."""

import ale_py
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import AtariPreprocessing
from helpers import assert_same, held_actions

import paac

gym.register_envs(ale_py)

SAME_STEP = {"autoreset_mode": "SameStep"}
# Each case must see at least so many terminations and truncations.
VECTOR_CASES = [
    ("breakout", {"noop_max": 0}, (2, 0)),
    ("breakout", {"episodic_life": True, "repeat_action_probability": 0.25} | SAME_STEP, (9, 0)),
    ("ms_pacman", {"life_loss_info": True, "reward_clipping": False}, (1, 0)),
    ("berzerk", {"max_num_frames_per_episode": 96, "repeat_action_probability": 0.5}, (0, 9)),
    ("air_raid", {"max_num_frames_per_episode": 203, "use_fire_reset": False} | SAME_STEP, (0, 9)),
    ("double_dunk", {"max_num_frames_per_episode": 301, "maxpool": False}, (0, 4)),
    (
        "qbert",
        {"grayscale": False, "img_height": 64, "img_width": 96, "episodic_life": True},
        (2, 0),
    ),
    ("seaquest", {"img_height": 210, "img_width": 160, "stack_num": 1, "frameskip": 3}, (0, 0)),
    (
        "skiing",
        {"full_action_space": True, "frameskip": 1, "img_height": 224, "img_width": 224},
        (0, 0),
    ),
]


@pytest.mark.parametrize("game, settings, least_ends", VECTOR_CASES)
def test_the_vector_environment_equals_ale_pys(game, settings, least_ends):
    ours, theirs = (it.AtariVectorEnv(game, 2, **settings) for it in (paac, ale_py))
    for space in ["observation_space", "action_space"]:
        assert getattr(ours, space) == getattr(theirs, space)
    assert_same(ours.reset(seed=5), theirs.reset(seed=5), levels=1)
    ends = np.zeros(2)
    for step, actions in enumerate(held_actions(theirs.single_action_space.n, 2, 300)):
        results = [it.step(actions) for it in (ours, theirs)]
        for *_, terminated, truncated, info in results:
            # In the other rows ale-py leaves whatever its memory held.
            if "final_obs" in info:
                info["final_obs"] = info["final_obs"][terminated | truncated]
        assert_same(*results, f"step {step}", levels=1)
        ends += np.sum(results[0][2:4], axis=1)
    assert all(ends >= least_ends), ends
    partly = {"seed": 9, "options": {"reset_mask": np.array([False, True])}}
    assert_same(ours.reset(**partly), theirs.reset(**partly), levels=1)
    assert_same(ours.reset(), theirs.reset(), levels=1)


SINGLE_CASES = [
    ("Breakout-v5", {}),
    ("Pong-v4", {"obs_type": "grayscale", "mode": 1, "difficulty": 3}),
    ("Tetris-v5", {"obs_type": "ram", "max_num_frames_per_episode": 333}),
    ("Adventure-v5", {"mode": 2, "max_num_frames_per_episode": 400}),
    ("BerzerkNoFrameskip-v0", {"mode": 18, "full_action_space": True}),
]


def both(name, **settings):
    theirs = f"ALE/{name}" if name.endswith("v5") else name
    return gym.make(f"paac/{name}", **settings), gym.make(theirs, **settings)


def assert_play_alike(ours, theirs, steps):
    assert ours.observation_space == theirs.observation_space
    assert_same(ours.reset(seed=3), theirs.reset(seed=3))
    for step, (action,) in enumerate(held_actions(theirs.action_space.n, 1, steps)):
        result = ours.step(action)
        assert_same(result, theirs.step(action), f"step {step}")
        if any(result[2:4]):
            assert_same(ours.reset(), theirs.reset(), f"the reset after step {step}")


@pytest.mark.parametrize("name, settings", SINGLE_CASES)
def test_the_single_environment_equals_ale_pys(name, settings):
    ours, theirs = both(name, render_mode="rgb_array", **settings)
    assert_play_alike(ours, theirs, 250)
    assert_same(ours.render(), theirs.render())
    for method in ["get_action_meanings", "get_keys_to_action"]:
        assert getattr(ours.unwrapped, method)() == getattr(theirs.unwrapped, method)()


@pytest.mark.parametrize("is_grey", [True, False])
def test_gymnasiums_wrapper_gives_the_same_over_either(is_grey):
    wrapper = {"terminal_on_life_loss": True, "grayscale_obs": is_grey}
    assert_play_alike(
        *(AtariPreprocessing(it, **wrapper) for it in both("BreakoutNoFrameskip-v4")), 150
    )


def test_check_env_passes():
    check_env(gym.make("paac/Pong-v5", render_mode="rgb_array").unwrapped)


def test_every_id_of_ale_py_has_its_twin():
    specs = [it for it in gym.registry.values() if it.entry_point == "ale_py.env:AtariEnv"]
    assert len(specs) == 104 + 4 * 62
    for spec in specs:
        assert gym.spec(f"paac/{spec.id.removeprefix('ALE/')}").kwargs == spec.kwargs
    assert isinstance(gym.make_vec("paac/Pong-v5", 2), paac.AtariVectorEnv)


def test_the_third_mode_of_adventure_is_laid_out_by_the_seed():
    envs = paac.AtariVectorEnv("adventure", 4, mode=2, noop_max=0, extra_info=["ram"])
    ram = envs.reset(seed=np.array([1, 2, 3, 1]))[1]["ram"]
    assert len({row.tobytes() for row in ram}) == 3
