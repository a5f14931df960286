"""`paac.train` on environments of one's own."""

import os
import runpy
import signal

import gymnasium as gym
import numpy as np
import own_envs
import pytest
from gymnasium import spaces
from helpers import HAS_TWO_CORES, ROOT, SMALL
from own_envs import ACTIONS, ANSWERS, Answer, Endless, Lamp

import paac

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def steps_saved():
    return paac.load().metadata["trained_steps"]


@pytest.mark.parametrize("actions", ACTIONS)
@pytest.mark.parametrize(
    "settings",
    [
        {"algo": "paac", "t_max": 4, "lr": 0.003, "steps": 6000, "gamma": 0},
        {"algo": "ppo", "t_max": 16, "lr": 0.005, "steps": 4000, "gamma": 0},
        {"algo": "trpo", "t_max": 16, "target_kl": 0.05, "steps": 4000, "gamma": 0},
        {"algo": "es", "environments": 32, "sigma": 0.1, "lr": 0.03, "steps": 12_000},
    ],
    ids=lambda settings: settings["algo"],
)
def test_each_policy_method_finds_the_best_actions_in_each_space(settings, actions):
    agent = paac.train(Answer, env_kwargs={"actions": actions}, **SMALL | settings)
    observations = np.float32([[[-1, 0.25]], [[1, 0.25]]])
    best = agent.act(observations, greedy=True)
    np.testing.assert_allclose(best, list(ANSWERS[actions].values()), atol=0.35)
    assert all(agent.act(observations[0]) in ACTIONS[actions] for _ in range(50))


@pytest.mark.parametrize("algo", ["dvd", "es-ppo", "max-ppo", "alt-ppo"])
@pytest.mark.parametrize("actions", ["factored", "real"])
def test_the_other_population_methods_move_their_weights(algo, actions):
    own = {"dvd": {}, "alt-ppo": {"t_max": 4, "es_every": 1}}.get(algo, {"t_max": 4})
    settings = SMALL | own | {"algo": algo, "population": 2, "env_kwargs": {"actions": actions}}
    early, late = (paac.train(Answer, steps=it, **settings).weights() for it in (1, 400))
    assert not np.array_equal(early["policy.weight"], late["policy.weight"])


@pytest.mark.parametrize(("is_truncated", "values"), [(True, [5, 10]), (False, [2.5, 5])])
def test_a_truncation_bootstraps_from_the_last_observation_and_no_reward_is_clipped(
    is_truncated, values
):
    agent = paac.train(
        lambda: Endless(is_truncated), gamma=0.5, t_max=2, lr=0.01, steps=8000, **SMALL
    )
    np.testing.assert_allclose(agent([[0], [1]])[1], values, rtol=0.03)


def test_inputs_are_normalised_over_all_steps_although_each_rollout_starts_an_episode():
    weights = paac.train(Answer, t_max=64, steps=5000, **SMALL).weights()
    # The second number is 0, 1/4, 2/4 and 3/4 in turn.
    moments = [weights["input.mean"][0, 1], 1 / weights["input.scale"][0, 1]]
    np.testing.assert_allclose(moments, [3 / 8, 5**0.5 / 8], atol=0.01)


@pytest.mark.parametrize(
    ("shape", "white"),
    [((120, 160, 3), 255), ((3, 20, 31), 1), ((40, 90), 255), ((90, 33, 1), 255)],
)
def test_pictures_of_any_size_are_learned_with_their_colours(shape, white):
    settings = {"arch": "nips", "hidden": 64, "t_max": 2, "steps": 1000, "workers": 1}
    agent = paac.train(lambda: Lamp(shape, white), **settings)
    assert agent.act(Lamp(shape, white).pictures, True, greedy=True).tolist() == [0, 1]


def test_an_agent_stacks_pictures_oldest_first_until_an_episode_starts():
    agent = paac.train(
        lambda: Lamp((5, 9)), observation_type="picture", arch="nips", steps=1, workers=1
    )
    steps = [(10, False), (20, False), (30, False), (40, True)]
    stacks = [agent.inputs(np.full((5, 9), grey, np.uint8), start) for grey, start in steps]
    assert [it[:, 0, 0].tolist() for it in stacks[2:]] == [[10, 10, 20, 30], [40] * 4]


@pytest.mark.skipif(not HAS_TWO_CORES, reason="a worker needs a second core")
@pytest.mark.parametrize("algo", ["ppo", "es"])
def test_a_slow_environment_steps_in_two_processes_with_the_same_result(algo, tmp_path):
    def make():
        (tmp_path / f"{os.getpid()}.pid").touch()
        return Answer(delay=3e-4)

    settings = SMALL | {"algo": algo, "steps": 100, "fresh": True}
    alone = paac.train(make, **settings).weights()
    assert len(list(tmp_path.glob("*.pid"))) == 1
    np.testing.assert_equal(paac.train(make, **settings | {"workers": 2}).weights(), alone)
    assert len(list(tmp_path.glob("*.pid"))) > 1


