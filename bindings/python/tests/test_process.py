"""Nothing that an environment does to the process misplaces, hangs or unseeds a run."""

import json
import os
import random
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import bandits
import numpy as np
import pytest
from bandits import Bandit, Drawing, Threaded, Wandering
from helpers import HAS_TWO_CORES, SMALL, json_of, succeed

import paac
from paac._gymnasium import _environments

pytestmark = pytest.mark.usefixtures("in_a_new_folder")
needs_two_cores = pytest.mark.skipif(not HAS_TWO_CORES, reason="a worker needs a second core")
PATIENCE = 60


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bandits.py").write_text(Path(bandits.__file__).read_text())
    return tmp_path


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def running(*words):
    """Python with these arguments, in a group of processes of its own and with Ctrl-C heeded."""
    with subprocess.Popen(
        [sys.executable, *words],
        stdout=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def paac_command(words, **kwargs):
    return running("-m", "paac", *shlex.split(words), f"--env-kwargs={json.dumps(kwargs)}")


def is_alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"


@pytest.mark.parametrize(
    ("source", "first"), [("numpy", 0), ("numpy", 60), ("random", 0), ("random", 60), ("torch", 0)]
)
def test_draws_from_a_global_generator_follow_the_seed_and_not_the_workers(source, first):
    if source == "torch":
        pytest.importorskip("torch")

    def scores(**settings):
        settings = {"environments": 4, "steps": 300, "fresh": True} | settings
        paac.train(lambda: Drawing(source, first), **SMALL | settings)
        return np.genfromtxt("runs/paac/games.csv", delimiter=",", names=True)["score"].tolist()

    alone = scores()
    assert len(set(alone)) == len(alone) > 3
    assert scores() == scores(workers=2) == scores(eval_step=1, eval_episodes=1) == alone
    assert not set(scores(seed=2)) & set(alone)


def test_the_callers_generators_go_on_as_if_there_had_been_no_run():
    def draws(between):
        np.random.seed(5), random.seed(5), np.random.randn()
        between()
        return np.random.randn(), np.random.rand(), random.random()

    assert draws(lambda: paac.train(lambda: Drawing("random"), steps=1, **SMALL)) == draws(list)


@pytest.mark.parametrize("workers", [1, 2])
def test_files_go_to_the_folder_of_the_call_and_the_environment_keeps_its_own(workers, folder):
    (elsewhere := folder / "elsewhere").mkdir()
    (elsewhere / "prize").write_text("7")
    settings = {"workers": workers, "steps": 1000, "save_step": 1, "keep_step": 2, "t_max": 8}
    paac.train(Wandering, env_kwargs={"folder": str(elsewhere)}, **SMALL | settings)
    assert (Path.cwd(), paac.load().metadata["trained_steps"]) == (folder, 1024)
    assert json_of("eval --env bandits:Wandering --save --record a-v0", folder)["score_mean"] == 7
    assert Path("a-v0").exists() and Path("runs/paac/evaluation.json").exists()
    assert os.listdir(elsewhere) == ["prize"]


def test_a_module_that_moves_as_it_is_imported_misplaces_nothing(folder):
    Path("moving.py").write_text("import os\nfrom bandits import Bandit\nos.chdir('/')\n")
    succeed("train --env moving:Bandit -n 1 -f moved.ot", folder)
    assert Path("moved.ot").exists() and Path("runs/moved/config.json").exists()


@pytest.mark.parametrize(("how", "workers"), [("sleep", 1), ("native", 1), ("sleep", 2)])
def test_a_run_whose_environment_blocks_saves_and_ends_on_sigterm(how, workers, folder):
    words = f"train --env bandits:Blocking -e 2 -t 4 --hidden 8 -w {workers}"
    with paac_command(words, how=how, delay=1e-3) as run:
        wait_until(lambda: list(folder.glob("blocked-*")))
        run.terminate()
        assert run.wait(PATIENCE) == 128 + signal.SIGTERM
        wait_until(lambda: not any(is_alive(it.name[8:]) for it in folder.glob("blocked-*")))
    steps = paac.load().metadata["trained_steps"]
    assert 0 < steps <= 200
    notes = succeed(f"train --env bandits:Blocking --resume -n {steps + 8}", folder).stderr
    assert f"at step {steps}," in notes


@pytest.mark.parametrize(
    ("signals", "status"),
    [([signal.SIGINT] * 2, -signal.SIGINT), ([signal.SIGTERM], 128 + signal.SIGTERM)],
)
def test_sigterm_or_a_second_ctrl_c_ends_a_blocked_call_which_still_saves(signals, status, folder):
    script = "import bandits, paac; paac.train(bandits.Blocking, environments=2, workers=1)"
    with running("-c", script) as run:
        wait_until(lambda: list(folder.glob("blocked-*")))
        for number in signals:
            run.send_signal(number)
            time.sleep(0.5)
        assert run.wait(PATIENCE) == status
    assert paac.load().metadata["trained_steps"] > 0


@pytest.mark.parametrize(
    ("words", "how", "number"),
    [
        ("train -e 1", "native", signal.SIGTERM),
        ("train -e 1", "python", signal.SIGINT),
        ("eval --episodes 1", "native", signal.SIGINT),
        ("eval --episodes 1", "python", signal.SIGTERM),
    ],
)
def test_an_environment_cannot_take_the_signals(words, how, number, folder):
    is_training = words.startswith("train")
    if not is_training:
        paac.train(Bandit, steps=1, **SMALL)
    with paac_command(f"{words} --env bandits:Deaf -w 1", how=how) as run:
        wait_until(Path("playing").exists)
        run.send_signal(number)
        assert run.wait(PATIENCE) == (128 + number if is_training else -number)
    assert paac.load().metadata["trained_steps"] > 0


@pytest.mark.parametrize("words", ["eval --record a.gif", "watch --port 0"])
def test_a_signal_ends_the_play_of_an_environment_that_renders_with_sdl(words, folder, monkeypatch):
    pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    # The user's own setting wins over the command's, and lets SDL install its handlers.
    monkeypatch.setenv("SDL_NO_SIGNAL_HANDLERS", "0")
    Path("swinging.py").write_text(
        "import pathlib, time, gymnasium\n"
        "class Slow(gymnasium.Wrapper):\n"
        "    def render(self):\n"
        "        return [self.env.render(), time.sleep(0.2), pathlib.Path('playing').touch()][0]\n"
        "def make(render_mode=None):\n"
        "    return Slow(gymnasium.make('Pendulum-v1', render_mode=render_mode))\n"
    )
    paac.train("Pendulum-v1", steps=1, **SMALL)
    with paac_command(f"{words} --env swinging:make") as run:
        wait_until(Path("playing").exists)
        # SDL starts within the first call, and takes any signal that comes during that call.
        wait_until(lambda: run.terminate() or run.poll())
        assert run.returncode == -signal.SIGTERM


def test_the_callers_handlers_are_left_as_they_were(foreground):
    before = [signal.getsignal(it) for it in (signal.SIGINT, signal.SIGTERM)]
    paac.train(lambda: bandits.Deaf("python"), steps=1, **SMALL)
    assert [signal.getsignal(it) for it in (signal.SIGINT, signal.SIGTERM)] == before


@needs_two_cores
def test_an_environment_that_uses_pytorchs_threads_trains(folder):
    pytest.importorskip("torch")
    with paac_command("train --env bandits:Torching -e 4 -t 4 -n 32") as run:
        assert run.wait(PATIENCE) == 0
    assert set(np.genfromtxt("runs/paac/games.csv", delimiter=",", names=True)["score"]) == {1}


@needs_two_cores
def test_an_environment_that_hangs_in_a_fork_is_stepped_in_this_process(capfd, monkeypatch):
    monkeypatch.setattr(_environments, "FORK_TRIAL_SECONDS", 0.5)
    with ThreadPoolExecutor(1) as pool:
        agent = paac.train(lambda: Threaded(pool), **SMALL | {"steps": 1, "workers": 2})
    assert agent.metadata["trained_steps"] == 128
    assert "hangs in a forked process" in capfd.readouterr().err
