from typing import Any

import gymnasium as gym
import numpy as np

import paac


class Homing(gym.Env[Any, Any]):  # Steer a point to the origin.
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gym.spaces.Box(-0.2, 0.2, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.point = self.np_random.uniform(-1, 1, 2)
        return self.point, {}

    def step(self, action: Any) -> Any:
        self.point = self.point + action
        return self.point, -np.linalg.norm(self.point), False, False, {}


agent = paac.train(
    lambda: gym.wrappers.TimeLimit(Homing(), 20), algo="ppo", steps="30k", checkpoint="homing.ot"
)
print(agent.act([0.5, -0.5], greedy=True))  # about [-0.2, 0.2]
