"""Networks as users write them, pictures for them, and the comparison with a plain copy."""

import copy
import functools
import random

import numpy as np
import torch
from torch import nn

import paac

# The limits of docs/performance.md, as shares of each tensor's norm.
LIMITS = {"f32": 1e-4, "int16": 5e-3}


def relu(is_smooth, inplace=False):
    """In a smooth network no rounding can switch a unit, or change a max-pool's choice."""
    return nn.Identity() if is_smooth else nn.ReLU(inplace)


def max_pool(is_smooth, kernel, stride, padding):
    return nn.MaxPool2d(1, stride) if is_smooth else nn.MaxPool2d(kernel, stride, padding)


def nature(is_smooth=False):
    convs = [nn.Conv2d(4, 32, 8, 4), nn.Conv2d(32, 64, 4, 2), nn.Conv2d(64, 64, 3)]
    layers = [it for conv in convs for it in (conv, relu(is_smooth))]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(3136, 512), relu(is_smooth))


def small(frames=4):
    """For `sprites`."""
    convs = [nn.Conv2d(frames, 8, 4, 2), nn.ReLU(), nn.Conv2d(8, 20, 3), nn.ReLU()]
    return nn.Sequential(*convs, nn.Flatten(), nn.Linear(500, 24), nn.ReLU())


class Residual(nn.Module):
    def __init__(self, channels, is_smooth):
        super().__init__()
        self.first = nn.Conv2d(channels, channels, 3, padding=1)
        self.second = nn.Conv2d(channels, channels, 3, padding="same")
        self.relu = relu(is_smooth)

    def forward(self, x):
        y = self.second(self.relu(self.first(self.relu(x))))
        y += x
        return y


class Impala(nn.Module):
    def __init__(self, is_smooth=False):
        super().__init__()
        self.layers, self.relu, self.dense = nn.ModuleList(), relu(is_smooth), nn.Linear(3872, 256)
        for inputs, channels in [(4, 16), (16, 32), (32, 32)]:
            self.layers += [nn.Conv2d(inputs, channels, 3, padding=1), max_pool(is_smooth, 3, 2, 1)]
            self.layers += [Residual(channels, is_smooth) for _ in range(2)]

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return self.relu(self.dense(self.relu(x.view(x.size(0), -1))))


def random_network(seed, is_smooth):
    """A network that the kernels can take whole, and pictures for it."""
    draw = random.Random(seed)
    shape = draw.choice([1, 3, 4]), draw.randint(9, 24), draw.randint(9, 24)
    pictures, network = sprites(draw.choice([1, 5, 40]), seed, shape), nn.Sequential()
    for kind in ["conv", *draw.choices(["conv", "pool", "residual"], k=draw.randint(0, 3))]:
        _, channels, *sides = network(pictures[:1] / 255).shape
        kernel = draw.randint(1, min(8, *sides))
        window = kernel, draw.choice([1, 2, 3, kernel]), draw.randint(0, kernel // 2)
        if kind == "conv":
            width = draw.choice([3, 16, 20, 70])
            network.append(nn.Conv2d(channels, width, *window, bias=draw.random() < 0.7))
        else:
            network.append(
                max_pool(is_smooth, *window) if kind == "pool" else Residual(channels, is_smooth)
            )
        if draw.random() < 0.6:
            network.append(relu(is_smooth, inplace=draw.random() < 0.5))
    features = network(pictures[:1] / 255).numel()
    network.extend([nn.Flatten(), nn.Linear(features, draw.choice([1, 33, 128]))])
    return network, pictures


def sprites(rows=6, seed=0, shape=(4, 16, 16)):
    """A little noise on a flat ground, so that some patches repeat."""
    generator = torch.Generator().manual_seed(seed)
    noise = torch.randint(256, (rows, *shape), generator=generator, dtype=torch.uint8)
    return torch.where(torch.rand(noise.shape, generator=generator) < 0.05, noise, 90)


@functools.cache
def screens(rows):
    envs = paac.AtariVectorEnv("qbert", rows)
    envs.reset(seed=1)
    for actions in np.random.default_rng(1).integers(6, size=(60, rows)):
        observations = envs.step(actions)[0]
    return torch.from_numpy(observations)


def gradients(module, output):
    """The output, and the gradients of a loss that weighs each of its numbers differently."""
    module.zero_grad()
    factors = torch.rand(output.shape, generator=torch.Generator().manual_seed(1))
    (output * factors).sum().backward()
    return [output.detach(), *(it.grad for it in module.parameters())]


def assert_close(ours, theirs, limit=LIMITS["f32"]):
    for index, (found, expected) in enumerate(zip(ours, theirs, strict=True)):
        assert (found is None) == (expected is None), index
        if expected is not None:
            assert found.shape == expected.shape, index
            assert (found - expected).norm() <= limit * expected.norm(), index


def passes(module):
    """How many the kernels have made."""
    lines = paac.nn.describe(module).splitlines()
    return sum(int(it.split()[1][:-2]) for it in lines if it.startswith("Kernels"))


def compare(plain, use):
    """Asserts that `use` gives the same tensors with a copy in f32, and returns that copy."""
    fast = paac.nn.accelerate(copy.deepcopy(plain), "f32")
    assert_close(use(fast), use(plain))
    return fast
