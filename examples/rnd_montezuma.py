"""Random network distillation (Burda et al., 2018) on MontezumaRevenge, over ppo_pong.py's parts.

pip install torch
python rnd_montezuma.py
"""

import argparse
from collections.abc import Iterator

import numpy as np
import torch
from ppo_pong import Agent, advantages_of, descend, nature, policy_loss, report
from torch import Tensor, nn
from torch.distributions import Categorical

import paac

ENVS, HORIZON, EPOCHS, MINIBATCHES = 32, 128, 4, 8
RATE, GAMMA, BONUS_GAMMA, ENTROPY = 2e-4, 0.999, 0.99, 0.001


class Novelty(nn.Module):
    """How far a trained network is from a fixed, random one, on the newest frame."""

    def __init__(self, background: Tensor) -> None:
        super().__init__()
        self.background, self.target = background, nature(1).requires_grad_(False)
        self.predictor = nature(1).extend([nn.ReLU(), nn.Linear(512, 512)])

    def forward(self, frames: Tensor) -> Tensor:
        # The paper standardises each pixel. This too leaves what has changed, but as bytes.
        newest = frames[:, -1:]
        change = (newest.maximum(self.background) - newest.minimum(self.background)) / 16
        return (self.predictor(change) - self.target(change)).square().mean(1)


def train(envs: paac.AtariVectorEnv, steps: int) -> Iterator[list[float]]:
    """After each update, yields the scores of the games that ended in it."""
    envs.reset(seed=1)
    for moves in torch.randint(18, (100, ENVS)):
        screens = envs.step(moves.numpy())[0]
    # The agent's one extra output is the value of the bonuses.
    networks = Agent(18, extras=1), Novelty(torch.from_numpy(screens[:, -1]).median(0).values)
    agent, novelty = both = paac.nn.accelerate(nn.ModuleList(networks))
    optimizer = torch.optim.Adam(both.parameters(), RATE, eps=1e-5, fused=True)
    frames = torch.zeros(HORIZON + 1, ENVS, 4, 84, 84, dtype=torch.uint8)
    values, bonus_values = torch.zeros(2, HORIZON + 1, ENVS)
    actions, old, rewards, discounts = torch.zeros(4, HORIZON, ENVS)
    running = np.zeros(ENVS)
    for _ in range(0, steps, HORIZON * ENVS):
        scores = []
        with torch.no_grad():
            for step in range(HORIZON + 1):
                frames.numpy()[step] = screens
                logits, values[step], bonus_values[step, :, None] = agent(frames[step])
                if step == HORIZON:
                    break
                policy = Categorical(logits=logits, validate_args=False)
                actions[step] = action = policy.sample()
                old[step] = policy.log_prob(action)
                screens, points, ended, cut, _ = envs.step(action.numpy())
                rewards.numpy()[step] = np.sign(points)
                discounts.numpy()[step] = GAMMA * ~(ended | cut)
                running += points
                scores += running[ended | cut].tolist()
                running[ended | cut] = 0
            bonuses = torch.stack([novelty(it) for it in frames[1:]])

        # Bonuses outlast a game, so that a death costs the agent no more than the way back.
        bonuses = (bonuses - bonuses.mean()) / (bonuses.std() + 1e-8) * (1 - BONUS_GAMMA) ** 0.5
        of_bonus = advantages_of(bonuses, torch.full_like(bonuses, BONUS_GAMMA), bonus_values)
        of_reward = advantages_of(rewards, discounts, values)
        returns = torch.stack([of_reward + values[:-1], of_bonus + bonus_values[:-1]], 2)
        batch = [frames[:-1], actions, old, 2 * of_reward + of_bonus, returns]
        for _ in range(EPOCHS):
            for rows in torch.randperm(HORIZON * ENVS).chunk(MINIBATCHES):
                parts = (it.flatten(0, 1).index_select(0, rows) for it in batch)
                seen, taken, before, advantage, target = parts
                logits, *estimates = agent(seen)
                policy = Categorical(logits=logits, validate_args=False)
                loss = policy_loss(policy, taken, before, advantage)
                loss += 0.5 * (torch.column_stack(estimates) - target).square().mean()
                # The predictor sees a quarter of the frames, so that new ones stay new for a while.
                loss += novelty(seen[: len(seen) // 4]).mean() - ENTROPY * policy.entropy().mean()
                descend(optimizer, loss)
        yield scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000_000)
    torch.manual_seed(1)
    envs = paac.AtariVectorEnv(
        "montezuma_revenge",
        ENVS,
        max_num_frames_per_episode=18_000,
        repeat_action_probability=0.25,
        reward_clipping=False,
        autoreset_mode="SameStep",
    )
    report(train(envs, parser.parse_args().steps), HORIZON * ENVS, target=50)


if __name__ == "__main__":
    main()
