"""A2C and PQN in tuned PyTorch, on EnvPool."""

import collections
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from measure.peers.networks import LSTM_CELLS, Network
from measure.peers.work import Work

GAMMA = 0.99
Q_LAMBDA, PQN_EPSILON = 0.65, 0.5


@cache
def shared_pool(game: str, environments: int, threads: int, seed: int, episodic_life: bool) -> Any:
    """EnvPool takes seconds to load many games, so the peers of one process share its pools."""
    import envpool

    size = {"num_envs": environments, "num_threads": threads}
    rules = {"episodic_life": episodic_life, "repeat_action_probability": 0.0}
    return envpool.make_gymnasium(f"{game}-v5", seed=seed, **size, **rules)


def pool_for(work: Work) -> Any:
    return shared_pool(work.game, work.environments, work.threads, work.seed, work.episodic_life)


class Transition(NamedTuple):
    frames: Tensor
    actions: Tensor
    rewards: Tensor
    discounts: Tensor


class Games:
    """A pool's games as tensors, with the scores of the last whole episodes."""

    def __init__(self, work: Work, device: str) -> None:
        self.pool, self.device = pool_for(work), device
        self.actions = self.pool.action_space.n
        self.frames = self.tensor(self.pool.reset()[0])
        self.scores = np.zeros(work.environments)
        self.finished: collections.deque[float] = collections.deque(maxlen=100)

    def tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def step(self, actions: Tensor) -> Transition:
        screens, reward, ended, cut, info = self.pool.step(actions.cpu().numpy())
        before, self.frames = self.frames, self.tensor(screens)
        self.scores += info["reward"]
        over = info["terminated"].astype(bool) | cut
        self.finished.extend(self.scores[over])
        self.scores[over] = 0
        discounts = self.tensor(~(ended | cut)) * GAMMA
        return Transition(before, actions, self.tensor(np.sign(reward)), discounts)


def joined(rollout: list[Transition]) -> Transition:
    return Transition(*(torch.cat(field) for field in zip(*rollout)))


class TensorFlowRMSProp:
    """Epsilon is inside the root, and the mean square starts at one."""

    def __init__(self, weights: list[Tensor], lr: float, eps: float) -> None:
        self.weights, self.lr, self.eps = weights, lr, eps
        self.squares = [torch.ones_like(it) for it in weights]

    def step(self) -> None:
        gradients = [it.grad for it in self.weights]
        torch._foreach_mul_(self.squares, 0.99)
        torch._foreach_addcmul_(self.squares, gradients, gradients, 0.01)
        roots = torch._foreach_add(self.squares, self.eps)
        torch._foreach_sqrt_(roots)
        torch._foreach_addcdiv_(self.weights, gradients, roots, -self.lr)


@dataclass(frozen=True)
class Tuning:
    device: str = "cpu"
    f32: bool = False
    # Adam's step is fused, and so faster than RMSProp's.
    adam: bool = True
    lr: float = 7e-4
    eps: float = 1e-5


class Trainer:
    def __init__(self, work: Work, tuning: Tuning) -> None:
        self.work, self.games = work, Games(work, tuning.device)
        self.network = Network(work, self.games.actions, tuning.device, tuning.f32)
        self.weights = list(self.network.parameters())
        self.optimizer = (
            torch.optim.Adam(self.weights, tuning.lr, eps=tuning.eps, fused=True)
            if tuning.adam
            else TensorFlowRMSProp(self.weights, tuning.lr, tuning.eps)
        )

    def descend(self, loss: Tensor, clip: float) -> None:
        self.network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.weights, clip, foreach=True)
        with torch.no_grad():
            self.optimizer.step()


class A2C(Trainer):
    def __init__(self, work: Work, tuning: Tuning) -> None:
        super().__init__(work, tuning)
        self.state = [torch.zeros(work.environments, LSTM_CELLS, device=tuning.device)] * 2

    def remember(self, features: Tensor) -> Tensor:
        """Passes one step's features through the LSTM, if there is one."""
        if self.network.lstm is None:
            return features
        self.state = self.network.lstm(features, self.state)
        return self.state[0]

    def forget_ended(self, step: Transition) -> None:
        if self.network.lstm is not None:
            self.state = [it * (step.discounts > 0)[:, None] for it in self.state]

    def update(self) -> int:
        network, games, first_state = self.network, self.games, self.state
        rollout = []
        with torch.no_grad():
            for _ in range(self.work.t_max):
                actions = network.draw_actions(self.remember(network(games.frames)))
                rollout.append(games.step(actions))
                self.forget_ended(rollout[-1])
            returns = [network.value(self.remember(network(games.frames))).squeeze(-1)]
            for step in reversed(rollout):
                returns.insert(0, step.rewards + step.discounts * returns[0])

        batch = joined(rollout)
        features = network(batch.frames)
        if network.lstm is not None:
            self.state, outputs = first_state, []
            for step, of_step in zip(rollout, features.chunk(len(rollout))):
                outputs.append(self.remember(of_step))
                self.forget_ended(step)
            features, self.state = torch.cat(outputs), [it.detach() for it in self.state]
        log_pi = network.policy(features).log_softmax(-1)
        advantages = torch.cat(returns[:-1]) - network.value(features).squeeze(-1)
        chosen = log_pi.gather(1, batch.actions[:, None]).squeeze(-1)
        entropy = -(log_pi.exp() * log_pi).sum(-1)
        loss = -chosen * advantages.detach() + 0.25 * advantages.square() - 0.01 * entropy
        self.descend(loss.mean(), clip=0.5)
        return self.work.rollout_steps


class PQN(Trainer):
    """Its epsilon is fixed, since only its speed is of use."""

    def action_values(self, frames: Tensor) -> Tensor:
        return self.network.policy(self.network(frames))

    def update(self) -> int:
        games, rollout, next_values = self.games, [], []
        with torch.no_grad():
            best = self.action_values(games.frames).max(-1)
            for _ in range(self.work.t_max):
                explores = torch.rand_like(best.values) < PQN_EPSILON
                drawn = torch.randint_like(best.indices, games.actions)
                rollout.append(games.step(torch.where(explores, drawn, best.indices)))
                best = self.action_values(games.frames).max(-1)
                next_values.append(best.values)
            returns = [best.values]
            for step, value in zip(reversed(rollout), reversed(next_values)):
                returns.insert(0, step.rewards + step.discounts * value.lerp(returns[0], Q_LAMBDA))

        batch, targets = joined(rollout), torch.cat(returns[:-1])
        for _ in range(self.work.epochs):
            for rows in torch.randperm(len(targets)).chunk(self.work.minibatches):
                taken = self.action_values(batch.frames[rows]).gather(1, batch.actions[rows, None])
                self.descend(nn.functional.mse_loss(taken.squeeze(-1), targets[rows]), clip=10)
        return self.work.rollout_steps
