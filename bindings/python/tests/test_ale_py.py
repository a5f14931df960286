"""The vector and the single environment, beside ale-py's."""

import ale_py
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import AtariPreprocessing
from helpers import assert_same, held_actions
from surface import assert_lacks_only_what_is_listed, listed_as_missing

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


def test_every_name_of_ale_py_is_here_or_listed_as_missing():
    ours, theirs = (it.unwrapped for it in both("Pong-v5"))
    assert_lacks_only_what_is_listed(ours, theirs, "`AtariEnv`")
    assert_lacks_only_what_is_listed(ours.ale, theirs.ale, "`env.unwrapped.ale`")
    assert_lacks_only_what_is_listed(ours.clone_state(), theirs.clone_state(), "A state")
    vectors = [it.AtariVectorEnv("pong", 1) for it in (paac, ale_py)]
    assert_lacks_only_what_is_listed(*vectors, "`AtariVectorEnv`")
    for name in listed_as_missing("`env.unwrapped.ale`"):
        with pytest.raises(AttributeError, match=f"has no {name}; "):
            getattr(ours.ale, name)


SETTINGS = {
    "getInt": ["random_seed", "frame_skip", "max_num_frames_per_episode"],
    "getFloat": ["repeat_action_probability"],
    "getBool": list(paac.ale.FIXED_BOOLS),
}
QUERIES = """game_over game_truncated lives getFrameNumber getEpisodeFrameNumber getAvailableModes
    getAvailableDifficulties getScreenDims getRAMSize"""
ARRAYS = "getScreen getScreenRGB getScreenGrayscale getRAM"


def all_that_it_tells(ale):
    told = [getattr(ale, name)() for name in f"{QUERIES} {ARRAYS}".split()]
    for name in ARRAYS.split():
        told.append(np.zeros_like(getattr(ale, name)()))
        getattr(ale, name)(told[-1])
    told += [getattr(ale, name)(key) for name in SETTINGS for key in SETTINGS[name]]
    actions = ale.getMinimalActionSet() + ale.getLegalActionSet()
    return [*told, [(it.name, it.value) for it in actions]]


# AirRaid is of the PAL standard.
@pytest.mark.parametrize("name, limit", [("Seaquest-v5", 108_000), ("AirRaid-v5", None)])
def test_each_method_of_the_emulator_does_what_ale_pys_does(name, limit):
    def story(env):
        ale = env.ale
        ale.setLoggerMode(ale_py.LoggerMode.Error)
        yield env.seed_game(4), env.load_game(), ale.reset_game()
        moves = [ale.getLegalActionSet()[it] for (it,) in held_actions(18, 1, 150)]
        yield [ale.act(it, 1.0) for it in moves], all_that_it_tells(ale)
        ale.setRAM(np.int64(70), np.uint8(9))
        pairs = [(ale.cloneSystemState, ale.restoreSystemState), (ale.cloneState, ale.restoreState)]
        for clone, restore in pairs:
            state = clone()
            for _ in range(2):
                yield [(ale.act(it), ale.getRAM()) for it in moves], all_that_it_tells(ale)
                restore(state)

    settings = {"repeat_action_probability": 0.3, "max_num_frames_per_episode": limit}
    assert_same(*(list(story(it.unwrapped)) for it in both(name, **settings)))


def assert_step_alike(actions):
    ours, theirs = both("Breakout-v5", disable_env_checker=True)
    assert_same(ours.reset(seed=1), theirs.reset(seed=1))
    for action in actions:
        assert_same(ours.step(action), theirs.step(action))
        assert ours.unwrapped.ale.act(action) == theirs.unwrapped.ale.act(action)


def test_an_action_is_whatever_can_index_a_list():
    assert_step_alike([True, np.uint8(2), np.array(3), paac.ale.Action.UP] * 5)


def test_an_action_may_be_a_tensor():
    torch = pytest.importorskip("torch")
    assert_step_alike([torch.tensor(1), torch.tensor([2]), torch.tensor([[3]]).int()] * 5)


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
