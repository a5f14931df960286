"""`paac train`. Each peer takes its network and batches from the run that paac has just made."""

import json
import shlex
import sys
from collections.abc import Callable

import paac  # noqa: F401  (registers the games)
from lib.timing import Advance
from measure import gymnasium_ppo
from measure.paths.trial import Speeds, Trial, seconds_of
from measure.peers import sb3, tuned
from measure.peers.work import Work

# A second of training on vectors is about this many steps.
VECTOR_STEPS_A_SECOND = 10_000
TUNED_START = """
from measure.peers.tuned import A2C, Tuning, Work
A2C({work!r}, Tuning()).update()
"""


def tuned_a2c(work: Work) -> Advance:
    return tuned.A2C(work, tuned.Tuning()).update


def tuned_pqn(work: Work) -> Advance:
    return tuned.PQN(work, tuned.Tuning(lr=2.5e-4)).update


def beside(
    peer: Callable[[Work], Advance], flags: str, log_step: int = 1
) -> Callable[[Trial], Speeds]:
    def measure(trial: Trial) -> Speeds:
        ours = trial.training_speed(flags, log_step)
        return Speeds(ours, trial.speed_of(peer(trial.work.like(trial.config()))))

    return measure


def on_pictures(trial: Trial) -> Speeds:
    """Both step paac's single environment, which stands for any that shows colour pictures."""
    id = f"paac/{trial.game}-v5"
    flags = f"--config a2c --env gymnasium:make --env-kwargs {shlex.quote(json.dumps({'id': id}))}"
    ours = trial.training_speed(flags, in_python=True)
    work = trial.work.like(trial.config())
    return Speeds(ours, trial.speed_of(sb3.a2c(work, sb3.pictures(id, work))))


def on_vectors(trial: Trial) -> Speeds:
    steps = max(1, round(VECTOR_STEPS_A_SECOND * trial.seconds))
    flags = f"--steps {steps} --workers {trial.threads}"
    ours, config = gymnasium_ppo.paac_speed("LunarLander-v3", flags)
    ways = {1, trial.threads}
    return Speeds(ours, max(gymnasium_ppo.sb3_speed(config, False, threads) for threads in ways))


def start_up(trial: Trial) -> Speeds:
    ours = trial.command(trial.training_words("--config a2c --steps 1"))
    theirs = [sys.executable, "-c", TUNED_START.format(work=trial.work)]
    return Speeds(*(1 / seconds_of(it, trial.folder) for it in (ours, theirs)))
