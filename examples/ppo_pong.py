"""PPO in PyTorch on paac's vector environment. It stops when it wins at Pong.

pip install torch
python ppo_pong.py
"""

import time
from collections import deque

import numpy as np
import torch
from torch import nn

import paac

ENVS, HORIZON, EPOCHS, MINIBATCHES = 32, 32, 2, 4
GAMMA, LAMBDA, CLIP, RATE = 0.99, 0.9, 0.2, 6e-4
MOST_STEPS, TARGET = 2_000_000, 15
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class ActorCritic(nn.Module):
    def __init__(self, actions: int, background: torch.Tensor) -> None:
        super().__init__()
        self.background = background
        convs = [nn.Conv2d(4, 16, 8, 4), nn.ReLU(), nn.Conv2d(16, 32, 4, 2), nn.ReLU()]
        self.torso = nn.Sequential(*convs, nn.Flatten(), nn.Linear(2592, 256), nn.ReLU())
        self.policy, self.value = nn.Linear(256, actions), nn.Linear(256, 1)

    def forward(self, frames: torch.Tensor) -> tuple[torch.distributions.Categorical, torch.Tensor]:
        # Without the background, the ball and the paddles stand out from the first update on.
        features = self.torso((frames - self.background) / 16)
        policy = torch.distributions.Categorical(logits=self.policy(features), validate_args=False)
        return policy, self.value(features)[:, 0]


def main() -> None:
    torch.manual_seed(1)
    envs = paac.AtariVectorEnv("pong", ENVS, autoreset_mode="SameStep")
    envs.reset(seed=1)
    envs.action_space.seed(1)
    for _ in range(30):
        frames = torch.from_numpy(envs.step(envs.action_space.sample())[0]).to(DEVICE)
    background = frames.flatten(0, 1).median(0).values.float()
    network = ActorCritic(len(envs.get_action_meanings()), background).to(DEVICE)
    optimizer = torch.optim.Adam(network.parameters(), RATE, eps=1e-5)
    running, start = np.zeros(ENVS), time.perf_counter()
    scores: deque[float] = deque(maxlen=20)

    for update in range(1, MOST_STEPS // (ENVS * HORIZON)):
        rollout, outcomes = [], []
        with torch.no_grad():
            for _ in range(HORIZON):
                policy, values = network(frames)
                actions = policy.sample()
                rollout.append((frames, actions, policy.log_prob(actions), values))
                observations, rewards, terminated, truncated, _ = envs.step(actions.cpu().numpy())
                frames, done = torch.from_numpy(observations).to(DEVICE), terminated | truncated
                outcomes.append([rewards, GAMMA * ~done])
                running += rewards
                scores.extend(running[done])
                running[done] = 0
            later_values = network(frames)[1]

        # R[t] = r[t] + d[t] ((1 - lambda) V[t+1] + lambda R[t+1])
        returns = [later_values]
        table = torch.tensor(np.array(outcomes), dtype=torch.float32, device=DEVICE)
        for (reward, discount), (*_, values) in zip(table.flip(0), reversed(rollout)):
            returns.insert(0, reward + discount * later_values.lerp(returns[0], LAMBDA))
            later_values = values
        seen, taken, old_log_probabilities, old_values = map(torch.cat, zip(*rollout))
        targets = torch.cat(returns[:-1])
        advantages = targets - old_values
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

        for _ in range(EPOCHS):
            for rows in torch.randperm(len(seen), device=DEVICE).chunk(MINIBATCHES):
                policy, values = network(seen[rows])
                ratios = (policy.log_prob(taken[rows]) - old_log_probabilities[rows]).exp()
                clipped = ratios.clip(1 - CLIP, 1 + CLIP)
                gains = torch.minimum(ratios * advantages[rows], clipped * advantages[rows])
                loss = 0.5 * (values - targets[rows]) ** 2 - gains - 0.01 * policy.entropy()
                optimizer.zero_grad()
                loss.mean().backward()
                nn.utils.clip_grad_norm_(network.parameters(), 0.5)
                optimizer.step()

        if update % 25 == 0 and scores:
            steps, seconds = update * ENVS * HORIZON, time.perf_counter() - start
            print(f"{steps:,} steps, {seconds:.0f} s: score {np.mean(scores):.1f}", flush=True)
            if np.mean(scores) >= TARGET:
                return
    raise SystemExit(f"the score did not reach {TARGET}")


if __name__ == "__main__":
    main()
