"""Environments of random spaces, types, bounds and units are learned, or refused by name.

PAAC_RANDOM_SPACES=N tries N of them.
"""

import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from helpers import json_of

import paac

CASES = int(os.environ.get("PAAC_RANDOM_SPACES", 36))
LENGTH = 3
# Each takes about a second on these tasks. The last four need a Discrete space.
ALGORITHMS = [
    {"algo": "paac", "t_max": 4, "lr": 0.004},
    {"algo": "ppo", "t_max": 16, "lr": 0.003},
    {"algo": "trpo", "t_max": 16, "target_kl": 0.03},
    {"algo": "q", "target_every": 200, "exploration_steps": 4000},
    {"algo": "pqn", "t_max": 16, "hl_gauss": True, "dueling": True, "lr": 0.003},
    {"algo": "dqn", "target_every": 200, "exploration_steps": 4000},
    {"algo": "pgq", "t_max": 4, "lr": 0.004, "learn_after": 500},
]


def pick(draws, *options):
    return options[draws.integers(len(options))]


def random_observations(draws):
    """A space, its observation for each of two cues, and the words that refuse it, if any."""
    shape = pick(draws, (), (1,), (5,), (2, 3), (4, 40), (2, 1, 2))
    dtype = np.dtype(pick(draws, "f2", "f4", "f4", "f8", "f8", "u1", "i2", "i8", "?"))
    if draws.random() < 0.05:
        return Discrete(2), [0, 1], "from a Discrete"
    if dtype.kind == "f":
        unit = 10.0 ** draws.integers(*((-3, 3) if dtype == "f2" else (-12, 13)))
        offset = unit * pick(draws, 0, 0, 3, -40, 1e9 if dtype == "f8" else 0)
        levels = [offset - unit, offset + unit]
    else:
        levels = {"u": [0, pick(draws, 1, 255)], "i": [-3000, -2990], "b": [0, 1]}[dtype.kind]
    is_coarse = dtype == "f8" and abs(levels[0]) > 1e8 * (levels[1] - levels[0])
    is_open = dtype.kind == "f" and not is_coarse
    low, high = (
        pick(draws, it, side * np.inf) if is_open else it for it, side in zip(levels, (-1, 1))
    )
    cues = np.full((2, *shape), levels[0], dtype)
    cues.reshape(2, -1)[1, draws.integers(cues[0].size)] = levels[1]
    bounds = (np.full(shape, it, dtype) for it in (low, high))
    return Box(*bounds, dtype=dtype), cues, "float32 cannot tell apart" if is_coarse else None


def random_actions(draws):
    """A space, its best action for each cue, each number's unit, and the words that refuse it."""
    kind = pick(draws, *["discrete"] * 4, *["factored"] * 2, *["real"] * 5, "other")
    if kind == "other":
        space = pick(draws, MultiBinary(2), Box(0, 5, (2,), int))
        return space, None, None, f"from a {type(space).__name__}"
    if kind == "discrete":
        count, start = draws.integers(2, 6), pick(draws, 0, -2, 100)
        space = Discrete(count, start=start, dtype=pick(draws, np.int64, np.int32, np.int8))
        return space, start + draws.permutation(count)[:2], 1, None
    if kind == "factored":
        shape, dtype = pick(draws, (1,), (2,), (2, 1)), pick(draws, np.int64, np.int16, np.uint8)
        counts, starts = draws.integers(2, 4, shape), draws.integers(0, 50, shape)
        best = draws.integers(counts)
        return (
            MultiDiscrete(counts, dtype, start=starts),
            starts + [best, (best + 1) % counts],
            1,
            None,
        )
    shape, dtype = pick(draws, (), (1,), (2,), (1, 2)), np.dtype(pick(draws, "f2", "f4", "f8"))
    numbers = np.array([random_number(draws, dtype) for _ in range(int(np.prod(shape)))])
    low, high, middle, unit = (it.reshape(shape) for it in numbers.T)
    space = Box(low.astype(dtype), high.astype(dtype), dtype=dtype)
    shift = unit * draws.uniform(0.4, 0.7, shape) * draws.choice([-1, 1], shape)
    return space, [middle - shift, middle + shift], unit, None


def random_number(draws, dtype):
    """Its bounds, and the middle and the unit of its best values. Only bounds can tell a unit."""
    unit = 10.0 ** draws.integers(*((-2, 3) if dtype == "f2" else (-8, 9))) * draws.uniform(1, 9)
    middle, bound = unit * pick(draws, 0, 1, -7), pick(draws, 0, 5, 400)
    near = max(1, abs(bound) / 10)
    return pick(
        draws,
        *[(middle - unit, middle + unit, middle, unit)] * 3,
        (bound, np.inf, bound + 1.5 * near, near),
        (-np.inf, -bound, -bound - 1.5 * near, near),
        (-np.inf, np.inf, 0.5, 1),
    )


class Cued(gym.Env):
    """Each step shows one of two cues, and costs the action's distance from that cue's best."""

    def __init__(self, case):
        draws = np.random.default_rng([2027, case])
        self.observation_space, self.cues, refusal = random_observations(draws)
        self.action_space, self.best, self.unit, other_refusal = random_actions(draws)
        self.refusal = refusal or other_refusal
        self.cost, self.wage = 10.0 ** draws.integers(-9, 10), pick(draws, 0, 0, 1, -3)
        is_discrete = isinstance(self.action_space, Discrete)
        self.settings = pick(draws, *ALGORITHMS[: None if is_discrete else 3])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        self.cue = self.np_random.integers(2)
        return self.cues[self.cue]

    def distances(self, action, cue):
        assert self.action_space.contains(action), action
        return np.abs((np.asarray(action, float) - self.best[cue]) / self.unit)

    def step(self, action):
        reward, self.steps = (
            self.cost * (self.wage - self.distances(action, self.cue).mean()),
            self.steps + 1,
        )
        return self.observe(), reward, False, self.steps == LENGTH, {}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", range(CASES))
def test_each_is_learned_with_actions_in_its_space_or_refused_by_name(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = Cued(case)
    settings = {"env_kwargs": {"case": case}, "environments": 8, "hidden": [32], "workers": 1}
    settings |= {"steps": 10_000, "gamma": 0.5, **env.settings}
    # An early evaluation draws from a policy that is still wide, and `step` checks each action.
    settings |= {"eval_every": 1000, "eval_episodes": 8}
    if env.refusal:
        with pytest.raises(ValueError, match=env.refusal):
            paac.train(Cued, **settings)
        return
    agent = paac.train(Cued, **settings)
    assert (
        max(env.distances(agent.act(env.cues[cue], greedy=True), cue).max() for cue in (0, 1))
        < 0.25
    )
    for action in agent.act(np.repeat(env.cues, 20, axis=0)):
        assert env.action_space.contains(np.asarray(action))

    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    words = f"eval --env {__name__}:Cued --episodes 8"
    assert json_of(f"{words} --use-max", tmp_path)["score_min"] > LENGTH * env.cost * (
        env.wage - 0.25
    )
