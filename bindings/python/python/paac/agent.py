"""Agents that `paac train` made, to play with or to carry into PyTorch."""

import json
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from paac import _checks, _native

if TYPE_CHECKING:
    from paac.torch_network import TorchNetwork

Floats: TypeAlias = NDArray[np.float32]


def load(path: str | PathLike[str] = "paac.ot", *, seed: int | None = None) -> "Agent":
    """Loads a checkpoint, or the latest one of a run's folder. `seed` is that of its actions."""
    return Agent(path, seed=seed)


class Agent:
    """A trained network on the CPU. It takes one observation, or a batch of them.

    Attributes:
        observation_shape: Such as (4, 84, 84): four grey frames of bytes, oldest first.
        action_names: The name of each action.
        metadata: The game, its protocol and the training settings, as `paac export` writes them.
    """

    def __init__(self, path: str | PathLike[str], *, seed: int | None = None) -> None:
        self._network = _native.Agent(path)
        self.metadata: dict[str, Any] = {k: json.loads(v) for k, v in self._network.metadata()}
        self.action_names: list[str] = self.metadata["action_names"]
        shape, self._takes_bytes = self._network.input()
        self.observation_shape = tuple(shape[2:] if shape[:2] == [1, 1] else shape)
        self._random = np.random.default_rng(seed)

    def __call__(
        self, observations: ArrayLike, episode_starts: ArrayLike = False
    ) -> tuple[Floats, Floats]:
        """Returns the logits or action values, and the values, which are NaN if it has none.

        An agent with an LSTM keeps a state for each row of the batch. That starts from zero where
        `episode_starts` is true, and everywhere when the batch changes its size.
        """
        array, shape = np.asarray(observations), self.observation_shape
        if shape not in (array.shape, array.shape[1:]):
            raise ValueError(f"an observation must have the shape {shape}, not {array.shape}")
        if self._takes_bytes and array.dtype != np.uint8:
            raise TypeError(f"observations must be uint8 from 0 to 255, not {array.dtype}")
        rows = array.shape[: -len(shape)]
        starts = np.broadcast_to(np.asarray(episode_starts, bool), rows).ravel().tolist()
        raw = array.astype(np.uint8 if self._takes_bytes else np.float32, copy=False).tobytes()
        logits, values = self._network.infer(raw, starts)
        values = np.full(rows, np.nan, np.float32) if values is None else values.reshape(rows)
        return logits.reshape(*rows, -1), values

    def act(
        self, observations: ArrayLike, episode_starts: ArrayLike = False, *, greedy: bool = False
    ) -> NDArray[np.int64]:
        """Chooses actions as `paac eval` does, or with `greedy` always the best-rated one."""
        logits, _ = self(observations, episode_starts)
        epsilon = 0 if _checks.flag("greedy", greedy) else self.metadata["epsilon"]
        # With Gumbel noise, the largest logit is a draw from the policy.
        noise = self._random.gumbel(size=logits.shape)
        if epsilon is None:
            scores = logits + noise
        else:
            explores = self._random.random((*logits.shape[:-1], 1)) < epsilon
            scores = np.where(explores, noise, logits)
        actions: NDArray[np.int64] = scores.argmax(-1)
        return actions

    def weights(self) -> dict[str, Floats]:
        """A copy of each tensor, under the name and in the shape that `paac export` gives it."""
        return {name: numbers.reshape(shape) for name, shape, numbers in self._network.weights()}

    def to_torch(self) -> "TorchNetwork":
        """A `torch.nn.Module` with a copy of the weights. It needs PyTorch, of any version."""
        from paac.torch_network import TorchNetwork

        return TorchNetwork(self.weights(), self.metadata)
