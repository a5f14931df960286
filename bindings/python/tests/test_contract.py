"""What an environment gives is learned from and scored as its author meant, or refused by name."""

import csv
import re
from pathlib import Path

import bandits
import cv2
import gymnasium as gym
import numpy as np
import pytest
from bandits import Aiming, Bandit, Constant, Gamble, Table
from gymnasium import spaces, wrappers
from helpers import SMALL, command, json_of, succeed

import paac

pytestmark = pytest.mark.usefixtures("in_a_new_folder")
BRIEF = SMALL | {"steps": 1}
QUICK = SMALL | {"t_max": 4, "lr": 0.01, "steps": 3000}


def logged(column, log="games"):
    with open(f"runs/paac/{log}.csv") as file:
        return {float(row[column]) for row in csv.DictReader(file)}


class Altered(gym.Wrapper):
    def __init__(self, env, step=lambda *it: it, reset=lambda *it: it):
        super().__init__(env)
        self.alter_step, self.alter_reset = step, reset

    def step(self, action):
        return self.alter_step(*self.env.step(action))

    def reset(self, **arguments):
        return self.alter_reset(*self.env.reset(**arguments))


class Centring(gym.ObservationWrapper):
    total, count = 0.0, 0

    def observation(self, observation):
        self.total, self.count = self.total + observation, self.count + 1
        return observation - self.total / self.count


class Noisy(gym.ObservationWrapper):
    def __init__(self, env, seed):
        super().__init__(env)
        self.noise = np.random.default_rng(seed)

    def observation(self, observation):
        return observation + np.float32(self.noise.normal(0, 0.01))


@pytest.mark.parametrize("wrapper", [wrappers.NormalizeObservation, Centring])
def test_a_wrapper_that_learns_from_observations_is_refused_with_our_flag(wrapper):
    def make():
        return wrappers.ClipAction(wrapper(wrappers.ClipAction(gym.make("Pendulum-v1"))))

    with pytest.raises(ValueError, match=f"wrapper {wrapper.__name__} learns.*`normalize_inputs`"):
        paac.train(make, **BRIEF)


def frozen(env):
    env.update_running_mean = False
    return env


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: Noisy(env, None),
        lambda env: Noisy(env, 0),
        lambda env: wrappers.FrameStackObservation(env, 3),
        lambda env: frozen(wrappers.NormalizeObservation(env)),
    ],
)
def test_a_wrapper_that_only_draws_or_remembers_its_episode_is_accepted(wrap):
    assert paac.train(lambda: wrap(Bandit(length=3)), **BRIEF).metadata["trained_steps"] == 128


def with_bonus(env):
    return Altered(env, lambda observation, reward, *rest: (observation, reward + 4, *rest))


@pytest.mark.parametrize(
    ("wrap", "score", "learned"),
    [
        (lambda env: wrappers.ClipReward(env, -1, 1), 6, 2),
        (with_bonus, 6, 14),
        (lambda env: wrappers.RecordEpisodeStatistics(with_bonus(env)), 14, 14),
        (lambda env: with_bonus(wrappers.RecordEpisodeStatistics(with_bonus(env))), 14, 22),
        (lambda env: wrappers.MaxAndSkipObservation(with_bonus(env), 2), 6, 14),
    ],
)
def test_a_changed_reward_is_learned_from_and_the_tasks_own_is_the_score(wrap, score, learned):
    paac.train(lambda: wrap(Constant(3.0, length=2)), **BRIEF)
    assert (logged("score"), logged("clipped_score_mean", "metrics")) == ({score}, {learned})


def test_normalised_rewards_leave_the_score_alike_in_training_and_evaluation(tmp_path):
    made = "def made():\n    return gym.wrappers.NormalizeReward(Constant(3.0, length=2))\n"
    Path("m.py").write_text(Path(bandits.__file__).read_text() + made)
    assert "beneath NormalizeReward" in succeed("train --env m:made -n 1", tmp_path).stderr
    assert logged("score") == set(json_of("eval --env m:made", tmp_path)["scores"]) == {6}


