"""Which of PyTorch's calls the kernels know.

A rule has its function's parameters, with a `Node` for each deferred tensor. It gives the node of
the result, or None to leave the call to PyTorch, which then also reports any error.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn
from torch.nn import functional

from paac.nn._graph import Layer, Node, Scaled
from paac.nn._kernels import recover_bytes
from paac.nn._program import Operation, Window

Rule = Callable[..., Node | None]


class Unsupported(Exception):
    """Why a convolution is left to PyTorch."""


def _is_plain(tensor: Any, dimensions: int, *types: torch.dtype) -> TypeGuard[Tensor]:
    return (
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.is_cpu
        and tensor.layout is torch.strided
        and not tensor.is_nested
        and tensor.dim() == dimensions
        and tensor.dtype in (types or (torch.float32,))
        and tensor.numel() > 0
    )


def _is_picture(node: Any) -> TypeGuard[Layer]:
    return isinstance(node, Layer) and not node.is_flat


def _side(size: Any) -> int:
    """The side of a square, or -1."""
    sides = list(size) if isinstance(size, tuple | list) else [size]
    is_square = len(sides) in (1, 2) and all(type(it) is int and it == sides[0] for it in sides)
    return sides[0] if is_square else -1


def _places(shape: tuple[int, ...], window: Window) -> tuple[int, ...]:
    """The height and width of the output, or nothing if the kernels lack this window."""
    kernel, stride, padding = window
    rooms = [length + 2 * padding - kernel for length in shape[2:]]
    is_known = min(kernel, stride) > 0 and 0 <= padding <= kernel // 2 and min(rooms) >= 0
    return tuple(room // stride + 1 for room in rooms) if is_known else ()


def _after(
    first: Layer, operation: Operation, *shape: int, weights: tuple[Tensor, ...] = ()
) -> Layer:
    return Layer(
        shape=(first.shape[0], *shape),
        pictures=first.pictures,
        operation=operation,
        inputs=(first,),
        own_weights=weights,
    )


def _with_bias(weight: Any, bias: Any, dimensions: int) -> tuple[Tensor, ...]:
    if not _is_plain(weight, dimensions):
        return ()
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    return (weight, bias) if _is_plain(bias, 1) and len(bias) == len(weight) else ()


def _as_bytes(input: Any, divisors: tuple[int, ...] = (1,)) -> Scaled | None:
    if isinstance(input, Scaled):
        return input
    if not _is_plain(input, 4, torch.uint8, torch.float32) or input.requires_grad:
        return None
    if input.dtype is torch.uint8:
        copy = input.clone(memory_format=torch.contiguous_format)
        return Scaled(shape=tuple(input.shape), pictures=copy)
    for divisor in divisors:
        if (pictures := recover_bytes(input, divisor)) is not None:
            return Scaled(shape=tuple(input.shape), pictures=pictures, factor=1 / divisor)
    return None


def to(input: Any, dtype: Any = torch.float32) -> Node | None:
    is_bytes = isinstance(input, Tensor) and input.dtype is torch.uint8
    is_known = dtype is torch.float32 and (is_bytes or isinstance(input, Node))
    return (_as_bytes(input) if is_bytes else input) if is_known else None


def scale(step: Callable[..., Tensor], input: Any, other: Any) -> Node | None:
    is_product = step is torch.mul
    # Bytes times an integer stay bytes.
    if type(other) not in ((float,) if is_product else (int, float)) or not 1e-4 < other < 1e4:
        return None
    if torch.get_default_dtype() is not torch.float32 or not (source := _as_bytes(input)):
        return None
    factor = source.factor * other if is_product else source.factor / other
    steps = (*source.steps, (step, other))
    return Scaled(shape=source.shape, pictures=source.pictures, factor=factor, steps=steps)


def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: Any = 1,
) -> Node:
    if not (weights := _with_bias(weight, bias, 4)):
        raise Unsupported("the weights are not float32 on the CPU")
    if not (isinstance(input, Node) or _is_plain(input, 4)) or len(input.shape) != 4:
        raise Unsupported("the input is not a batch of float32 pictures on the CPU")
    channels, depth, kernel, across = weight.shape
    if padding == "valid" or padding == "same" and kernel % 2 and _side(stride) == 1:
        padding = 0 if padding == "valid" else kernel // 2
    window = Window(kernel, _side(stride), _side(padding))
    places = _places(input.shape, window)
    if not places or (across, depth, _side(dilation), groups) != (kernel, input.shape[1], 1, 1):
        raise Unsupported("it has groups, dilation, unequal sides or over half a kernel of padding")
    operation = Operation("conv", (), channels, window)
    if isinstance(input, Layer):
        return _after(input, operation, channels, *places, weights=weights)
    if isinstance(input, Tensor) and input.requires_grad:
        raise Unsupported("the input needs a gradient")
    if not (source := _as_bytes(input, (255, 1))):
        raise Unsupported("the input is neither bytes nor bytes over 255")
    if not math.isclose(source.factor * 255, 1):
        weights = weights[0] * (source.factor * 255), weights[1]
    shape = source.shape[0], channels, *places
    return Layer(shape=shape, pictures=source.pictures, operation=operation, own_weights=weights)


def max_pool2d(
    input: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Node | None:
    if not _is_picture(input) or _side(dilation) != 1 or ceil_mode or return_indices:
        return None
    window = Window(*map(_side, (kernel_size, kernel_size if stride is None else stride, padding)))
    places, operation = _places(input.shape, window), Operation("max_pool", window=window)
    return _after(input, operation, input.shape[1], *places) if places else None


def relu(input: Any, inplace: bool = False) -> Node | None:
    is_known = _is_picture(input) or isinstance(input, Layer) and input.operation.name == "flatten"
    return _after(input, Operation("relu"), *input.shape[1:]) if is_known else None


def add(input: Any, other: Any) -> Node | None:
    if not (_is_picture(input) and _is_picture(other)):
        return None
    if input.shape != other.shape or input.lineage[0] is not other.lineage[0]:
        return None
    inputs, operation = (input, other), Operation("add")
    return Layer(shape=input.shape, pictures=input.pictures, operation=operation, inputs=inputs)


def flatten(input: Any, start_dim: Any = 0, end_dim: Any = -1) -> Node | None:
    if not (_is_picture(input) and start_dim in (1, -3) and end_dim in (3, -1)):
        return None
    input.is_viewed = True
    return _after(input, Operation("flatten"), math.prod(input.shape[1:]))


def reshape(input: Any, *shape: Any) -> Node | None:
    if not _is_picture(input):
        return None
    wanted = tuple(shape[0]) if shape and isinstance(shape[0], tuple | list) else shape
    rows, size = input.shape[0], math.prod(input.shape[1:])
    return flatten(input, 1) if wanted in [(rows, size), (rows, -1), (-1, size)] else None


def contiguous(input: Any) -> Node | None:
    return input if isinstance(input, Node) else None


def linear(input: Any, weight: Any, bias: Any = None) -> Node | None:
    weights = _with_bias(weight, bias, 2) if isinstance(input, Layer) and input.is_flat else ()
    if not weights or weight.shape[1] != input.shape[1]:
        return None
    return _after(input, Operation("linear", (), len(weight)), len(weight), weights=weights)


IN_PLACE = {torch.relu_, Tensor.relu_, Tensor.add_, Tensor.__iadd__}
_FUNCTIONS: dict[Rule, list[Any]] = {
    to: [Tensor.to, Tensor.float],
    partial(scale, torch.div): [torch.div, Tensor.div, Tensor.__truediv__],
    partial(scale, torch.mul): [torch.mul, Tensor.mul, Tensor.__mul__, Tensor.__rmul__],
    conv2d: [functional.conv2d],
    max_pool2d: [functional.max_pool2d],
    relu: [functional.relu, torch.relu, torch.relu_, Tensor.relu, Tensor.relu_],
    add: [torch.add, Tensor.add, Tensor.add_, Tensor.__add__, Tensor.__iadd__],
    flatten: [torch.flatten, Tensor.flatten],
    reshape: [torch.reshape, Tensor.reshape, Tensor.view],
    contiguous: [Tensor.contiguous],
    linear: [functional.linear],
}
RULES = {function: rule for rule, functions in _FUNCTIONS.items() for function in functions}
