"""paac's networks in PyTorch, tuned: channels-last, and bf16 where the processor has it."""

from typing import Any

import torch
from torch import Tensor, nn

from measure.peers.work import Work

# Each convolution's inputs, outputs, kernel and stride.
CONVOLUTIONS = {
    "nature": [(4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)],
    "nips": [(4, 16, 8, 4), (16, 32, 4, 2)],
    "small": [(4, 16, 8, 4), (16, 32, 4, 2)],
}
IMPALA_STAGES = [(4, 16), (16, 32), (32, 32)]
DENSE_WIDTHS = {"nature": 512, "nips": 256, "small": 128, "impala": 256}
LSTM_CELLS = 256


class ResidualBlock(nn.Sequential):
    def __init__(self, channels: int) -> None:
        first, second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        super().__init__(nn.ReLU(), first, nn.ReLU(inplace=True), second)

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + super().forward(inputs)


class ChannelNorm(nn.Module):
    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.layer_norm(inputs.movedim(1, -1), inputs.shape[1:2]).movedim(-1, 1)


def make_torso(work: Work, width: int) -> nn.Module:
    activation = [ChannelNorm()] * work.layer_norm + [nn.ReLU(inplace=True)]
    layers = []
    if work.arch == "impala":
        for inputs, outputs in IMPALA_STAGES:
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(3, 2, 1)]
            layers += [ResidualBlock(outputs), ResidualBlock(outputs)]
        layers.append(nn.ReLU())
    else:
        for convolution in CONVOLUTIONS[work.arch]:
            layers += [nn.Conv2d(*convolution), *activation]
    features = nn.Sequential(*layers)(torch.zeros(1, 4, 84, 84)).numel()
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, width), *activation)


class Network(nn.Module):
    """Calling it gives the torso's features. The LSTM, if any, and the heads are the caller's."""

    def __init__(self, work: Work, actions: int, device: str = "cpu", f32: bool = False) -> None:
        super().__init__()
        self.bf16 = device == "cpu" and torch.cpu._is_avx512_bf16_supported() and not f32
        width = int(work.hidden or DENSE_WIDTHS[work.arch])
        self.torso = make_torso(work, width)
        self.lstm = nn.LSTMCell(width, LSTM_CELLS) if work.lstm else None
        width = LSTM_CELLS if work.lstm else width
        self.policy, self.value = nn.Linear(width, actions), nn.Linear(width, 1)
        for layer in self.modules():
            if isinstance(layer, (nn.Conv2d, nn.Linear)):
                gain = {self.policy: 0.01, self.value: 1.0}.get(layer, 2**0.5)
                nn.init.orthogonal_(layer.weight, gain)
                nn.init.zeros_(layer.bias)
        self.to(device, memory_format=torch.channels_last)

    def forward(self, frames: Tensor) -> Tensor:
        dtype = torch.bfloat16 if self.bf16 else torch.float32
        pixels = frames.contiguous(memory_format=torch.channels_last).to(dtype).div_(255)
        with torch.autocast(frames.device.type, torch.bfloat16, self.bf16):
            return self.torso(pixels).float()

    def draw_actions(self, features: Tensor) -> Tensor:
        return torch.multinomial(self.policy(features).softmax(-1), 1).squeeze(-1)

    def act(self, observations: Any) -> Any:
        """From an array of observations to one of actions, without an LSTM."""
        with torch.inference_mode():
            return self.draw_actions(self(torch.from_numpy(observations))).numpy()
