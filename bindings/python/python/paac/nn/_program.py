"""Operations that the kernels know, and the same operations in PyTorch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Window(NamedTuple):
    kernel: int = 0
    stride: int = 0
    padding: int = 0


class Operation(NamedTuple):
    """A primitive operation of crates/nn."""

    name: str
    # Value 0 is the picture, and value n is the output of the nth operation.
    inputs: tuple[int, ...] = ()
    # Of the output, if it has weights.
    channels: int = 0
    window: Window = Window()

    def __str__(self) -> str:
        side, stride, _ = self.window
        words = [self.name, *[str(self.channels)] * bool(self.channels)]
        return " ".join(words + [f"{side}x{side}/{stride}"] * bool(side))

    def run(self, inputs: Sequence[Tensor], weights: Iterator[Tensor]) -> Tensor:
        """Computes it in PyTorch, and takes any weight and bias from `weights`."""
        first, (_, stride, padding) = inputs[0], self.window
        match self.name:
            case "conv":
                return functional.conv2d(first, next(weights), next(weights), stride, padding)
            case "linear":
                return functional.linear(first, next(weights), next(weights))
            case "max_pool":
                return functional.max_pool2d(first, *self.window)
            case "add":
                return first + inputs[1]
            case "relu":
                return first.relu()
            case _:
                return first.flatten(1)


class Program(NamedTuple):
    """Operations on a batch of bytes, which count as 255ths. Each shape is one row's."""

    picture: tuple[int, ...]
    operations: tuple[Operation, ...]
    output: tuple[int, ...]

    def __str__(self) -> str:
        return f"{'x'.join(map(str, self.picture))} -> {', '.join(map(str, self.operations))}"

    def run(self, pictures: Tensor, weights: Sequence[Tensor]) -> Tensor:
        """Computes it in PyTorch."""
        values, rest = [pictures.float() / 255], iter(weights)
        for operation in self.operations:
            values.append(operation.run([values[it] for it in operation.inputs], rest))
        return values[-1]

    def gradients(
        self, pictures: Tensor, weights: Sequence[Tensor], of_output: Tensor
    ) -> list[Tensor | None]:
        """The weights' gradients by PyTorch, which can be differentiated again."""
        is_differentiable = torch.is_grad_enabled()
        with torch.enable_grad(), torch.autocast("cpu", enabled=False):
            # With views, a weight that is used twice has two gradients, and no hook runs twice.
            views = [it.view_as(it) for it in weights]
            output, wanted = self.run(pictures, views), [it for it in views if it.requires_grad]
        found = iter(torch.autograd.grad(output, wanted, of_output, create_graph=is_differentiable))
        return [next(found) if it.requires_grad else None for it in views]
