"""An agent's network as a PyTorch module. No other part of paac imports PyTorch."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

Weights = dict[str, torch.Tensor]
# Normalised inputs are clipped to this many standard deviations.
INPUT_LIMIT = 5


class TorchNetwork(nn.Module):
    """`logits, values = network(observations)`, for a batch of unscaled observations.

    With an LSTM it is `logits, values, state = network(observations, state)`, where `state` is that
    of `nn.LSTMCell`, or None at the start. The values are NaN if the agent has none.
    """

    def __init__(self, arrays: dict[str, Any], metadata: dict[str, Any]) -> None:
        super().__init__()
        weights = {name: torch.tensor(array) for name, array in arrays.items()}
        self.register_buffer("input_mean", weights.get("input.mean"))
        self.register_buffer("input_scale", weights.get("input.scale"))
        self.register_buffer("bins", weights.get("bins"))
        self.register_buffer("bin_values", weights.get("bin_values"))
        self.torso, self.policy = _torso(weights, "", metadata), _layer(weights, "policy")
        self.lstm = _lstm(weights) if "lstm_input.weight" in weights else None
        self.value_source = metadata["value"]
        if self.value_source == "head":
            self.value = _layer(weights, "value")
        if self.value_source == "critic":
            torso = _torso(weights, "critic.", metadata)
            self.critic = nn.Sequential(torso, _layer(weights, "critic.value"))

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


class ChannelNorm(nn.Module):
    """LayerNorm over the channels of each position, without a gain or a bias."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(inputs.movedim(1, -1), inputs.shape[1:2]).movedim(-1, 1)


class ResidualBlock(nn.Module):
    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__()
        first, second = (_layer(weights, f"{name}.conv{it}", padding=1) for it in (1, 2))
        self.branch = nn.Sequential(nn.ReLU(), first, nn.ReLU(), second)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return inputs + self.branch(inputs)


def _layer(weights: Weights, name: str, stride: int = 1, padding: int = 0) -> nn.Module:
    """A convolution or a linear layer, as the weight's shape says."""
    outputs, inputs, *kernel = weights[f"{name}.weight"].shape
    # On this device a layer draws no first weights, which would move the caller's generator.
    if kernel:
        layer = nn.Conv2d(inputs, outputs, kernel, stride, padding, device="meta")
    else:
        layer = nn.Linear(inputs, outputs, device="meta")
    layer.weight, layer.bias = (nn.Parameter(weights[f"{name}.{it}"]) for it in ("weight", "bias"))
    return layer


def _torso(weights: Weights, prefix: str, metadata: dict[str, Any]) -> nn.Module:
    modules = []
    for layer in metadata["layers"]:
        name, stride = prefix + layer["name"], layer["stride"]
        if "impala_stage" in layer:
            modules += [_layer(weights, name, padding=1), nn.MaxPool2d(3, 2, 1)]
            modules += [ResidualBlock(weights, f"{name}.block{it}") for it in (1, 2)]
            modules += [nn.ReLU()] * layer["impala_stage"]["ends_in_relu"]
            continue
        modules += (
            [_layer(weights, name, stride)] if stride else [nn.Flatten(), _layer(weights, name)]
        )
        modules += [ChannelNorm(), nn.ReLU()] if metadata["layer_norm"] else [nn.ReLU()]
    return nn.Sequential(*modules)


def _lstm(weights: Weights) -> nn.Module:
    gates, inputs = weights["lstm_input.weight"].shape
    cell = nn.LSTMCell(inputs, gates // 4, device="meta")
    for ours, theirs in [("lstm_input", "ih"), ("lstm_state", "hh")]:
        for tensor in ("weight", "bias"):
            setattr(cell, f"{tensor}_{theirs}", nn.Parameter(weights[f"{ours}.{tensor}"]))
    return cell