def test_a_wrapper_that_makes_one_reward_of_several_gives_the_score():
    paac.train(lambda: wrappers.TransformReward(Constant(np.ones(3)), sum), **BRIEF)
    assert logged("score") == {3}


@pytest.mark.parametrize(("limit", "length"), [(110_000, 110_000), (None, 108_000)])
def test_an_episode_ends_at_its_own_limit_if_it_has_one(limit, length):
    def make():
        return wrappers.TimeLimit(Constant(length=0), limit) if limit else Constant(length=0)

    paac.train(make, hidden=[1], environments=1, t_max=10_000, steps=110_000, workers=1)
    assert logged("length") == {length}


@pytest.mark.parametrize("form", [lambda it: np.array([it]), lambda it: [[it]], np.float16])
def test_one_number_in_any_form_is_a_reward_or_a_flag(form):
    def step(observation, *numbers_and_info):
        return observation, *map(form, numbers_and_info[:3]), {}

    paac.train(lambda: Altered(Constant(3.0, length=2), step), **BRIEF)
    assert logged("clipped_score_mean", "metrics") == {6}


@pytest.mark.parametrize(
    ("changes", "saying"),
    [
        (
            {"step": lambda o, r, *rest: (o, np.ones(2), *rest)},
            r"a reward must be one number.*\(2,\)",
        ),
        ({"step": lambda o, r, *rest: (o, None, *rest)}, "a reward must be one number.*None"),
        ({"step": lambda o, r, *rest: (o, 1e30, *rest)}, "a reward is .* beyond"),
        ({"step": lambda o, r, _, *rest: (o, r, [True] * 2, *rest)}, "terminated must be one"),
        ({"step": lambda o, r, done, _, info: (o, r, done, info)}, "step must return .* 4 values"),
        ({"step": lambda o, *rest: ({"a": o}, *rest)}, "an observation is no array"),
        ({"step": lambda o, *rest: (o * 1e30, *rest)}, "an observation is .* beyond"),
        ({"reset": lambda observation, _: observation}, r"reset must return \(observation, info\)"),
    ],
)
def test_a_broken_contract_is_named_before_anything_is_written(changes, saying):
    with pytest.raises((TypeError, ValueError, FloatingPointError), match=saying):
        paac.train(lambda: Altered(Bandit(), **changes), **BRIEF)
    assert not list(Path().iterdir())


# As minigrid's observations, these have a part that cannot be flattened.
MISSION = {"image": spaces.Box(0, 255, (7, 7, 3), np.uint8), "mission": spaces.Space()}


@pytest.mark.parametrize(
    ("space", "observation", "inputs"),
    [
        (spaces.Discrete(4), 2, 4),
        (spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(3)]), (1, np.int8([0, 1, 0])), 5),
        (spaces.Dict(MISSION), {"image": MISSION["image"].low, "mission": "go"}, 147),
    ],
)
def test_the_remedy_for_other_observations_works_as_it_is_written(space, observation, inputs):
    def make():
        return wrappers.TransformObservation(Bandit(), lambda _: observation, space)

    with pytest.raises(ValueError, match=type(space).__name__) as refusal:
        paac.train(make, **BRIEF)
    remedy = re.search("use (gymnasium.*)", str(refusal.value))[1]
    agent = paac.train(lambda: eval(remedy, {"gymnasium": gym, "env": make()}), **BRIEF)
    assert agent.observation_shape == (inputs,)


@pytest.mark.parametrize(("shape", "white"), [((4, 128), 255), ((200, 16), 1), ((7, 7, 3), 255)])
def test_a_table_keeps_each_number_unless_the_flag_calls_it_a_picture(shape, white, capfd):
    agent, tables = paac.train(lambda: Table(shape, white), **QUICK), np.zeros((2, *shape))
    tables.reshape(2, -1)[[0, 1], [0, 1]] = white
    assert agent.act(tables, greedy=True).tolist() == [0, 1]
    assert "are read as a vector" in capfd.readouterr().err

    as_picture = {"observation_type": "picture", "arch": "nips", "hidden": 64, "fresh": True}
    agent = paac.train(lambda: Table(shape, white), **BRIEF | as_picture)
    assert agent.inputs(tables[0]).shape == (4, 84, 84)
    assert "are read as pictures" in capfd.readouterr().err


