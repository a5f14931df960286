"""A Gymnasium environment that writes down each action that it is given."""

import json
import os
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, MultiDiscrete, Space

# The name of the log is in this variable, since an argument would make it another environment.
LOG_VARIABLE = "ACTIONS_LOG"
# The bounds are uneven, far from zero, tiny, missing on one side, and missing on both.
LOW = [-1, 1000, -3e-5, -1.5, -np.inf, -np.inf]
HIGH = [7, 1000.5, 1e-5, np.inf, 2.5, np.inf]
BEST = [4, 1000.2, -1e-5, 1, 0, 1]
UNITS = [4, 0.25, 2e-5, 1, 1, 1]
ACTIONS: dict[str, Space[Any]] = {
    "reals": Box(np.array(LOW, np.float32), np.array(HIGH, np.float32)),
    "torque": Box(-1, 3, (1,)),
    "joints": Box(-0.4, 0.4, (17,)),
    "factors": MultiDiscrete([3, 2, 6], start=[-1, 10, 0]),
}


def observation(size: int) -> Any:
    """Numbers of both signs and of many units, which never change."""
    places = np.arange(size)
    return ((-1.0) ** places * (1.234 + places / size) * 10.0 ** (places % 11 - 6)).astype(
        np.float32
    )


class Logged(gymnasium.Env[Any, Any]):
    """Pays `reward` at each step, or without one, minus the distance from `BEST`."""

    def __init__(
        self,
        actions: str = "reals",
        size: int = 3,
        reward: float | None = None,
        steps: int = 50,
        renders: bool = False,
        render_mode: str | None = None,
    ) -> None:
        self.action_space, self.observation_space = ACTIONS[actions], Box(-np.inf, np.inf, (size,))
        self.observation, self.reward, self.length = observation(size), reward, steps
        self.metadata = {"render_modes": ["rgb_array"] if renders else [], "render_fps": 30}
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.steps = 0
        return self.observation.copy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if LOG_VARIABLE in os.environ:
            with open(os.environ[LOG_VARIABLE], "a") as log:
                print(json.dumps(action.tolist()), file=log)
        self.steps += 1
        reward = self.reward or -float(np.abs((action - BEST) / UNITS).sum())
        return self.observation.copy(), reward, self.steps == self.length, False, {}

    def render(self) -> Any:
        picture = np.full((500, 500, 3), 255, np.uint8)
        picture[240:260, 250 : 300 + 3 * self.steps] = 200, 80, 80
        return picture
