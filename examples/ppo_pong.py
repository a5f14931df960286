"""PPO in PyTorch with CleanRL's settings, and an auxiliary head that predicts the console's RAM.

pip install torch
python ppo_pong.py
"""

import argparse
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import paac
from paac import envpool

ENVS, HORIZON, EPOCHS, MINIBATCHES = 8, 128, 4, 4
RATE, GAMMA, LAMBDA, CLIP, ENTROPY, AUXILIARY = 2.5e-4, 0.99, 0.95, 0.1, 0.01, 1.0
RULES = {"num_envs": ENVS, "episodic_life": True, "reward_clip": True, "seed": 1}


def orthogonal(layer: Any, gain: float = 2**0.5) -> Any:
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def nature(frames: int) -> nn.Sequential:
    convs = [nn.Conv2d(frames, 32, 8, 4), nn.Conv2d(32, 64, 4, 2), nn.Conv2d(64, 64, 3)]
    layers = [it for conv in convs for it in (orthogonal(conv), nn.ReLU())]
    return nn.Sequential(*layers, nn.Flatten(), orthogonal(nn.Linear(3136, 512)))


class Agent(nn.Module):
    """A policy, a value, and some `extras` more outputs."""

    def __init__(self, actions: int, extras: int) -> None:
        super().__init__()
        self.torso, self.actor = nature(4), orthogonal(nn.Linear(512, actions), 0.01)
        self.critic, self.extra = (orthogonal(nn.Linear(512, it), 1) for it in (1, extras))

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.torso(frames / 255).relu()
        return self.actor(features), self.critic(features)[:, 0], self.extra(features)


def advantages_of(rewards: Tensor, discounts: Tensor, values: Tensor) -> Tensor:
    """GAE, over `[time, environment]`. There is one more step of `values`."""
    sums = rewards + discounts * values[1:] - values[:-1]
    for step in reversed(range(len(sums) - 1)):
        sums[step] += LAMBDA * discounts[step] * sums[step + 1]
    return sums


def policy_loss(policy: Categorical, actions: Tensor, old: Tensor, advantages: Tensor) -> Tensor:
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    ratios = (policy.log_prob(actions) - old).exp()
    return -torch.minimum(ratios * advantages, ratios.clip(1 - CLIP, 1 + CLIP) * advantages).mean()


def descend(optimizer: Any, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 0.5)
    optimizer.step()


def train(
    envs: Any, agent: Agent, steps: int, dtype: Any = torch.uint8, fused: bool = True
) -> Iterator[list[float]]:
    """After each update, yields the scores of the games that ended in it."""
    optimizer = torch.optim.Adam(agent.parameters(), RATE, eps=1e-5, fused=fused)
    frames = torch.zeros(HORIZON + 1, ENVS, 4, 84, 84, dtype=dtype)
    values, ram = torch.zeros(HORIZON + 1, ENVS), torch.zeros(HORIZON, ENVS, 128)
    actions, old, rewards, discounts = torch.zeros(4, HORIZON, ENVS)
    (screens, info), running = envs.reset(), np.zeros(ENVS)
    for done in range(0, steps, HORIZON * ENVS):
        optimizer.param_groups[0]["lr"], scores = RATE * (1 - done / steps), []
        with torch.no_grad():
            for step in range(HORIZON + 1):
                frames.numpy()[step] = screens
                logits, values[step], _ = agent(frames[step])
                if step == HORIZON:
                    break
                policy = Categorical(logits=logits, validate_args=False)
                actions[step] = action = policy.sample()
                old[step], ram.numpy()[step] = policy.log_prob(action), info["ram"]
                screens, rewards.numpy()[step], ended, cut, info = envs.step(action.numpy())
                discounts.numpy()[step] = GAMMA * ~(ended | cut)
                running += info["reward"]
                is_over = info["terminated"].astype(bool) | cut
                scores += running[is_over].tolist()
                running[is_over] = 0

        advantages = advantages_of(rewards, discounts, values)
        targets = (ram - ram.mean((0, 1))) / (ram.std((0, 1)) + 1)
        batch = [frames[:-1], actions, old, advantages, values[:-1], targets]
        for _ in range(EPOCHS):
            for rows in torch.randperm(HORIZON * ENVS).chunk(MINIBATCHES):
                parts = (it.flatten(0, 1).index_select(0, rows) for it in batch)
                seen, taken, before, advantage, old_value, target = parts
                logits, value, guess = agent(seen)
                policy, change = Categorical(logits=logits, validate_args=False), value - old_value
                errors = (change - advantage) ** 2, (change.clip(-CLIP, CLIP) - advantage) ** 2
                loss = policy_loss(policy, taken, before, advantage)
                loss += (0.25 * torch.maximum(*errors) - ENTROPY * policy.entropy()).mean()
                descend(optimizer, loss + AUXILIARY * (guess - target).square().mean())
        yield scores


def report(updates: Iterator[list[float]], steps_each: int, target: float) -> None:
    """Prints the mean of the last 20 games, and stops when that reaches the `target`."""
    recent, start = deque[float](maxlen=20), time.perf_counter()
    for update, scores in enumerate(updates, 1):
        recent.extend(scores)
        mean = np.mean(recent) if len(recent) == 20 else np.nan
        if update % 50 == 1 or mean >= target:
            seconds = time.perf_counter() - start
            print(f"{update * steps_each:,} steps, {seconds:.0f} s: score {mean:.1f}", flush=True)
        if mean >= target:
            return
    raise SystemExit(f"the score did not reach {target}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000_000)
    torch.manual_seed(1)
    envs: Any = envpool.make_gymnasium("Pong-v5", **RULES)
    agent = paac.nn.accelerate(Agent(envs.action_space.n, extras=128))
    report(train(envs, agent, parser.parse_args().steps), HORIZON * ENVS, target=18)


if __name__ == "__main__":
    main()
