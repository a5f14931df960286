"""Runs programs on the native kernels, under autograd."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from paac import _native
from paac.nn._program import Program

# A module keeps the kernels of this many networks, each of which has some copies of its weights.
MOST_KERNELS = 16

_native.share_threads_with(torch._C.__file__)


def _arrays(tensors: Sequence[Tensor]) -> list[Any]:
    return [it.detach().contiguous().numpy() for it in tensors]


def _empty(shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="cpu")


# Freeing one large block makes glibc keep freed memory of that size. Else it would give each
# minibatch's pictures and gradients back to the system, and their pages would fault in the next.
_empty([31 << 20], torch.uint8)


def recover_bytes(floats: Tensor, divisor: int) -> Tensor | None:
    """The bytes that give these `floats` when they are divided by `divisor`, if there are such."""
    found, (array,) = _empty(floats.shape, torch.uint8), _arrays([floats])
    fits = _native.recover_bytes(array, divisor, found.numpy(), torch.get_num_threads())
    return found if fits else None


class Kernels:
    """What an accelerated module keeps between calls. No result depends on it."""

    def __init__(self, precision: str) -> None:
        self.precision = precision
        self.idle: dict[Hashable, _native.Kernels] = {}
        # The passes of each program, and the convolutions that PyTorch ran for each reason.
        self.taken: Counter[Program] = Counter()
        self.left: Counter[str] = Counter()
        self.has_warned = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernels, (self.precision,)

    def run(self, program: Program, pictures: Tensor, weights: Sequence[Tensor]) -> Tensor:
        self.taken[program] += 1
        # Networks of one shape, such as a target and its source, each keep their packed weights.
        owner = tuple(id(it) for it in weights if isinstance(it, nn.Parameter))
        runner = _Runner(self, program, owner)
        if torch.is_grad_enabled() and any(it.requires_grad for it in weights):
            return _OnKernels.apply(runner, pictures, *weights)
        return runner.forward(pictures, weights, records=False)[0]


class _Runner:
    """The passes of one program."""

    def __init__(self, kernels: Kernels, program: Program, owner: Hashable) -> None:
        self.idle, self.program, self.key = kernels.idle, program, (program, owner)
        self.may_use_int16 = kernels.precision == "int16"

    @contextmanager
    def native(self) -> Iterator[_native.Kernels]:
        """A second thread finds none idle, and makes its own."""
        picture, operations, _ = self.program
        native = self.idle.pop(self.key, None)
        native = native or _native.Kernels(picture, operations, self.may_use_int16)
        yield native
        self.idle[self.key] = native
        for oldest in list(self.idle)[:-MOST_KERNELS]:
            self.idle.pop(oldest, None)

    def forward(
        self, pictures: Tensor, weights: Sequence[Tensor], records: bool
    ) -> tuple[Tensor, Any]:
        output, threads = _empty((len(pictures), *self.program.output)), torch.get_num_threads()
        with self.native() as native:
            arrays = _arrays(weights), pictures.numpy(), output.numpy()
            return output, native.forward(*arrays, records, threads)

    def backward(self, weights: Sequence[Tensor], recording: Any, of_output: Any) -> list[Tensor]:
        gradients, threads = [_empty(it.shape) for it in weights], torch.get_num_threads()
        with self.native() as native:
            native.backward(_arrays(weights), recording, of_output, _arrays(gradients), threads)
        return gradients


class _OnKernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, runner: _Runner, pictures: Tensor, *weights: Tensor) -> Tensor:
        ctx.save_for_backward(pictures, *weights)
        ctx.runner = runner
        output, ctx.recording = runner.forward(pictures, weights, records=True)
        return output

    @staticmethod
    def backward(ctx: Any, of_output: Tensor) -> tuple[Tensor | None, ...]:
        runner, (pictures, *weights) = ctx.runner, ctx.saved_tensors
        # The recording is freed now, as PyTorch's buffers are. A retained graph records again.
        recording, ctx.recording = ctx.recording, None
        try:
            array = None if torch.is_grad_enabled() else _arrays([of_output])[0]
        except (RuntimeError, TypeError):
            # Such as a batch of gradients under vmap, which has no memory of its own.
            array = None
        if array is None:
            return None, None, *runner.program.gradients(pictures, weights, of_output)
        recording = recording or runner.forward(pictures, weights, records=True)[1]
        return None, None, *runner.backward(weights, recording, array)
