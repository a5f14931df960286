"""Learns to play from a recorded dataset alone, by behavioural cloning.

pip install torch "minari[arrow]"
paac eval --checkpoint checkpoints/pong.ot --episodes 30 --record pong-v0
python offline_cloning.py pong-v0 ALE/Pong-v5
"""

import argparse
from typing import Any

import minari
import numpy as np
import torch
from ppo_pong import descend, nature
from torch import nn

import paac

BATCH, RATE = 128, 1e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="its folder")
    parser.add_argument("env", help="the id that it was recorded on")
    parser.add_argument("--updates", type=int, default=4000)
    parser.add_argument("--episodes", type=int, default=10, help="to score the clone on")
    flags = parser.parse_args()
    torch.manual_seed(1)

    dataset = minari.MinariDataset(f"{flags.dataset}/data")
    frames = torch.empty(dataset.total_steps, 4, 84, 84, dtype=torch.uint8)
    actions, scores, end = torch.empty(len(frames), dtype=torch.int64), [], 0
    for episode in dataset:
        rows = slice(end, end := end + len(episode))
        frames.numpy()[rows], actions.numpy()[rows] = episode.observations[:-1], episode.actions
        scores.append(episode.rewards.sum())

    network = nature(4).extend([nn.ReLU(), nn.Linear(512, dataset.action_space.n)])
    network = paac.nn.accelerate(network)
    optimizer = torch.optim.Adam(network.parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, flags.updates)
    for batch in torch.randint(len(frames), (flags.updates, BATCH)):
        logits = network(frames.index_select(0, batch) / 255)
        descend(optimizer, nn.functional.cross_entropy(logits, actions[batch]))
        schedule.step()

    def play(observations: Any) -> Any:
        with torch.no_grad():
            return network(torch.tensor(observations) / 255).argmax(1).numpy()

    score = paac.evaluate(play, flags.env, episodes=flags.episodes)["score_mean"]
    print(f"the dataset scores {np.mean(scores):.1f}, and its clone {score:.1f}")


if __name__ == "__main__":
    main()
