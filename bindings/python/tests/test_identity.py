"""A run, its evaluations and its report rest on one record of the environment."""

import json
import os
import subprocess
import sys
from pathlib import Path

import bandits
import gymnasium as gym
import numpy as np
import pytest
from bandits import Bandit, Constant
from gymnasium import wrappers
from gymnasium.spaces import Box
from helpers import SMALL, command, json_of, succeed

import paac

pytestmark = pytest.mark.usefixtures("in_a_new_folder")
BRIEF = SMALL | {"steps": 1}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "m.py").write_text(Path(bandits.__file__).read_text())
    return tmp_path


def with_attribute(env, **attributes):
    vars(env.unwrapped).update(attributes)
    return env


class Rules:
    def __init__(self, gravity, seed=0):
        self.gravity, self.seed = gravity, seed


def scaled(factor):
    return wrappers.TransformReward(Bandit(), lambda reward: factor * reward)


def report_of(words, folder):
    return json_of(f"report {words}", folder)["settings"]


@pytest.mark.parametrize(
    ("make", "saying"),
    [
        (lambda it: gym.make("Pendulum-v1", g=[10.0, 1.0][it]), "argument g is 10, not 1"),
        (lambda it: with_attribute(gym.make("Pendulum-v1"), m=1.5 + it), "m is 1.5, not 2.5"),
        (lambda it: Bandit(prize=it), "attribute prize is 0, not 1"),
        (lambda it: with_attribute(Bandit(), maze=np.eye(3) * it), "attribute maze"),
        (lambda it: with_attribute(Bandit(), prices={"a": {0: [it]}}), "attribute prices"),
        (lambda it: with_attribute(Bandit(), rules=Rules(it)), "attribute rules"),
        (lambda it: with_attribute(Bandit(), huge=np.broadcast_to(it, 10**11)), "attribute huge"),
        (lambda it: wrappers.TimeLimit(Bandit(), 5 + it), "step limit is 5, not 6"),
        (lambda it: wrappers.ClipReward(Bandit(), 0, 1) if it else Bandit(), r"not \[ClipReward\]"),
        (lambda it: scaled(it + 2), "attribute TransformReward.func"),
        (
            lambda it: with_attribute(Bandit(), observation_space=Box(-2 - it, 2, (1,))),
            "observation space",
        ),
    ],
)
def test_another_environment_is_refused_by_what_differs_and_the_same_one_resumes(make, saying):
    paac.train(lambda: make(0), **BRIEF)
    stored = Path("paac.ot").read_bytes()
    with pytest.raises(ValueError, match=f"another experiment .*{saying}.*fresh=True"):
        paac.train(lambda: make(1), **BRIEF)
    assert Path("paac.ot").read_bytes() == stored
    assert paac.train(lambda: make(0), **BRIEF | {"steps": 200}).metadata["trained_steps"] == 256


def test_what_does_not_change_the_task_does_not_tell_environments_apart():
    def make(seed, **more):
        env = with_attribute(Bandit(prize=np.float32(2)), **more)
        env.reset()
        drawn = {"made_at": os.urandom(8), "my_seed": seed, "handle": object(), "cycle": []}
        drawn["rules"] = Rules(9.8, seed)
        drawn["cycle"].append(drawn["cycle"])
        return wrappers.RecordEpisodeStatistics(with_attribute(env, **drawn))

    paac.train(lambda: make(1), **BRIEF)
    agent = paac.train(lambda: make(2, added_later=True, prize=2), **BRIEF | {"steps": 200})
    assert agent.metadata["trained_steps"] == 256


def test_the_record_is_the_same_in_another_process_and_holds_no_text(folder):
    script = """if True:
        import m, paac
        def make():
            env = m.Bandit()
            env.token, env.colours = "a secret", {"red", "green", "blue"}
            return env
        paac.train(make, steps=1, workers=1)"""
    for hash_seed in "12":
        variables = os.environ | {"PYTHONHASHSEED": hash_seed}
        subprocess.run([sys.executable, "-c", script], env=variables, check=True)
    config = Path("runs/paac/config.json").read_text()
    assert {"token", "colours"} < json.loads(config)["env_record"]["identity"]["attributes"].keys()
    assert "secret" not in config and b"secret" not in Path("paac.ot").read_bytes()


