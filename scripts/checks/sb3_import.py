"""Checks `paac import` on models that Stable-Baselines3 trains and saves."""

import tempfile
from pathlib import Path
from typing import Any

import ale_py
import gymnasium
import numpy as np
import torch
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.torch_layers import NatureCNN
from stable_baselines3.common.vec_env import VecFrameStack

from lib.checkout import paac, summary_in
from lib.watching import first_snapshots, largest_gap

TOLERANCE = 1e-4
GAME = "BreakoutNoFrameskip-v4"


class Inverted(NatureCNN):
    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return super().forward(1 - observations)


def stacked(env_id: str = GAME, depth: int = 4) -> Any:
    return VecFrameStack(make_atari_env(env_id, seed=1), depth)


def check_probabilities(model: Any, env_id: str, folder: Path) -> None:
    model.learn(256).save(folder / "model.zip")
    checkpoint = folder / f"{type(model).__name__}.ot"
    paac("import", folder / "model.zip", "--env", env_id, "--checkpoint", checkpoint)
    snapshots = first_snapshots(checkpoint, 100)
    observations = torch.tensor(np.array([snapshot["observation"] for snapshot in snapshots]))
    with torch.no_grad():
        theirs = model.policy.get_distribution(observations).distribution.probs.numpy()
        values = model.policy.predict_values(observations).numpy()[:, 0]
    gap = largest_gap([snapshot["probabilities"] for snapshot in snapshots], theirs)
    value_gap = largest_gap([snapshot["value"] for snapshot in snapshots], values)
    print(
        f"{type(model).__name__} on {env_id}, {len(snapshots)} steps: probabilities from"
        f" {theirs.min():.3f} to {theirs.max():.3f} within {gap:.1e}, values within {value_gap:.1e}"
    )
    assert max(gap, value_gap) < TOLERANCE


def check_episode_length(env_id: str, folder: Path) -> None:
    """Freeway ends after a fixed time, so its length in steps shows the frames in each."""
    env = stacked(env_id)
    A2C("CnnPolicy", env).save(folder / "freeway")
    checkpoint = folder / f"{env_id.replace('/', '-')}.ot"
    paac("import", folder / "freeway", "--env", env_id, "--checkpoint", checkpoint)
    printed = paac("eval", "--checkpoint", checkpoint, "--episodes", "3", "--json")
    summary = summary_in(printed)
    ours = summary["steps"] / len(summary["scores"])
    env.reset()
    steps = 1
    while not env.step([0])[2][0]:
        steps += 1
    print(f"{env_id}: {ours:.0f} steps an episode, and {steps} in SB3")
    assert abs(ours - steps) < 0.03 * steps


def check_refusal(model: Any, folder: Path) -> None:
    model.save(folder / "odd.zip")
    try:
        paac("import", "odd.zip", "--env", GAME, folder=folder)
    except RuntimeError as error:
        print(str(error).split(";")[0])
    else:
        raise AssertionError(f"imported a model with {model.policy_kwargs}")


gymnasium.register_envs(ale_py)
torch.set_num_threads(1)
with tempfile.TemporaryDirectory() as name:
    folder, pacman = Path(name), "MsPacmanNoFrameskip-v4"
    check_probabilities(A2C("CnnPolicy", stacked(), seed=1), GAME, folder)
    ppo = PPO("CnnPolicy", stacked(pacman), n_steps=128, n_epochs=2, learning_rate=1e-3, seed=1)
    check_probabilities(ppo, pacman, folder)
    for env_id in ["FreewayNoFrameskip-v4", "Freeway-v4", "ALE/Freeway-v5"]:
        check_episode_length(env_id, folder)
    for options in [
        {"share_features_extractor": False},
        {"normalize_images": False},
        {"features_extractor_class": Inverted},
        {"features_extractor_kwargs": {"features_dim": 256}},
        {"net_arch": [512]},
    ]:
        check_refusal(A2C("CnnPolicy", stacked(), policy_kwargs=options), folder)
    check_refusal(A2C("CnnPolicy", stacked(depth=2)), folder)
    check_refusal(A2C("CnnPolicy", stacked(pacman)), folder)
    check_refusal(A2C("MlpPolicy", stacked()), folder)
    check_refusal(DQN("CnnPolicy", stacked(), buffer_size=10), folder)
