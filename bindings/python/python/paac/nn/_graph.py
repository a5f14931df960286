"""The operations that a call has asked for and that have not run yet."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks

from paac.nn._kernels import Kernels
from paac.nn._program import Operation, Program


def has_saved_tensor_hooks() -> bool:
    """A checkpoint has them. PyTorch's older releases cannot say."""
    top = getattr(torch._C._autograd, "_top_saved_tensors_default_hooks", None)
    return bool(top and top(True))


class GradMode(NamedTuple):
    is_enabled: bool
    is_inference: bool

    @staticmethod
    def now() -> GradMode:
        return GradMode(torch.is_grad_enabled(), torch.is_inference_mode_enabled())

    @contextmanager
    def again(self) -> Iterator[None]:
        """Restores the state in which an operation was asked for."""
        has_hooks = has_saved_tensor_hooks()
        if self == GradMode.now() and not has_hooks and not torch.is_autocast_enabled("cpu"):
            yield
            return
        with (
            torch.inference_mode(self.is_inference),
            torch.set_grad_enabled(self.is_enabled),
            torch.autocast("cpu", enabled=False),
            saved_tensors_hooks(Tensor.detach, lambda it: it) if has_hooks else nullcontext(),
        ):
            yield


@dataclass(eq=False, kw_only=True)
class Node:
    shape: tuple[int, ...]
    # Our own copy of the bytes that it comes from.
    pictures: Tensor
    mode: GradMode = field(default_factory=GradMode.now)
    serial: int = field(default_factory=itertools.count().__next__)
    value: Tensor | None = None
    # Whether the kernels computed a later node without this one's value.
    is_skipped: bool = False

    @property
    def weights(self) -> list[Tensor]:
        """All that it depends on."""
        return []

    @property
    def follows_value(self) -> bool:
        """Whether a layer below has been computed, so that PyTorch must go on from there."""
        return False

    def compute(self, kernels: Kernels) -> Tensor:
        raise NotImplementedError

    def evaluate(self, kernels: Kernels) -> Tensor:
        if self.value is None:
            with self.mode.again():
                self.value = self.compute(kernels)
        return self.value


@dataclass(eq=False, kw_only=True)
class Scaled(Node):
    """The bytes as floats, times `factor`, which some `steps` in PyTorch give to the bit."""

    factor: float = 1
    steps: tuple[tuple[Callable[..., Tensor], float], ...] = ()

    def compute(self, kernels: Kernels) -> Tensor:
        floats = self.pictures.float()
        for step, number in self.steps:
            floats = step(floats, number)
        return floats


@dataclass(eq=False, kw_only=True)
class Layer(Node):
    """The output of an operation. Without `inputs`, it is a convolution of the pictures."""

    operation: Operation
    inputs: tuple[Layer, ...] = ()
    own_weights: tuple[Tensor, ...] = ()
    # Whether a flattening shares its memory.
    is_viewed: bool = False

    def __post_init__(self) -> None:
        # The layers that it depends on, in order.
        below = {it for first in self.inputs for it in first.lineage}
        self.below: list[Layer] = sorted(below, key=lambda it: it.serial)

    @property
    def lineage(self) -> list[Layer]:
        return [*self.below, self]

    @property
    def weights(self) -> list[Tensor]:
        return [weight for layer in self.lineage for weight in layer.own_weights]

    @property
    def follows_value(self) -> bool:
        return any(it.value is not None for it in self.below)

    @property
    def is_flat(self) -> bool:
        return len(self.shape) == 2

    def program(self) -> Program:
        numbers = {layer: number for number, layer in enumerate(self.lineage, 1)}
        operations = (
            layer.operation._replace(inputs=tuple(numbers[it] for it in layer.inputs) or (0,))
            for layer in numbers
        )
        return Program(tuple(self.pictures.shape[1:]), tuple(operations), self.shape[1:])

    def compute(self, kernels: Kernels) -> Tensor:
        is_view = self.is_flat and not self.own_weights
        if is_view or self.follows_value:
            inputs = [it.evaluate(kernels) for it in self.inputs]
            return self.operation.run(inputs, iter(self.own_weights))
        for layer in self.below:
            layer.is_skipped = True
        weights = self.weights
        if len(weights) == 2 and math.prod(self.shape) > self.pictures.numel():
            # Writing out so much would take longer than PyTorch's one convolution does.
            kernels.left["what follows the first convolution is not known to the kernels"] += 1
            return self.program().run(self.pictures, weights)
        return kernels.run(self.program(), self.pictures, weights)
