"""The Python environments, under random actions."""

import sys
from typing import Any

import ale_py  # noqa: F401  (registers the games)
import gymnasium as gym

import paac  # noqa: F401  (registers the games)
from measure import env_speed
from measure.paths.trial import WARM_UP_STEPS, Speeds, Trial, seconds_of
from measure.peers.tuned import pool_for

VECTOR_START = """
from measure.env_speed import make
make({module!r}, {trial.game!r}, num_envs={trial.envs}, num_threads={trial.threads}).reset()
"""


def preprocessed(env: Any) -> Any:
    return gym.wrappers.FrameStackObservation(gym.wrappers.AtariPreprocessing(env), 4)


def single_speed(trial: Trial, env: Any) -> float:
    def step() -> int:
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if terminated or truncated:
            env.reset()
        return 1

    env.reset(seed=1)
    env.action_space.seed(1)
    for _ in range(WARM_UP_STEPS):
        step()
    return trial.speed_of(step)


def single(trial: Trial) -> Speeds:
    envs = (gym.make(f"{namespace}/{trial.game}-v5") for namespace in ["paac", "ALE"])
    return Speeds(*(single_speed(trial, env) for env in envs))


def single_preprocessed(trial: Trial) -> Speeds:
    envs = (gym.make(f"{prefix}{trial.game}NoFrameskip-v4") for prefix in ["paac/", ""])
    return Speeds(*(single_speed(trial, preprocessed(env)) for env in envs))


def vector(trial: Trial) -> Speeds:
    size = {"num_envs": trial.work.environments, "num_threads": trial.threads}
    vectors = [env_speed.make(it, trial.game, **size) for it in ["paac", "ale_py"]]
    turn = trial.seconds / env_speed.ROUNDS
    ours, *theirs = env_speed.speeds_of([*vectors, pool_for(trial.work)], turn)
    return Speeds(ours, max(theirs))


def start_up(trial: Trial) -> Speeds:
    def starts_a_second(module: str) -> float:
        program = VECTOR_START.format(module=module, trial=trial)
        return 1 / seconds_of([sys.executable, "-c", program], trial.folder)

    return Speeds(starts_a_second("paac"), max(map(starts_a_second, env_speed.PEERS)))
