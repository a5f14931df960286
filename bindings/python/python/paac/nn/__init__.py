"""paac's CPU kernels for a PyTorch module of your own. Importing this imports PyTorch.

self.network = paac.nn.accelerate(self.network)
"""

from __future__ import annotations

import functools
import inspect
import threading
import warnings
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import torch
from torch import nn

from paac.nn._call import Call
from paac.nn._kernels import Kernels

__all__ = ["accelerate", "describe"]

Module = TypeVar("Module", bound=nn.Module)
PRECISIONS = ("int16", "f32")


class _Thread(threading.local):
    is_in_call = False


_thread = _Thread()


def accelerate(module: Module, precision: Literal["int16", "f32"] = "int16") -> Module:
    """Makes the module's convolutions on pictures of bytes run on paac's kernels, and returns it.

    Its parameters, `state_dict` and function stay the same, and so do its copies and pickles. The
    kernels take convolutions, ReLUs, max-pools, residual sums and the linear layer above those,
    under autograd. PyTorch runs all else. `describe` says which was which.

    Args:
        module: A network, or any module that holds some, such as an agent or a policy. Its methods
            are covered, and those of the modules in it.
        precision: Products of 16-bit integers, which err by under 5e-3 of a tensor's norm, or of
            floats, which are slower.
    """
    if not isinstance(module, nn.Module) or isinstance(module, torch.jit.ScriptModule):
        raise TypeError(
            f"accelerate takes an nn.Module that is not compiled, not a {type(module).__name__};"
            " of a Stable-Baselines3 model, give the policy"
        )
    if precision not in PRECISIONS:
        raise ValueError(f"precision is {precision!r}; give one of {PRECISIONS}")
    kernels = Kernels(precision)
    for part in module.modules():
        if part is module or not isinstance(part, nn.Conv2d) and _has_convolutions(part):
            if not isinstance(part, torch.jit.ScriptModule | torch.fx.GraphModule):
                part.__class__ = _accelerated(getattr(part, "_paac_class", part.__class__))
                part._paac_kernels = kernels
    if not _has_convolutions(module):
        _warn_once(kernels, "it has no Conv2d", stacklevel=3)
    return module


def describe(module: nn.Module) -> str:
    """What the calls of an accelerated module so far ran on the kernels, and what they did not."""
    if not isinstance(kernels := getattr(module, "_paac_kernels", None), Kernels):
        raise TypeError("this module is not accelerated; give it to paac.nn.accelerate first")
    lines = [f"Kernels, {count}x: {program}" for program, count in kernels.taken.items()]
    lines += [f"PyTorch, {count}x: a convolution, as {why}" for why, count in kernels.left.items()]
    return "\n".join(lines) or "No convolution has run yet."


def _has_convolutions(module: nn.Module) -> bool:
    return any(isinstance(it, nn.Conv2d) for it in module.modules())


def _warn_once(kernels: Kernels, reason: str, stacklevel: int) -> None:
    if not kernels.has_warned:
        kernels.has_warned = True
        warnings.warn(f"paac.nn leaves all of this module to PyTorch: {reason}", None, stacklevel)


@functools.cache
def _accelerated(base: Any) -> Any:
    """A subclass whose methods, but for those that every module has, each run as a `Call`."""

    def reduce(self: nn.Module, protocol: int) -> Any:
        make, arguments, *state = base.__reduce_ex__(self, max(protocol, 2))
        is_usual = make.__name__ == "__newobj__"
        return (_new, (base,), *state) if is_usual else (make, arguments, *state)

    names = [it for it in dir(base) if not it.startswith("_") and not hasattr(nn.Module, it)]
    names = [it for it in names if inspect.isfunction(inspect.getattr_static(base, it))]
    members = {name: _as_call(base, name) for name in [*names, "__call__"]}
    members |= {name: getattr(base, name) for name in ["__module__", "__qualname__", "__doc__"]}
    own = {"_paac_class": base, "_paac_kernels": None, "__reduce_ex__": reduce}
    return type(base.__name__, (base,), members | own)


def _new(base: Any) -> nn.Module:
    """Pickles name this function."""
    return object.__new__(_accelerated(base))


def _as_call(base: type[nn.Module], name: str) -> Callable[..., Any]:
    @functools.wraps(getattr(base, name))
    def method(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        function = getattr(base, name)
        # A slice of a Sequential is a new module of the same class, and has no kernels.
        kernels = self._paac_kernels
        if torch.compiler.is_compiling() or kernels is None or _thread.is_in_call:
            return function(self, *args, **kwargs)
        # A hook may keep an activation, and later ask for its gradient.
        has_hooks = torch.is_grad_enabled() and any(it._forward_hooks for it in self.modules())
        _thread.is_in_call = True
        try:
            result = Call(kernels, has_hooks).run(function, self, *args, **kwargs)
        finally:
            _thread.is_in_call = False
        if kernels.left and not kernels.taken:
            _warn_once(kernels, next(iter(kernels.left)), stacklevel=3)
        return result

    return method
