"""An agent's network as a PyTorch module. Only this and `paac.nn` import PyTorch."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn
from torch.nn import functional

Weights = dict[str, torch.Tensor]
# An entry of the metadata's `operations`.
Operation = dict[str, Any]
# Normalised inputs are clipped to this many standard deviations.
INPUT_LIMIT = 5
EPSILON = 1e-5


class TorchNetwork(nn.Module):
    """`logits, values = network(observations)`, for a batch of unscaled observations.

    With an LSTM it is `logits, values, state = network(observations, state)`, where `state` is that
    of `nn.LSTMCell`, or None at the start. The values are NaN if the agent has none.

    Its parameters share their memory with `arrays`.
    """

    def __init__(self, arrays: dict[str, Any], metadata: dict[str, Any]) -> None:
        super().__init__()
        weights = {name: torch.as_tensor(array) for name, array in arrays.items()}
        self.register_buffer("input_mean", weights.get("input.mean"))
        self.register_buffer("input_scale", weights.get("input.scale"))
        self.register_buffer("bins", weights.get("bins"))
        self.register_buffer("bin_values", weights.get("bin_values"))
        self.torso, self.policy = _torso(weights, "", metadata), _head(weights, "policy")
        self.lstm = _lstm(weights) if "lstm_input.weight" in weights else None
        self.value_source = metadata["value"]
        if self.value_source == "head":
            self.value = _head(weights, "value")
        if self.value_source == "critic":
            torso = _torso(weights, "critic.", metadata)
            self.critic = nn.Sequential(torso, _head(weights, "critic.value"))

    def forward(self, observations: torch.Tensor, state: Any = None) -> tuple[Any, ...]:
        inputs = observations.to(self.policy.weight.dtype)
        if observations.dtype == torch.uint8:
            inputs = inputs / 255
        if self.input_mean is not None:
            inputs = ((inputs - self.input_mean) * self.input_scale).clip(-INPUT_LIMIT, INPUT_LIMIT)
        features = self.torso(inputs)
        if self.lstm is not None:
            state = self.lstm(features, state)
            features = state[0]
        logits = self.policy(features)
        if self.bin_values is not None:
            logits = logits.unflatten(1, (-1, len(self.bin_values))).softmax(2) @ self.bin_values
        if self.bins is not None:
            means = logits.unflatten(1, (-1, len(self.bins))).softmax(2) @ self.bins
            # The two sides are written apart, since sign() would give no gradient at zero.
            logits = torch.where(means < 0, -(-means).expm1(), means.expm1())
        if self.value_source == "head":
            values = self.value(features)[:, 0]
        elif self.value_source == "critic":
            values = self.critic(inputs)[:, 0]
        elif self.value_source == "action_values":
            values = logits.amax(1)
        else:
            values = torch.full_like(logits[:, 0], torch.nan)
        return (logits, values) if self.lstm is None else (logits, values, state)


def load_into(arrays: dict[str, Any], metadata: dict[str, Any], state: Mapping[str, Any]) -> None:
    """Overwrites an agent's `arrays` with the `state_dict` of its `TorchNetwork`."""
    try:
        TorchNetwork(arrays, metadata).load_state_dict(state)
    except RuntimeError as error:
        raise ValueError(f"these are not the weights of this agent's to_torch(): {error}") from None


class ChannelNorm(nn.Module):
    """LayerNorm over the channels of each position, without a gain or a bias."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        last = functional.layer_norm(inputs.movedim(1, -1), inputs.shape[1:2], eps=EPSILON)
        return last.movedim(-1, 1)


class Add(nn.Module):
    def forward(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return first + second


class Graph(nn.ModuleList):
    """Runs its modules in order. Each reads the values that its entry of `inputs` numbers.

    Value 0 is the graph's input, and value n is the output of the nth module.
    """

    inputs: list[list[int]]

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        values = {0: observations}
        for number, (module, inputs) in enumerate(zip(self, self.inputs), 1):
            values[number] = module(*(values[it] for it in inputs))
            for unused in set(inputs).difference(*self.inputs[number:]):
                del values[unused]
        return values[len(self)]


def _window(op: Operation) -> tuple[int, int, int]:
    return op["kernel"], op["stride"], op["padding"]


def _conv(op: Operation) -> nn.Module:
    return nn.Conv2d(op["input_shape"][0], op["channels"], *_window(op), device="meta")


# The module of each primitive operation. A module on the device "meta" draws no first weights,
# which would move the caller's generator.
MODULES: dict[str, Callable[[Operation], nn.Module]] = {
    "conv": _conv,
    "linear": lambda op: nn.Linear(op["input_shape"][0], op["width"], device="meta"),
    "relu": lambda op: nn.ReLU(),
    "layer_norm": lambda op: ChannelNorm(),
    "max_pool": lambda op: nn.MaxPool2d(*_window(op)),
    "add": lambda op: Add(),
    "flatten": lambda op: nn.Flatten(),
    "rms_norm": lambda op: nn.RMSNorm(op["input_shape"], EPSILON),
}


def _with_weights(module: nn.Module, weights: Weights, names: list[str]) -> nn.Module:
    for name in names:
        setattr(module, name.rpartition(".")[2], nn.Parameter(weights[name]))
    return module


def _head(weights: Weights, name: str) -> nn.Module:
    outputs, inputs = weights[f"{name}.weight"].shape
    module = nn.Linear(inputs, outputs, device="meta")
    return _with_weights(module, weights, [f"{name}.weight", f"{name}.bias"])


def _torso(weights: Weights, prefix: str, metadata: dict[str, Any]) -> nn.Module:
    operations, modules = metadata["operations"], []
    for op in operations:
        module = MODULES[op["op"]](op)
        modules.append(_with_weights(module, weights, [prefix + it for it in op["tensors"]]))
    inputs = [op["inputs"] for op in operations]
    if inputs == [[number] for number in range(len(inputs))]:
        return nn.Sequential(*modules)
    graph = Graph(modules)
    graph.inputs = inputs
    return graph


def _lstm(weights: Weights) -> nn.Module:
    gates, inputs = weights["lstm_input.weight"].shape
    cell = nn.LSTMCell(inputs, gates // 4, device="meta")
    for ours, theirs in [("lstm_input", "ih"), ("lstm_state", "hh")]:
        for tensor in ("weight", "bias"):
            setattr(cell, f"{tensor}_{theirs}", nn.Parameter(weights[f"{ours}.{tensor}"]))
    return cell
