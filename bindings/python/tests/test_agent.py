"""`paac.load`, and the command that the package installs."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, command, load_example
from own_envs import Answer, Lamp
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import paac

play = load_example("play")
SMALL = "--steps 300 -e 2 -w 1 --frame-limit 200"
RECIPES = [
    "--env Pong --arch nips --lstm --normalize-inputs --normalize-values",
    "--env Pong --algo pqn --arch nips --dueling --minibatches 2",
    "--env Pong --config fast-pqn",
    "--env Pong --arch small --layer-norm",
    "--env Pong --arch impala --channels 16 --hidden 16 --steps 10",
    "--env CartPole-v1 --algo trpo -t 32",
    "--env Pong-ram --algo es",
    "--env Pong --arch nature --layer-norm --steps 10",
    "--env Pong --algo q --arch nature --channels 16,16,16,16 --hidden 64,16 --hl-gauss --steps 10",
    "--env CartPole-v1 --algo ppo --arch mlp --lstm --layer-norm --minibatches 2 -t 32",
]


@pytest.fixture(scope="module", params=RECIPES)
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    small = SMALL.replace("--frame-limit 200", "") if "CartPole" in request.param else SMALL
    for words in [f"train {small} {request.param}", "export -o agent.safetensors"]:
        done = command(words, folder)
        assert done.returncode == 0, done.stderr
    agent, random = paac.load(folder / "runs/paac"), np.random.default_rng(0)
    steps = random.integers(256, size=(3, 2, *agent.observation_shape), dtype=np.uint8)
    return folder, agent, (steps / 255).astype(np.float32) if "CartPole" in request.param else steps


def outputs(agent, steps):
    return [agent(batch, episode_starts=index == 0) for index, batch in enumerate(steps)]


ON_THREADS = """
import os, sys, numpy as np, paac
agent = paac.load("checkpoints/pong.ot")
batch = np.random.default_rng(1).integers(256, size=(80, 4, 84, 84), dtype=np.uint8)[::2]
def helpers():
    names = [open(f"/proc/self/task/{it}/comm").read() for it in os.listdir("/proc/self/task")]
    return [it for it in names if "worker" in it]
alone = np.stack([agent(it)[0] for it in batch])
assert not helpers()
assert (agent(batch)[0] == alone).all()
for acts in [False, True]:
    if not os.fork():
        sys.exit(acts and bool((agent(batch)[0] != alone).any()))
    assert os.wait()[1] == 0
assert helpers() or len(os.sched_getaffinity(0)) == 1
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_large_batch_is_shared_among_threads_with_the_same_bits_and_after_a_fork():
    subprocess.run([sys.executable, "-c", ON_THREADS], cwd=ROOT, check=True, timeout=60)


@pytest.mark.parametrize("dropped_key", ["layers", "operations"])
def test_an_agent_gives_what_numpy_makes_of_either_description_in_its_export(trained, dropped_key):
    folder, agent, steps = trained
    with safe_open(folder / "agent.safetensors", "numpy") as file:
        metadata = file.metadata()
    del metadata[dropped_key]
    save_file(load_file(folder / "agent.safetensors"), folder / "less.safetensors", metadata)
    (network, _), state = play.load(str(folder / "less.safetensors")), play.FIRST_STATE
    for batch, (logits, values) in zip(steps, outputs(agent, steps)):
        expected_logits, expected_value, state = network(batch[1], state)
        np.testing.assert_allclose(
            [*logits[1], values[1]], [*expected_logits, expected_value], atol=1e-4
        )


def assert_pytorch_agrees(agent, steps):
    torch = pytest.importorskip("torch")
    module, state = agent.to_torch(), []
    expected_outputs = outputs(agent, steps)
    for index, (batch, expected) in enumerate(zip(steps, expected_outputs)):
        inputs = torch.from_numpy(agent.inputs(batch, episode_starts=index == 0))
        logits, values, *state = module(inputs, *state)
        for ours, theirs in zip([logits, values], expected):
            # A new policy's logits are so small that a fixed tolerance would pass any of them.
            tolerance = 1e-4 * np.abs(np.nan_to_num(theirs)).max() + 1e-6
            np.testing.assert_allclose(ours.detach(), theirs, atol=tolerance)
    (logits.square().sum() + values.nan_to_num().sum()).backward()
    for name, weights in module.named_parameters():
        assert weights.grad.isfinite().all() and weights.grad.any(), name


def test_the_pytorch_module_gives_the_agents_outputs(trained):
    assert_pytorch_agrees(*trained[1:])


@pytest.mark.parametrize(
    "make", [lambda: Answer("real"), lambda: Answer("factored"), lambda: Lamp([48, 64, 3])]
)
def test_the_pytorch_module_serves_a_users_spaces_too(make, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    agent, space = paac.train(make, steps=64, environments=2, workers=1), make().observation_space
    space.seed(0)
    assert_pytorch_agrees(agent, np.array([[space.sample(), space.sample()] for _ in range(3)]))


def test_the_recipes_have_every_torso(tmp_path):
    refusal = command("train --arch unknown", tmp_path).stderr
    torsos = re.search(r"nature[\w, -]*", refusal)[0].replace(" or ", ", ").split(", ")
    assert set(torsos) == set(re.findall(r"--arch (\w+)", " ".join(RECIPES)))


def test_the_shipped_agent_wins_pong_on_the_vector_environment():
    agent, envs = paac.load(ROOT / "checkpoints/pong.ot", seed=1), paac.AtariVectorEnv("pong", 2)
    observations, score = envs.reset(seed=1)[0], 0
    for _ in range(500):
        observations, rewards, *_ = envs.step(agent.act(observations))
        score += rewards.sum()
    assert score >= 5
    assert agent.act(observations[0], greedy=True) == agent(observations)[0][0].argmax()
    with pytest.raises(TypeError, match="uint8"):
        agent(observations / 255)
    with pytest.raises(ValueError, match=r"\(4, 84, 84\)"):
        agent(observations[:, :3])


def test_a_missing_checkpoint_is_an_error_with_its_name(tmp_path):
    with pytest.raises(ValueError, match="cannot read .*none.ot"):
        paac.load(tmp_path / "none.ot")


def test_the_command_sweeps_and_gives_its_exit_status(tmp_path):
    common = {"steps": 160, "arch": "nips", "frame_limit": 100, "mode": 4}
    (tmp_path / "a.json").write_text(
        json.dumps({"games": "Breakout", "common": common, "episodes": 1})
    )
    assert command("sweep a.json", tmp_path).returncode == 0
    assert paac.load(tmp_path / "runs/a-Breakout-seed1").metadata["gym_make"]["mode"] == 4
    assert [command(it, tmp_path).returncode for it in ["eval", "eval --x", "--help"]] == [1, 2, 0]
