"""Runs on Gymnasium's environments, as format version 2 stored them: see make_stored.py."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from bandits import Faint
from helpers import command, json_of, succeed

import paac

HERE = Path(__file__).parent
NAMES = ["faint", "histograms", "plain", "table"]


@pytest.fixture
def stored(tmp_path, in_a_new_folder):
    with tarfile.open(HERE / "stored-2.tar.xz") as archive:
        archive.extractall(filter="data")
    shutil.copy(HERE / "bandits.py", tmp_path)
    return json.loads(Path("expected.json").read_text())


def assert_plays_as(expected, agent):
    for ours, theirs in zip(agent(expected["observations"], True), expected["outputs"]):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    actions = agent.act(expected["observations"], True, greedy=True)
    np.testing.assert_allclose(actions, expected["actions"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_agent_plays_as_it_did_and_its_run_resumes(name, stored, tmp_path):
    expected = stored[name]
    assert_plays_as(expected, paac.load(f"{name}.ot"))
    scores = json_of(f"{expected['eval']} --save", tmp_path)["scores"]
    np.testing.assert_allclose(scores, expected["scores"], rtol=1e-4)
    assert json_of(f"report runs/{name}", tmp_path)["score_source"] == "evaluation"

    notes = succeed(
        f"{expected['train']} -n 704" if name != "table" else f"{expected['train']} -n 12", tmp_path
    ).stderr
    assert "resuming" in notes and not {"empty", "optimiser"} & set(notes.split()), notes
    config = json.loads(Path(f"runs/{name}/config.json").read_text())
    assert [change["key"] for change in config["changes"]] == ["steps"]
    assert config["scale_free"] is False and config["env_record"]["identity"]


def test_a_stored_agents_actions_lie_in_its_space(stored):
    actions = paac.load("faint.ot", seed=0).act(np.zeros((100, 1)))
    assert all(action in Faint().action_space for action in actions)


def test_a_stored_config_repeats_its_run_with_the_same_readings(stored, tmp_path):
    for name, key, value in [
        ("table", "observation_type", "picture"),
        ("histograms", "hl_gauss_bins", "symlog"),
    ]:
        succeed(f"train --config runs/{name}/config.json -f {name}-2.ot -n 1", tmp_path)
        assert paac.load(f"{name}-2.ot").metadata["paac_config"][key] == value
    done = command(f"{stored['histograms']['train']} --resume --hl-gauss-bins asinh", tmp_path)
    assert done.returncode == 1 and "--hl-gauss-bins symlog, not asinh" in done.stderr
