"""The `paac` command on an environment that a module registers."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import command, succeed
from own_envs import ACTIONS, ANSWERS
from safetensors import safe_open

import paac

ENV = "--env own_envs:Answer-v0"
SMALL = "--hidden 16 -e 4 -t 8"


def kwargs(**values):
    return f"--env-kwargs '{json.dumps(values)}'"


@pytest.fixture
def folder(tmp_path):
    source = Path(__file__).with_name("own_envs.py").read_text()
    (tmp_path / "own_envs.py").write_text(source + "open('imported', 'w').close()\n")
    return tmp_path


def test_a_run_is_scored_recorded_plotted_and_exported(folder):
    done = succeed(f"train {ENV} {kwargs(actions='factored')} {SMALL} -n 3k --lr 0.02 -g 0", folder)
    advice = done.stdout.split("To score it: paac ")[1]
    done = succeed(f"{advice} --use-max --episodes 20 --record a.gif --save --json", folder)
    assert json.loads(done.stdout.splitlines()[-1])["scores"] == [0] * 20
    _, animation = cv2.imreadanimation(str(folder / "a.gif"))
    frames = [(it.shape[:2], it[0, 0, 0]) for it in animation.frames]
    assert frames == [((5, 7), grey) for grey in (0, 50, 100, 150, 200)]
    assert list(animation.durations) == [100] * 5

    succeed("plot runs/paac -o curve.svg", folder)
    assert "Answer-v0" in succeed("report runs/paac", folder).stdout
    succeed("export -o a.safetensors", folder)
    with safe_open(folder / "a.safetensors", "numpy") as file:
        weights, metadata = {it: file.get_tensor(it) for it in file.keys()}, file.metadata()
    assert json.loads(metadata["gym_make"]) == {"id": "Answer-v0", "actions": "factored"}
    inputs = (np.float32([1, 0.5]) - weights["input.mean"][0]) * weights["input.scale"][0]
    features = (weights["dense1.weight"] @ inputs + weights["dense1.bias"]).clip(0)
    logits = weights["policy.weight"] @ features + weights["policy.bias"]
    np.testing.assert_allclose(paac.load(folder / "paac.ot")([[1, 0.5]])[0], logits, atol=1e-4)


@pytest.mark.parametrize("actions", ACTIONS)
def test_a_dataset_holds_the_actions_that_the_environment_took(folder, actions):
    minari = pytest.importorskip("minari")
    succeed(f"train {ENV} {kwargs(actions=actions)} {SMALL} -n 1", folder)
    succeed(f"eval {ENV} --episodes 2 --record answer-v0", folder)
    dataset = minari.MinariDataset(folder / "answer-v0/data")
    for episode in (dataset[0], dataset[1]):
        signs, times = episode.observations.T
        assert times.tolist() == [0, 0.25, 0.5, 0.75, 1]
        assert all(action in dataset.action_space for action in episode.actions)
        answers = np.reshape([ANSWERS[actions][sign] for sign in signs[:-1]], (4, -1))
        distances = np.abs(episode.actions.reshape(4, -1) - answers).sum(1)
        np.testing.assert_allclose(episode.rewards, -distances, atol=1e-5)


def test_a_dataset_holds_float64_actions_to_the_bit(folder):
    minari = pytest.importorskip("minari")
    shutil.copy(Path(__file__).with_name("bandits.py"), folder)
    succeed(f"train --env bandits:Faint {SMALL} -n 1", folder)
    succeed("eval --env bandits:Faint --episodes 4 --record faint-v0", folder)
    dataset = minari.MinariDataset(folder / "faint-v0/data")
    assert dataset.total_steps >= 4 and dataset.action_space.dtype == np.float64
    for episode in dataset:
        assert all(action in dataset.action_space for action in episode.actions)
        assert episode.rewards.tolist() == (-np.abs(episode.actions - [6, 0.1, 0]).sum(1)).tolist()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_all_processes_saves_and_leaves_none_behind(folder, number):
    words = shlex.split(f"train {ENV} {kwargs(delay=3e-4)} {SMALL} --log-step 1")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-m", "paac", *words], cwd=folder, **pipes) as run:
        run.stdout.readline()
        os.killpg(run.pid, number)
        _, notes = run.communicate(timeout=60)
    assert run.returncode == 128 + number and b"Traceback" not in notes, notes
    assert paac.load(folder / "paac.ot").metadata["trained_steps"] > 0


def test_a_stored_run_imports_its_module_only_once_the_user_names_it(folder):
    for name, rate in [("paac", 0.01), ("other", 0.02)]:
        succeed(f"train {ENV} {SMALL} -n 64 --lr {rate} -f {name}.ot --label same", folder)
    (folder / "imported").unlink()
    for words in ["info", "export -o a.onnx", "report runs", "plot runs -o a.svg"]:
        succeed(words, folder)
    for words in ["eval", "eval --render", "train -n 128", "train -n 128 --resume"]:
        done = command(words, folder)
        assert done.returncode == 1 and "name it in --env" in done.stderr, done.stderr
    assert not (folder / "imported").exists()

    assert "episodes in progress restart" in succeed(f"train {ENV} -n 128 --resume", folder).stderr
    done = command(f"eval {ENV} {kwargs(actions='discrete')}", folder)
    assert done.returncode == 1 and "trained on the spaces" in done.stderr
    again = succeed("info", folder).stdout.split("paac train ")[1]
    assert "has had its 128 steps" in succeed(f"train {again}", folder).stderr
    succeed("train --config runs/paac/config.json -f copy.ot --experiment-name copy", folder)


@pytest.mark.parametrize("workers", [1, 2][: len(os.sched_getaffinity(0))])
@pytest.mark.parametrize("fault", ["exception", "exit", "crash"])
def test_a_fault_ends_the_run_with_its_traceback_and_a_whole_checkpoint(folder, fault, workers):
    given = kwargs(fault=fault, delay=3e-4 * (workers - 1))
    done = command(f"train {ENV} {given} {SMALL} -w {workers} --save-step 5", folder)
    assert done.returncode != 0 and "diverged" not in done.stderr
    assert 'own_envs.py", line' in done.stderr, done.stderr
    # A crash of the trainer itself may come before its latest save is written.
    assert paac.load(folder / "paac.ot").metadata["trained_steps"] in (160, 320)


def test_a_sweep_takes_modules_and_keyword_arguments(folder):
    settings = {it: {"env_kwargs": {"actions": it}} for it in ["real", "discrete"]}
    sweep = {"games": "own_envs:Answer-v0", "common": {"steps": 1}, "settings": settings}
    (folder / "a.json").write_text(json.dumps(sweep))
    succeed("sweep a.json", folder)
    agents = [paac.load(folder / f"runs/a-{it}-own_envs-Answer-v0-seed1") for it in settings]
    assert [len(agent.action_names) for agent in agents] == [4, 3]
    assert "discrete" in succeed("report runs", folder).stdout
