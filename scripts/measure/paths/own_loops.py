"""PPO in PyTorch: with paac's environment and `paac.nn.accelerate`, and with neither."""

import dataclasses
import runpy
from typing import Any

import torch

import paac
from lib.checkout import ROOT, rom_name
from lib.timing import Advance
from measure.paths.trial import Speeds, Trial
from measure.peers import sb3
from paac.sb3 import AtariVecEnv


def example(trial: Trial, is_ported: bool, is_tuned: bool) -> Advance:
    """An update of examples/ppo_pong.py.

    Unless it `is_tuned`, it keeps floats and has PyTorch's default Adam, as CleanRL does, and the
    port covers only the torso.
    """
    import envpool

    script: Any = runpy.run_path(str(ROOT / "examples/ppo_pong.py"))
    make = paac.envpool.make_gymnasium if is_ported else envpool.make_gymnasium
    envs: Any = make(f"{trial.game}-v5", num_threads=trial.threads, **script["RULES"])
    torch.manual_seed(1)
    agent = script["Agent"](envs.action_space.n, extras=128)
    if is_ported:
        paac.nn.accelerate(agent if is_tuned else agent.torso)
    untuned = {} if is_tuned else {"dtype": torch.float32, "fused": False}
    updates = script["train"](envs, agent, 10**7, **untuned)

    def update() -> int:
        next(updates)
        return int(script["ENVS"] * script["HORIZON"])

    return update


def tuned_ppo(trial: Trial) -> Speeds:
    return Speeds(*(trial.speed_of(example(trial, it, is_tuned=True)) for it in (True, False)))


def ppo_on_floats(trial: Trial) -> Speeds:
    return Speeds(*(trial.speed_of(example(trial, it, is_tuned=False)) for it in (True, False)))


def sb3_ppo(trial: Trial) -> Speeds:
    work = dataclasses.replace(trial.work, environments=8, t_max=128)
    envs = AtariVecEnv(rom_name(work.game), work.environments, num_threads=work.threads)
    model = sb3.ppo_model(work, envs)
    paac.nn.accelerate(model.policy)
    ours = trial.speed_of(sb3.learning(model, work.rollout_steps))
    return Speeds(ours, trial.speed_of(sb3.ppo(work)))
