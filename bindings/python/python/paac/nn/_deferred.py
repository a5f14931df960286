"""A tensor whose numbers are computed when something needs them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from paac.nn._graph import Layer, Node

if TYPE_CHECKING:
    from paac.nn._call import Call

# These read no numbers.
METADATA = {
    *(getattr(Tensor, it).__get__ for it in ["shape", "ndim", "dtype", "device", "requires_grad"]),
    *(Tensor.size, Tensor.dim, Tensor.numel, Tensor.__len__),
}
REMEDY = "or leave this module as it was, without paac.nn.accelerate"


class Deferred(Tensor):
    node: Node
    call: Call

    def __new__(cls, node: Node, call: Call) -> Any:
        self = Tensor._make_wrapper_subclass(cls, node.shape, dtype=torch.float32, device="cpu")
        self.call = call
        self.stand_for(node)
        return self

    def stand_for(self, node: Node) -> None:
        self.node = node
        if node.mode.is_enabled and any(it.requires_grad for it in node.weights):
            with torch._C.DisableTorchFunction():
                _Link.apply(self, *node.weights)

    def resolve(self) -> Tensor:
        return self.call.evaluate(self.node)

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function is Tensor.__hash__ or function in METADATA and args[0].node.value is None:
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **kwargs)
        _check_gradient_exists(function, args, kwargs)
        args, kwargs = resolved((args, kwargs))
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **kwargs)

    @classmethod
    def __torch_dispatch__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Serves TorchScript and C++. Autograd is off here, so the numbers serve this call only."""

        def numbers(tensor: Deferred) -> Tensor:
            node = tensor.node
            if node.value is not None:
                return node.value.detach()
            if function._schema.is_mutable:
                raise RuntimeError(f"{function} cannot change this tensor; clone it, {REMEDY}")
            if isinstance(node, Layer):
                return node.program().run(node.pictures, node.weights).detach()
            return node.compute(tensor.call.kernels)

        args, kwargs = tree_map_only(Deferred, numbers, (args, kwargs or {}))
        return function(*args, **kwargs)


def resolved(tree: Any, keeps_skipped: bool = False) -> Any:
    """The same tuples, lists and dicts, with a plain tensor for each deferred one.

    A skipped tensor that is kept can refuse to give a gradient that would be incomplete.
    """

    def plain(tensor: Deferred) -> Tensor:
        is_kept = keeps_skipped and tensor.node.is_skipped and tensor.requires_grad
        return tensor if is_kept else tensor.resolve()

    if type(tree) is Tensor or not any(isinstance(it, Deferred) for it in tree_leaves(tree)):
        return tree
    return tree_map_only(Deferred, plain, tree)


def _check_gradient_exists(function: Any, args: Any, kwargs: Any) -> None:
    if function in (Tensor.retain_grad, Tensor.register_hook):
        inputs = args[0]
    elif function in (torch.autograd.grad, torch.autograd.backward, Tensor.backward):
        inputs = args[1] if function is torch.autograd.grad else kwargs.get("inputs")
    else:
        return
    if any(isinstance(it, Deferred) and it.node.is_skipped for it in tree_leaves(inputs)):
        raise RuntimeError(
            "the kernels ran the layers after this tensor, so it has no gradient from those; call"
            f" its retain_grad() before the next layer, {REMEDY}"
        )


class _Link(torch.autograd.Function):
    """Gives a deferred tensor a history.

    Only what takes that tensor unseen uses it, as another `autograd.Function` does.
    """

    @staticmethod
    def forward(ctx: Any, tensor: Deferred, *weights: Tensor) -> Tensor:
        ctx.mark_dirty(tensor)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*weights)
        ctx.layer = tensor.node
        return tensor

    @staticmethod
    def backward(ctx: Any, of_output: Tensor | None) -> tuple[Tensor | None, ...]:
        layer, weights = ctx.layer, ctx.saved_tensors
        if of_output is None:
            return (None,) * (1 + len(weights))
        if layer.value is not None and layer.value._version:
            raise RuntimeError(
                "a tensor that was changed in place went to an autograd.Function; give that the"
                f" result of the change, {REMEDY}"
            )
        return None, *layer.program().gradients(layer.pictures, weights, of_output)