def test_the_flag_reads_a_picture_as_a_vector_and_any_levels_as_a_picture():
    agent = paac.train(lambda: Table((40, 40)), observation_type="vector", **BRIEF)
    assert agent.inputs(np.ones((40, 40))).shape == (1600,)

    def signed():
        levels = spaces.Box(-1, 1, (40, 40))
        return wrappers.TransformObservation(Table((40, 40), 1), lambda it: 2 * it - 1, levels)

    settings = {"observation_type": "picture", "arch": "nips", "hidden": 64, "fresh": True}
    agent = paac.train(signed, **BRIEF | settings)
    assert set(agent.inputs(np.full((40, 40), -0.6)).flat) == {51}


@pytest.mark.parametrize(
    ("low", "high", "best"), [(5, "inf", 6), ("-inf", -300, -400), (0, "inf", 2.5)]
)
def test_an_action_with_one_bound_is_learned(low, high, best):
    agent = paac.train(lambda: Aiming([low], [high], best), **QUICK | {"steps": 6000})
    np.testing.assert_allclose(agent.act([[-1], [1]], greedy=True), best, rtol=0.05)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_an_agents_actions_lie_in_a_space_of_any_type(dtype):
    env = Aiming([-0.1], [0.1], 0, dtype)
    actions = paac.train(lambda: Aiming([-0.1], [0.1], 0, dtype), **BRIEF).act(np.ones((200, 1)))
    assert all(action in env.action_space for action in actions)
    assert [actions.min(), actions.max()] == [*env.action_space.low, *env.action_space.high]


@pytest.mark.parametrize("unit", [1e-12, 1e-5, 1e9])
@pytest.mark.parametrize("algo", ["paac", "ppo", "pqn"])
def test_observations_and_rewards_of_any_unit_are_learned_alike(algo, unit):
    def trained(unit):
        def make():
            return wrappers.TransformObservation(Bandit(unit, 5), lambda it: it * unit, None)

        settings = SMALL | {"algo": algo, "t_max": 16, "steps": 512, "fresh": True}
        return paac.train(make, **settings)([[-unit], [unit]])[1] / unit

    np.testing.assert_allclose(trained(unit), trained(1), rtol=0.02)


@pytest.mark.parametrize(
    ("settings", "prize"),
    [
        ({"config": "fast-pqn", "arch": "mlp", "steps": 150_000}, 1),
        ({"config": "fast-pqn", "arch": "mlp"}, 1000),
        ({"algo": "q", "hl_gauss": True, "dueling": False, "environments": 8, "lr": 0.005}, 1e-4),
        ({"algo": "dqn", "polyak": 0.05, "exploration_steps": "1M", "steps": 20_000}, 1000),
    ],
    ids=str,
)
def test_action_values_are_mean_returns(settings, prize):
    agent = paac.train(lambda: Gamble(prize), **{"steps": 60_000, "workers": 1} | settings)
    np.testing.assert_allclose(agent([[-1], [1]])[0] / prize, [[3, 10]] * 2, atol=1)


@pytest.mark.parametrize(
    ("dtype", "white", "layout", "level"),
    [
        ("float64", 1, "hwc", 102),
        ("float32", 255, "alpha", 102),
        ("int64", 255, "chw", 102),
        ("bool", 1, "grey", 255),
        ("uint16", 65535, "hwc", "levels must run from 0 to 255"),
        ("uint8", 255, "none", "render must return a picture"),
    ],
)
def test_a_rendering_of_any_type_is_recorded_or_refused(dtype, white, layout, level, tmp_path):
    Path("bandits.py").write_text(Path(bandits.__file__).read_text())
    paac.train(bandits.Lit, env_kwargs={"dtype": dtype, "white": white, "layout": layout}, **BRIEF)
    done = command("eval --env bandits:Lit --episodes 1 --record a.gif", tmp_path)
    if isinstance(level, str):
        assert done.returncode == 1 and level in done.stderr
    else:
        assert cv2.imread("a.gif")[:, [0, 7]].reshape(6, 6).tolist() == [[0] * 3 + [level] * 3] * 6