def test_resume_takes_a_run_to_another_environment_and_empties_its_replay(capfd):
    settings = SMALL | {"algo": "dqn", "steps": 64}
    paac.train(lambda: Bandit(1), **settings)
    paac.train(lambda: Bandit(2), **settings | {"steps": 128, "resume": True})
    notes = capfd.readouterr().err
    assert "attribute prize changes from 1 to 2" in notes and "replay memory starts empty" in notes
    with pytest.raises(ValueError, match="prize is 2, not 1"):
        paac.train(lambda: Bandit(1), **settings)


def test_an_edit_to_a_named_environment_is_noticed(folder):
    succeed("train --env m:hard -n 1", folder)
    (folder / "m.py").write_text((folder / "m.py").read_text().replace("(1.0)", "(2.25)"))
    done = command("train --env m:hard -n 1", folder)
    assert done.returncode == 1 and "prize is 1, not 2.25" in done.stderr


def test_a_report_pools_seeds_of_one_environment_only(folder):
    for prize, seed in [(10, 1), (10, 2), (1, 3)]:
        paac.train(lambda it=prize: Constant(it), seed=seed, checkpoint=f"{seed}.ot", **BRIEF)
    games = [setting["games"][0] for setting in report_of("runs", folder)]
    assert sorted((it["score_mean"], len(it["runs"])) for it in games) == [(1, 1), (10, 2)]


def test_an_evaluation_in_another_environment_is_not_the_runs_score(folder):
    succeed("train --env m:hard -n 1", folder)
    succeed("eval --env m:hard --save --episodes 3", folder)
    done = succeed("eval --env m:easy --save --episodes 50", folder)
    assert "trained in another environment" in done.stderr and "mean 100" in done.stdout
    # The same name, with other code behind it.
    (folder / "m.py").write_text((folder / "m.py").read_text().replace("(1.0)", "(7.25)"))
    succeed("eval --env m:hard --save --episodes 60", folder)
    (run,) = report_of("runs", folder)[0]["games"][0]["runs"]
    assert (run["score"], run["episodes"]) == (1, 3)


def test_a_functions_run_is_scored_by_naming_one_that_makes_the_same(folder):
    paac.train(lambda: Constant(100.0), **BRIEF)
    for name, episodes in [("easy", 3), ("hard", 50)]:
        succeed(f"eval --env m:{name} --save --episodes {episodes}", folder)
    (run,) = report_of("runs", folder)[0]["games"][0]["runs"]
    assert (run["score"], run["episodes"]) == (100, 3)


@pytest.mark.parametrize(
    "value", [{0: 5.0}, (1, 2), [{"a": {None: 1}}], 2**64, float("nan"), np.int64(3), {1}, Path()]
)
def test_an_argument_that_storing_would_change_is_refused(value):
    with pytest.raises(ValueError, match=r"would change env_kwargs\['prize'\]"):
        paac.train(Bandit, env_kwargs={"prize": value}, **BRIEF)


def test_each_environment_gets_its_own_copy_of_the_arguments_as_they_were_given():
    given, seen = {"b": [1, 1.0, -0.0, 0.1 + 0.2, 2**64 - 1, None, True], "a": {"0": "é"}}, []

    def make(**arguments):
        seen.append(repr(arguments))
        arguments["b"].clear()
        return Bandit()

    paac.train(make, env_kwargs=given, **BRIEF)
    assert set(seen) == {repr(given)} and len(seen) > 8
    with pytest.raises(ValueError, match="does not fit 64 bits"):
        paac.train(Bandit, env_kwargs=f'{{"prize": {2**64 + 1}}}', fresh=True, **BRIEF)


def test_the_packages_own_ids_are_the_built_in_games():
    agent = paac.train("paac/PongNoFrameskip-v4", steps=1, arch="nips", environments=1, workers=1)
    assert agent.metadata["preprocessing"]["frame_skip"] == [4, 4]
    assert agent.metadata["paac_config"]["env"] == "PongNoFrameskip-v4"
