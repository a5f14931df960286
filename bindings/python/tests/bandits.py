"""Environments of one or a few steps, each with some habit that users' environments have."""

import ctypes
import os
import random
import signal
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete


class Bandit(gym.Env):
    """It shows a sign, and pays `prize` for the action that names it."""

    observation_space, action_space = Box(-np.inf, np.inf, (1,)), Discrete(2)

    def __init__(self, prize=1.0, length=1, delay=0.0):
        self.prize, self.length, self.delay = prize, length, delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        self.answer = int(self.np_random.integers(2))
        return np.float32([2 * self.answer - 1])

    def reward(self, action):
        return self.prize * float(action == self.answer)

    def step(self, action):
        if self.delay:
            time.sleep(self.delay)
        reward, self.steps = self.reward(action), self.steps + 1
        return self.observe(), reward, self.steps == self.length, False, {}


class Constant(Bandit):
    def reward(self, action):
        return self.prize


def hard():
    return Constant(1.0)


def easy():
    return Constant(100.0)


class Gamble(Bandit):
    """One action pays 3, and the other 50 one time in five, both times `prize`."""

    def reward(self, action):
        return self.prize * (3.0 if action == 0 else 50.0 * (self.np_random.random() < 0.2))


class Drawing(Bandit):
    """Its rewards come from a global generator, from step `first` of an episode on."""

    def __init__(self, source, first=0, delay=3e-4):
        super().__init__(length=first + 2, delay=delay)
        self.source, self.first = source, first
        self.offset = self.draw()

    def draw(self):
        if self.source == "torch":
            import torch

            return torch.rand(1).item()
        return {"numpy": np.random.randn, "random": random.random}[self.source]()

    def reward(self, action):
        return self.offset + self.draw() if self.steps >= self.first else 0.0


class Wandering(Bandit):
    """It moves to `folder` as it starts an episode, and reads its prize there in each step."""

    def __init__(self, folder):
        super().__init__(delay=1e-4)
        self.folder = folder

    def reset(self, **arguments):
        os.chdir(self.folder)
        return super().reset(**arguments)

    def reward(self, action):
        return float(Path("prize").read_text())


class Blocking(Bandit):
    """After 100 steps it says so in a file, and never returns."""

    total = 0

    def __init__(self, how="sleep", delay=0.0):
        super().__init__(delay=delay)
        self.how = how

    def step(self, action):
        self.total += 1
        if self.total > 100:
            Path(f"blocked-{os.getpid()}").touch()
        while self.total > 100:
            # A call through PyDLL holds the GIL.
            (ctypes.PyDLL(None).sleep if self.how == "native" else time.sleep)(1000)
        return super().step(action)


class Deaf(Bandit):
    """Its first reset takes the signals, in Python or in native code as SDL does."""

    has_started = False

    def __init__(self, how):
        super().__init__(length=10**9, delay=1e-3)
        self.how = how

    def reset(self, **arguments):
        for number in [] if self.has_started else [signal.SIGINT, signal.SIGTERM]:
            if self.how == "native":
                ctypes.CDLL(None).signal(number, ctypes.c_void_p(signal.SIG_IGN))
            else:
                signal.signal(number, lambda *_: None)
        self.has_started = True
        return super().reset(**arguments)

    def reward(self, action):
        if self.steps == 100:
            Path("playing").touch()
        return 0.0


class Threaded(Bandit):
    """Each step needs a thread of this process, which a fork does not have."""

    def __init__(self, pool):
        super().__init__(delay=3e-4)
        self.pool = pool

    def reward(self, action):
        return self.pool.submit(threading.get_ident).result() * 0.0


class Torching(Bandit):
    """Each step multiplies matrices on two of PyTorch's threads."""

    def __init__(self):
        import torch

        super().__init__(delay=2e-3)
        torch.set_num_threads(2)
        self.matrix = torch.ones(256, 256)

    def reward(self, action):
        return (self.matrix @ self.matrix).exp2().isinf().float().mean().item()


class Lit(Bandit):
    """Its rendering is black on the left, and half as bright as `white` on the right."""

    metadata = {"render_modes": ["rgb_array"]}

    def __init__(self, dtype, white, layout="hwc", render_mode=None):
        super().__init__()
        self.render_mode, picture = render_mode, np.zeros((6, 8, 4), dtype)
        picture[:, 4:] = white * 0.4 if dtype != "bool" else True
        layouts = {"hwc": picture[..., :3], "alpha": picture, "grey": picture[..., 0], "none": None}
        self.picture = (layouts | {"chw": np.moveaxis(picture[..., :3], 2, 0)})[layout]

    def render(self):
        return self.picture


class Aiming(Bandit):
    """It pays minus the distance of each of an action's numbers from `best`."""

    def __init__(self, low, high, best, dtype="float32"):
        super().__init__()
        bounds = (np.array(it, float).astype(dtype) for it in (low, high))
        self.action_space, self.best = Box(*bounds, dtype=dtype), best

    def reward(self, action):
        assert action in self.action_space, action
        return -float(np.abs(action - self.best).sum())


class Faint(Aiming):
    """Its observations are small beside the 0.003 that format version 2 adds to their spread."""

    def __init__(self):
        super().__init__([5, -0.1, "-inf"], ["inf", 0.1, 2], [6, 0.1, 0], "float64")

    def observe(self):
        return super().observe() * np.float32(1e-3)


class Table(Bandit):
    """The sign is in which of two neighbouring cells of a table is lit."""

    def __init__(self, shape=(4, 128), white=255):
        super().__init__()
        self.observation_space = Box(0, white, tuple(shape), np.uint8 if white == 255 else float)

    def observe(self):
        super().observe()
        table = np.zeros_like(self.observation_space.low)
        table.flat[self.answer] = self.observation_space.high.flat[0]
        return table