@pytest.mark.parametrize("delay", [0, 1e-4][: 1 + HAS_TWO_CORES])
@pytest.mark.parametrize(
    ("fault", "raised", "saying"),
    [
        ("exception", KeyError, "the lost key"),
        ("observation", FloatingPointError, "an observation is NaN"),
        ("reward", FloatingPointError, "a reward is NaN or infinite"),
        ("shape", ValueError, r"the shape \(2,\), and its space has \(1, 2\)"),
    ],
)
def test_a_fault_is_raised_and_leaves_the_last_checkpoint(fault, raised, saying, delay):
    settings = SMALL | {"t_max": 8, "save_step": 5, "workers": 2 if delay else 1}
    with pytest.raises(raised, match=saying):
        paac.train(lambda: Answer(fault=fault, delay=delay), **settings)
    assert steps_saved() == 2 * 5 * 8 * 8


def test_ctrl_c_saves_at_the_end_of_its_update_and_the_same_call_resumes(capfd, foreground):
    settings = SMALL | {"t_max": 8, "steps": 1600}
    with pytest.raises(KeyboardInterrupt):
        paac.train(lambda: Answer(fault="interrupt"), **settings)
    assert (steps_saved(), signal.getsignal(signal.SIGINT)) == (832, signal.default_int_handler)
    assert (
        paac.train(lambda: Answer(fault="interrupt"), **settings).metadata["trained_steps"] == 1600
    )
    assert "the episodes in progress restart" in capfd.readouterr().err


def test_a_resumed_run_keeps_its_replay_memory(capfd):
    settings = SMALL | {"algo": "dqn", "learn_after": 300, "env_kwargs": {"actions": "discrete"}}
    early, late = (paac.train(Answer, steps=it, **settings).weights() for it in (200, 400))
    # Either start alone has too few steps to learn from.
    assert not np.array_equal(early["policy.weight"], late["policy.weight"])
    assert "replay memory" not in capfd.readouterr().err


def test_a_run_can_start_from_the_network_of_a_built_in_task():
    donor = paac.train("CartPole-v1", steps=1, checkpoint="donor.ot").weights()
    tuned = paac.train(lambda: gym.make("CartPole-v1"), init_from="donor.ot", steps=1, lr=0)
    np.testing.assert_equal(tuned.weights()["dense2.weight"], donor["dense2.weight"])


def with_spaces(observations=Answer.observation_space, actions=ACTIONS["real"]):
    def make():
        env = Answer()
        env.observation_space, env.action_space = observations, actions
        return env

    return make


@pytest.mark.parametrize(
    ("env", "settings", "saying"),
    [
        (with_spaces(actions=spaces.MultiBinary(2)), {}, "from a MultiBinary"),
        (with_spaces(actions=spaces.Box(0, 9, (2,), int)), {}, "from a Box of int64"),
        (with_spaces(actions=spaces.Discrete(10**9)), {}, "1 to 8192 choices"),
        (with_spaces(spaces.Dict(a=spaces.Discrete(2))), {}, "from a Dict"),
        (with_spaces(spaces.Box(0, 255, (4, 84, 84), np.uint8)), {}, "stacks frames itself"),
        (with_spaces(spaces.Box(-1, 1, (70_000,))), {}, "1 to 65536 numbers"),
        ("FrozenLake-v1", {}, "from a Discrete"),
        ("Pendulum-v1", {"algo": "dqn"}, "algo='dqn' .* Pendulum-v1 has a Box"),
        (
            "Answer-v0",
            {"algo": "pgq", "env_kwargs": {"actions": "factored"}},
            "has a MultiDiscrete",
        ),
        ("Pendulum-v1", {"frame_skip": 2}, "does not use `frame_skip`"),
        ("Pendulum-v1", {"gama": 0.5}, "`gama`.*`gamma`"),
        ("Pendulum-v1", {"env_kwargs": {"g": print}}, "stores env_kwargs as JSON"),
        ("CartPole-v1", {"env_kwargs": {"g": 1}}, "does not use `env_kwargs`"),
        ("Pendulum-v0", {}, "use `Pendulum-v1`"),
        ("no_such_module:Maze-v0", {}, "no module no_such_module"),
        ("own_envs:Maze-v0", {}, "registers no id 'Maze-v0'"),
        (lambda env=Answer(): env, {}, "the same environment twice"),  # noqa: B008
        (lambda: gym.make_vec("Answer-v0"), {}, "one gymnasium.Env, not a SyncVectorEnv"),
    ],
)
def test_what_cannot_be_trained_is_refused_by_name_and_writes_nothing(env, settings, saying):
    with pytest.raises(ValueError, match=saying):
        paac.train(env, workers=1, **settings)
    assert not os.listdir()


def test_a_built_in_id_is_played_by_paac_unless_the_user_has_registered_it(monkeypatch):
    assert paac.train("CartPole-v1", steps=1).action_names == ["LEFT", "RIGHT"]
    spec = gym.envs.registration.EnvSpec("Tetris-v0", own_envs.Answer)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert paac.train("Tetris-v0", steps=1, fresh=True).observation_shape == (1, 2)


def test_the_manuals_example_learns():
    example = ROOT / "examples/own_environment.py"
    assert example.read_text() in (ROOT / "docs/gymnasium.md").read_text()
    agent = runpy.run_path(example)["agent"]
    np.testing.assert_allclose(agent.act([0.5, -0.5], greedy=True), [-0.2, 0.2], atol=0.03)
