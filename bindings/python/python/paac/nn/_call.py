"""One call of an accelerated module.

The module's own Python runs in every call, so nothing about it can go stale. The operations that
the kernels know are only noted, and run together once anything else needs their result.
"""

from __future__ import annotations

import weakref
from collections.abc import Container, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from paac.nn._deferred import METADATA, Deferred, resolved
from paac.nn._graph import GradMode, Layer, Node, has_saved_tensor_hooks
from paac.nn._kernels import Kernels
from paac.nn._lowering import IN_PLACE, RULES, Unsupported


def is_transformed() -> bool:
    """Whether something in PyTorch wants to see or change each operation."""
    return bool(
        torch.is_autocast_enabled("cpu")
        or torch.jit.is_tracing()
        or torch.autograd.forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or has_saved_tensor_hooks()
    )


def _shares_memory(arguments: Iterable[Any], memory: Container[int]) -> bool:
    for argument in arguments:
        if isinstance(argument, tuple | list):
            if _shares_memory(argument, memory):
                return True
        elif isinstance(argument, Tensor) and _memory_of(argument) in memory:
            return True
    return False


def _memory_of(tensor: Tensor) -> int:
    with torch._C.DisableTorchFunction():
        has_memory = not isinstance(tensor, Deferred) and torch._C._has_storage(tensor)
        return tensor.untyped_storage()._cdata if has_memory else 0


class Call(TorchFunctionMode):
    def __init__(self, kernels: Kernels, has_hooks: bool) -> None:
        super().__init__()
        self.kernels, self.has_hooks = kernels, has_hooks
        self.deferred: list[weakref.ref[Deferred]] = []
        # The weights that a noted operation may yet read, by their memory. They are held, so that
        # no other tensor can come to have that address.
        self.weights: dict[int, Tensor] = {}

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in RULES and (result := self.defer(function, args, kwargs)) is not None:
            return result
        if self.weights and function not in METADATA:
            if not self.pending():
                self.weights.clear()
            elif _shares_memory((*args, *kwargs.values()), self.weights):
                # This function may change those weights.
                self.flush()
        return function(*args, **kwargs)

    def defer(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Tensor | None:
        first = args[0] if args else None
        if not isinstance(first, Tensor):
            return None
        is_conv = function is functional.conv2d
        if not (is_conv or isinstance(first, Deferred) or first.dim() == 4):
            return None
        try:
            if is_transformed():
                raise Unsupported("it runs under autocast, a tracer, a checkpoint or torch.func")
            if self.has_hooks:
                raise Unsupported("a forward hook may want the gradient of an activation")
            mode = GradMode.now()
            operands = [self.operand(it, mode, resolves=is_conv) for it in args]
            node = RULES[function](*operands, **kwargs)
        except Unsupported as reason:
            self.kernels.left.update([str(reason)] * is_conv)
            return None
        except TypeError:
            # It has an argument that the rule lacks, such as `out`.
            return None
        if node is None or node is operands[0]:
            return node and first
        if isinstance(node, Layer):
            if node.operation.name == "linear":
                return node.evaluate(self.kernels)
            self.weights.update((_memory_of(it), it) for it in node.own_weights)
        if function in IN_PLACE or kwargs.get("inplace"):
            # A change in place would have to reach the tensors that share this one's memory.
            if operands[0].is_viewed or operands[0].is_flat:
                return None
            first.stand_for(node)
            return first
        result = Deferred(node, self)
        self.deferred.append(weakref.ref(result))
        return result

    def operand(self, argument: Any, mode: GradMode, resolves: bool) -> Any:
        """A deferred tensor's node, if more operations may be noted after that."""
        if not isinstance(argument, Deferred):
            return argument
        if argument.node.value is None and argument.node.mode == mode and argument.call is self:
            return argument.node
        return argument.resolve() if resolves else argument

    def pending(self) -> list[Node]:
        """The nodes without a value whose tensors something still holds."""
        tensors = [it for reference in self.deferred if (it := reference()) is not None]
        tensors = [it for it in tensors if it.node.value is None]
        self.deferred = list(map(weakref.ref, tensors))
        return sorted((it.node for it in tensors), key=lambda it: it.serial)

    def evaluate(self, node: Node) -> Tensor:
        """The node's value. What was noted after it gets its own, before that value can change."""
        if node.value is None:
            with torch._C.DisableTorchFunction():
                node.evaluate(self.kernels)
                while later := [it for it in self.pending() if it.follows_value]:
                    later[0].evaluate(self.kernels)
        return node.value

    def flush(self) -> None:
        for node in self.pending():
            self.evaluate(node)
        self.weights.clear()

    def run(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        """Calls `function`, and leaves nothing uncomputed that has outlived it."""
        try:
            with self:
                result = function(*args, **kwargs)
        finally:
            self.flush()
        return resolved(result, keeps_skipped=True)
