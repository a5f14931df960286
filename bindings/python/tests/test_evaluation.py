"""`paac.evaluate`, and weights that come back from PyTorch."""

import signal

import numpy as np
import pytest
from helpers import ROOT, SMALL, json_of
from own_envs import ANSWERS, Answer
from safetensors.numpy import load_file

import paac

pytestmark = pytest.mark.usefixtures("in_a_new_folder")
PONG = ROOT / "checkpoints/pong.ot"


def untimed(result):
    return result | {"steps_per_s": None}


def test_an_agents_result_is_the_commands(tmp_path):
    ours = paac.evaluate(paac.load(PONG), "ALE/Pong-v5", episodes=3, seed=4, frame_limit=1200)
    words = f"eval -f {PONG} --env ALE/Pong-v5 --episodes 3 --seed 4 --frame-limit 1200"
    assert untimed(ours) == untimed(json_of(words, tmp_path))
    assert any(ours["scores"])


@pytest.mark.parametrize(
    ("env", "protocol", "network"),
    [
        ("CartPole-v1", {}, {"lstm": True, "hidden": 32}),
        ("Breakout-ram", {"protocol": "machado", "frame_limit": 400}, {"hidden": 32}),
        ("Breakout", {"frame_limit": 200}, {"arch": "nips"}),
    ],
)
def test_a_function_plays_the_episodes_that_an_agent_does(env, protocol, network):
    agent = paac.train(env, algo="paac", steps=1, seed=3, **protocol | network)
    expected = paac.evaluate(agent, episodes=5, use_max=True, precision="f32")

    def act(observations, episode_starts):
        return agent.act(observations, episode_starts, greedy=True)

    assert untimed(paac.evaluate(act, env, episodes=5, seed=3, **protocol)) == untimed(expected)


@pytest.mark.parametrize("actions", ANSWERS)
def test_a_function_acts_in_the_environments_own_spaces(actions):
    def scores(flip):
        def act(observations):
            return [ANSWERS[actions][flip * int(it[0, 0])] for it in observations]

        return paac.evaluate(act, Answer, episodes=3, env_kwargs={"actions": actions})["scores"]

    # Each of an episode's four steps costs the distance between the two answers.
    distance = {"discrete": 2, "factored": 3, "real": 4}[actions]
    assert (scores(1), scores(-1)) == ([0] * 3, [-4 * distance] * 3)


def test_an_agent_from_a_lambda_is_evaluated_there_and_its_file_needs_it_named():
    result = paac.evaluate(paac.train(lambda: Answer(), steps=1, **SMALL), episodes=2)
    with pytest.raises(ValueError, match="not known here; add `env`"):
        paac.evaluate(paac.load())
    assert paac.evaluate(paac.load(), lambda: Answer(), episodes=2)["scores"] == result["scores"]


@pytest.mark.parametrize(
    ("policy", "settings", "raised", "saying"),
    [
        (lambda it: [2] * len(it), {}, ValueError, "action 2; .* from 0 to 1"),
        (lambda it: [0.5] * len(it), {}, ValueError, "action 0.5"),
        (lambda it: 0, {}, ValueError, "1 numbers for 30 observations"),
        (lambda it: None, {}, TypeError, "array of actions, not None"),
        (lambda it: {}["its own"], {}, KeyError, "its own"),
        (len, {"gamma": 0.5}, ValueError, "`gamma` is for paac's own training"),
        (len, {"episodes": 0}, ValueError, "episodes must be from 1"),
        ("paac.ot", {}, TypeError, "paac.load"),
    ],
)
def test_a_bad_policy_or_keyword_is_named(policy, settings, raised, saying):
    with pytest.raises(raised, match=saying):
        paac.evaluate(policy, "CartPole-v1", **settings)


def test_a_signal_interrupts_a_long_evaluation():
    agent = paac.train("CartPole-v1", steps=1, **SMALL)
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            signal.setitimer(signal.ITIMER_REAL, 0.5)
            paac.evaluate(agent, episodes=1_000_000, workers=1)
    finally:
        signal.signal(signal.SIGALRM, usual)
    assert raised.type is KeyboardInterrupt and "was stopped" in str(raised.value.__cause__)


@pytest.mark.parametrize(
    "settings",
    [
        {"algo": "paac", "lstm": True, "normalize_values": True, "normalize_inputs": True},
        {"algo": "trpo"},
        {"algo": "q", "dueling": True, "hl_gauss": False, "normalize_values": True},
        {"algo": "q", "dueling": True, "hl_gauss": True},
    ],
    ids=["lstm", "critic", "dueling", "histograms"],
)
def test_weights_that_pytorch_changed_give_its_outputs_in_paac(settings):
    torch = pytest.importorskip("torch")
    agent = paac.train("CartPole-v1", steps=300, t_max=8, **SMALL | settings)
    network, inputs = agent.to_torch(), np.random.default_rng(0).normal(0, 0.05, (6, 4))
    torch.manual_seed(0)
    with torch.no_grad():
        for weights in network.parameters():
            weights += 0.1 * torch.randn_like(weights)
        expected = network(torch.tensor(inputs))[:2]
    agent.with_weights(network.state_dict()).save("tuned.ot")
    tuned = paac.load("tuned.ot")
    for ours, before, theirs in zip(tuned(inputs), agent(inputs), expected):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=1e-4)
        assert np.abs(ours - before).max() > 1e-2
    again = {"algo": settings["algo"], "checkpoint": "again.ot", "steps": 1, "lr": 0, "workers": 1}
    if settings["algo"] != "trpo":
        started = paac.train("CartPole-v1", init_from="tuned.ot", **again)
        np.testing.assert_equal(started.weights()["dense1.bias"], tuned.weights()["dense1.bias"])


def test_an_exports_tensors_come_back_and_others_are_refused():
    agent = paac.train("CartPole-v1", algo="paac", steps=1, normalize_inputs=True, **SMALL)
    agent.save("agent.safetensors")
    weights, bias = load_file("agent.safetensors"), "policy.bias"
    assert agent.with_weights(weights | {bias: [-99, 99]}).act(np.zeros((50, 4))).all()
    for changes, saying in [
        ({bias: [0, np.nan]}, "not finite"),
        ({bias: [0]}, r"shape \(2,\), not \(1,\)"),
        ({"extra": [0]}, "differ: .'extra'"),
        ({"input.mean": weights["input.mean"] + 1}, "input.mean is no weight"),
    ]:
        with pytest.raises(ValueError, match=saying):
            agent.with_weights(weights | changes)
