"""Small environments whose best play is known."""

import ctypes
import multiprocessing
import os
import signal
import sys
import time

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

ACTIONS = {
    "discrete": Discrete(3, start=-1),
    "factored": MultiDiscrete([[3], [2]], start=[[-1], [10]]),
    "real": Box(np.float32([[2, -np.inf]]), np.float32([[6, np.inf]])),
}
# The best action for a sign of -1 and for one of 1.
ANSWERS = {
    "discrete": {-1: -1, 1: 1},
    "factored": {-1: [[-1], [11]], 1: [[1], [10]]},
    "real": {-1: [[3, -1]], 1: [[5, 1]]},
}


class Answer(gym.Env):
    """Each step shows a sign, and pays minus the distance from its answer."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    observation_space = Box(-1, 1, (1, 2))

    def __init__(self, actions="real", delay=0.0, fault=None, render_mode=None):
        self.action_space, self.answers = ACTIONS[actions], ANSWERS[actions]
        self.delay, self.fault, self.render_mode, self.total = delay, fault, render_mode, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        self.sign = int(self.np_random.choice([-1, 1]))
        return np.float32([[self.sign, self.steps / 4]])

    def step(self, action):
        assert action in self.action_space, action
        time.sleep(self.delay)
        self.steps, self.total = self.steps + 1, self.total + 1
        reward = -np.abs(action - np.array(self.answers[self.sign])).sum()
        observation = self.observe()
        # A slow environment fails only in a worker, whose parent is the trainer.
        is_due = self.total > 100 and (not self.delay or is_worker())
        if is_due and self.fault:
            observation, reward = FAULTS[self.fault](observation, reward)
        return observation, reward, self.steps == 4, False, {}

    def render(self):
        return np.full((5, 7, 3), 50 * self.steps, np.uint8)


def is_worker():
    return multiprocessing.parent_process() is not None


def interrupt(observation, reward):
    FAULTS["interrupt"] = lambda *unchanged: unchanged
    os.kill(os.getpid(), signal.SIGINT)
    return observation, reward


FAULTS = {
    "exception": lambda *_: {}["the lost key"],
    "exit": lambda *_: sys.exit(0),
    "crash": lambda *_: ctypes.string_at(0),
    "observation": lambda observation, reward: (observation * np.nan, reward),
    "reward": lambda observation, _: (observation, np.inf),
    "shape": lambda observation, reward: (observation[0], reward),
    "interrupt": interrupt,
}


class Endless(gym.Env):
    """One step from the first cell to the second, and then 5 points a step. It reuses its array."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(1)

    def __init__(self, is_truncated):
        self.cell, self.is_truncated = np.zeros(1, np.float32), is_truncated

    def reset(self, *, seed=None, options=None):
        self.cell[0], self.steps = 0, 0
        return self.cell, {}

    def step(self, action):
        reward, self.cell[0], self.steps = 5 * float(self.cell[0]), 1, self.steps + 1
        has_ended = self.steps == 2
        return self.cell, reward, has_ended and not self.is_truncated, has_ended, {}


class Lamp(gym.Env):
    """Name which of two pictures is shown. In colour they are red and blue, of one brightness."""

    action_space = Discrete(2)

    def __init__(self, shape, white=255):
        kind = np.uint8 if white == 255 else np.float32
        self.observation_space = Box(0, white, tuple(shape), kind)
        self.pictures = np.zeros((2, *shape), kind)
        if 3 in shape:
            colours = np.moveaxis(self.pictures, 1 + shape.index(3), 1)
            colours[0, 0], colours[1, 2] = white * 0.114 / 0.299, white
        else:
            self.pictures[0, :2], self.pictures[1, -2:] = white, white

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.integers(2)
        return self.pictures[self.shown], {}

    def step(self, action):
        return self.pictures[self.shown], float(action == self.shown), True, False, {}


gym.register("Answer-v0", Answer)
