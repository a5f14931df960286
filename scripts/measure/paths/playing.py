"""An agent at play: evaluation, recording and `agent.act`. The network is nature."""

import itertools
import os
import time
import warnings
from collections.abc import Callable
from typing import Any
from unittest import mock

import gymnasium as gym
import minari
import numpy as np
import onnxruntime
from minari.data_collector import EpisodeBuffer
from PIL import Image

import paac
from lib.checkout import paac as run_paac
from measure import env_speed
from measure.paths.environments import preprocessed
from measure.paths.trial import WARM_UP_STEPS, Speeds, Trial
from measure.peers.networks import Network
from measure.peers.tuned import pool_for

FRAMES_A_STEP = 4
# These are the steps that a second of the budget buys, since an episode cannot be ended by time.
EVALUATED_STEPS, DATASET_STEPS, VIDEO_STEPS = 10_000, 1000, 150
# `agent.act` goes through this many batches of observations, again and again.
ACTED_BATCHES = 16


def episode_steps(trial: Trial, steps_a_second: int) -> int:
    return max(WARM_UP_STEPS, round(steps_a_second * trial.seconds / trial.work.environments))


def evaluation_words(trial: Trial, steps: int) -> str:
    return f"eval --episodes {trial.work.environments} --frame-limit {FRAMES_A_STEP * steps}"


class PoolPlayer:
    """Tuned PyTorch plays on EnvPool."""

    def __init__(self, trial: Trial) -> None:
        self.pool = pool_for(trial.work)
        self.network = Network(trial.work, self.pool.action_space.n)
        self.observations = self.pool.reset()[0]

    def step(self) -> int:
        self.actions = self.network.act(self.observations)
        self.observations, self.rewards, self.ended, self.cut, _ = self.pool.step(self.actions)
        return len(self.actions)


def evaluation(trial: Trial) -> Speeds:
    trial.make_agent()
    ours = trial.run(evaluation_words(trial, episode_steps(trial, EVALUATED_STEPS)))
    return Speeds(ours["steps_per_s"], trial.speed_of(PoolPlayer(trial).step))


def dataset(trial: Trial) -> Speeds:
    steps = episode_steps(trial, DATASET_STEPS)
    trial.make_agent()
    ours = trial.run(f"{evaluation_words(trial, steps)} --record ours-v0")["steps_per_s"]
    player = PoolPlayer(trial)
    start, seen, outcomes = time.perf_counter(), [player.observations], []
    for _ in range(steps):
        player.step()
        seen.append(player.observations)
        outcomes.append([player.actions, player.rewards, player.ended, player.cut])
    names = ["observations", "actions", "rewards", "terminations", "truncations"]
    fields = [np.stack(field, axis=1) for field in [seen, *zip(*outcomes)]]
    episodes = [EpisodeBuffer(**dict(zip(names, episode))) for episode in zip(*fields)]
    # Minari asks for an author, a link and more.
    with (
        mock.patch.dict(os.environ, MINARI_DATASETS_PATH=str(trial.folder)),
        warnings.catch_warnings(action="ignore"),
    ):
        minari.create_dataset_from_buffers(
            "theirs-v0",
            episodes,
            observation_space=player.pool.observation_space,
            action_space=player.pool.action_space,
            data_format="arrow",
        )
    return Speeds(ours, steps * len(episodes) / (time.perf_counter() - start))


def video(trial: Trial) -> Speeds:
    """Both write two pictures a step, at twice the screen's size."""
    trial.make_agent()
    # The summary's speed leaves a video out, so the whole command is timed.
    words, start = evaluation_words(trial, episode_steps(trial, VIDEO_STEPS)), time.perf_counter()
    steps = trial.run(f"{words} --record ours.gif")["steps"]
    ours = steps / (time.perf_counter() - start)
    game = gym.make(f"{trial.game}NoFrameskip-v4", render_mode="rgb_array")
    env: Any = preprocessed(gym.wrappers.RenderCollection(game))
    network, (observation, _) = Network(trial.work, env.action_space.n), env.reset(seed=1)
    start = time.perf_counter()
    for _ in range(steps):
        observation, *_ = env.step(network.act(observation[None])[0])
    first, *rest = (
        Image.fromarray(it).resize((2 * it.shape[1], 2 * it.shape[0]), Image.Resampling.NEAREST)
        for it in env.render()[::2]
    )
    first.save(trial.folder / "theirs.gif", save_all=True, append_images=rest, duration=33)
    return Speeds(ours, steps / (time.perf_counter() - start))


def onnx_actor(trial: Trial) -> Callable[[Any], Any]:
    run_paac("export", "--output", "agent.onnx", folder=trial.folder)
    options, random = onnxruntime.SessionOptions(), np.random.default_rng(1)
    options.intra_op_num_threads = trial.threads
    session = onnxruntime.InferenceSession(trial.folder / "agent.onnx", options)

    def act(observations: Any) -> Any:
        [logits] = session.run(["logits"], {"observations": observations})
        return (logits + random.gumbel(size=logits.shape)).argmax(-1)

    return act


def acting(trial: Trial) -> Speeds:
    count = trial.work.environments
    envs = env_speed.make("paac", trial.game, num_envs=count, num_threads=trial.threads)
    envs.reset(seed=1)
    envs.action_space.seed(1)
    played = (envs.step(envs.action_space.sample())[0] for _ in itertools.count())
    batches = itertools.cycle(
        list(itertools.islice(played, WARM_UP_STEPS, WARM_UP_STEPS + ACTED_BATCHES))
    )

    def speed_of(act: Callable[[Any], Any]) -> float:
        return trial.speed_of(lambda: len(act(next(batches))))

    ours = speed_of(paac.load(trial.make_agent()).act)
    in_torch = speed_of(Network(trial.work, envs.single_action_space.n).act)
    return Speeds(ours, max(in_torch, speed_of(onnx_actor(trial))))
