"""What a notebook needs of `paac.train`, and of the agent that it returns."""

import copy
import csv
import inspect
import io
import json
import os
import pickle
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import pytest
from bandits import Drawing
from helpers import ROOT, SMALL, json_of
from own_envs import Answer

import paac
from paac._keywords import reword

pytestmark = pytest.mark.usefixtures("in_a_new_folder")
# An update has 32 steps, so this run logs ten rows.
RUN = SMALL | {"algo": "paac", "t_max": 4, "steps": 640, "log_step": 2, "lr_schedule": "linear"}


def train(**settings):
    return paac.train("CartPole-v1", **RUN | settings)


def test_the_callback_and_the_history_have_the_rows_of_the_log():
    agent = train(callback=(rows := []).append)
    with open("runs/paac/metrics.csv") as file:
        logged = [{k: float(v or "nan") for k, v in row.items()} for row in csv.DictReader(file)]
    assert [row["steps"] for row in rows] == list(range(64, 641, 64))
    assert type(rows[0]["steps"]) is int and np.isnan(rows[0]["score_mean"])
    np.testing.assert_equal(rows, logged)
    np.testing.assert_equal(agent.history, {key: [it[key] for it in logged] for key in logged[0]})


def fail(row):
    if row["steps"] == 192:
        raise KeyError("pruned")


def terminate(row):
    # As under `timeout`, the signal comes twice.
    for _ in range(2 * (row["steps"] == 192)):
        signal.raise_signal(signal.SIGTERM)


@pytest.mark.parametrize(
    ("callback", "raised"),
    [(lambda row: np.int64(row["steps"]) < 192, None), (fail, KeyError), (terminate, SystemExit)],
)
def test_a_stopped_run_saves_and_the_same_call_ends_as_an_unbroken_one(callback, raised):
    unbroken = train(checkpoint="unbroken.ot")
    if raised:
        with pytest.raises(raised, match="pruned|143"):
            train(callback=callback)
    else:
        train(callback=callback)
    assert paac.load().metadata["trained_steps"] == 192
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    resumed = train()
    np.testing.assert_equal(resumed.weights(), unbroken.weights())
    np.testing.assert_equal(resumed.history["learning_rate"], unbroken.history["learning_rate"])


def test_a_callback_draws_from_the_callers_generators_and_not_from_the_environments():
    def scores(callback):
        paac.train(lambda: Drawing("numpy"), callback=callback, fresh=True, **RUN)
        return Path("runs/paac/games.csv").read_text().splitlines()[-1].split(",")[2]

    def draw(_=None):
        draws.append((np.random.rand(), random.random()))

    np.random.seed(5), random.seed(5)
    draws = []
    assert scores(draw) == scores(None)
    draw()
    numpy, own = np.random.RandomState(5), random.Random(5)
    assert draws == [(numpy.rand(), own.random()) for _ in range(11)]


def test_progress_goes_to_pythons_stream_and_can_be_silenced(capfd):
    with redirect_stderr(io.StringIO()) as stream:
        train()
        train()
    for words in ["training CartPole-v1", "640/640 steps", "a larger `steps` trains it further"]:
        assert words in stream.getvalue()
    train(fresh=True, verbose=0)
    assert capfd.readouterr() == ("", "")
    train(verbose=0, json=True)
    assert json.loads(capfd.readouterr().out)["steps"] == 640


def test_runs_in_two_threads_each_have_their_own_callback_and_verbosity(capfd):
    def run(number):
        def callback(row):
            return row["steps"] < 128 * (number + 1)

        return train(checkpoint=f"run{number}.ot", callback=callback, verbose=number)

    with ThreadPoolExecutor(2) as pool:
        assert [it.history["steps"][-1] for it in pool.map(run, [0, 1])] == [128, 256]
    notes = capfd.readouterr().err
    assert "run1" in notes and "run0" not in notes


def test_the_call_that_a_refusal_advises_starts_that_run():
    train(gamma=0.9)
    with pytest.raises(ValueError, match="resume=True.*fresh=True") as refusal:
        train(gamma=0.5)
    assert "--" not in str(refusal.value)
    config = eval(str(refusal.value).partition("with: ")[2]).metadata["paac_config"]
    assert (config["gamma"], config["steps"], Path("paac-2.ot").exists()) == (0.5, 640, True)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("use --arch mlp, or --lstm", "use arch='mlp', or `lstm`"),
        (
            "give --checkpoint a file (or add --fresh)",
            "give `checkpoint` a file (or add fresh=True)",
        ),
        ("--hidden must be --hidden 64,64.", "`hidden` must be hidden='64,64'."),
        ("use --clip-value-loss false or --lr 1e-3", "use clip_value_loss=False or lr=0.001"),
        ("invalid value 'x' for '--t-max <N>': no", "invalid value 'x' for `t_max`: no"),
        ("build with --features torch in a--seed", None),
        ("run `paac roms install --rom-dir x`", None),
        ("run: paac import a.zip --env ID", None),
        (
            """with: paac train --env 'a b' --seed=-1 --env-kwargs '{"g": 1}'""",
            "with: paac.train(env='a b', seed=-1, env_kwargs={'g': 1})",
        ),
    ],
)
def test_paacs_flags_become_keywords_and_all_else_stays(message, expected):
    assert reword(message, "train") == (expected or message)


def test_fuzzed_messages_are_reworded_without_an_error():
    parts = ["--seed", "--x", "'", '"', "'a'", " ", " ", "=", ": paac train --", "`", "\\", "1"]
    draws = random.Random(0)
    for _ in range(150):
        assert reword("".join(draws.choices(parts, k=8)) + " end", "train").count("end") == 1


def test_an_agent_keeps_its_weights_and_its_history_when_its_run_moves_on():
    early = train(callback=lambda row: row["steps"] < 128)
    assert early.folder == Path("runs/paac").resolve()
    train()
    train(fresh=True, seed=9)
    assert early.folder.name == "paac-old-1" and early.history["steps"].tolist() == [64, 128]
    early.save("early.ot")
    saved = paac.load("early.ot")
    np.testing.assert_equal(saved.weights(), early.weights())
    assert saved.folder is None
    with pytest.raises(FileNotFoundError, match="logs"):
        _ = saved.history
    with pytest.raises(ValueError, match="paac.ot is the checkpoint"):
        early.save("paac.ot")


def test_a_pickled_agent_needs_no_file_and_goes_on_with_the_same_draws():
    agent, observations = paac.train(lambda: Answer(), **RUN), np.zeros((50, 1, 2))
    os.remove("paac.ot")
    copies = [pickle.loads(pickle.dumps(agent)), copy.deepcopy(agent)]
    actions = agent.act(observations)
    for twin in copies:
        np.testing.assert_equal(twin.act(observations), actions)
        assert (twin.metadata, twin.folder) == (agent.metadata, agent.folder)


def test_an_agents_video_is_the_commands(tmp_path):
    video = paac.load(ROOT / "checkpoints/pong.ot").record("ours.gif", frame_limit=60)
    words = f"eval -f {ROOT}/checkpoints/pong.ot --episodes 1 --frame-limit 60 --record theirs.gif"
    json_of(words, tmp_path)
    assert video.read_bytes() == Path("theirs.gif").read_bytes()


def test_the_signatures_in_an_agents_help_are_short():
    methods = inspect.getmembers(paac.Agent, inspect.isfunction)
    assert max(len(str(inspect.signature(it))) for _, it in methods) < 120
