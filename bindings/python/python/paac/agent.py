"""Agents that `paac train` made, to play with or to carry into PyTorch."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from paac import _checks, _keywords, _native
from paac._gymnasium import _environments, _spaces
from paac._gymnasium._environments import Maker
from paac._host import Host, logged_number

if TYPE_CHECKING:
    from paac.torch_network import TorchNetwork

Floats: TypeAlias = NDArray[np.float32]
LOG_STD_RANGE = (-5, 2)


def load(path: str | PathLike[str] = "paac.ot", *, seed: int | None = None) -> Agent:
    """Loads a checkpoint, or the latest one of a run's folder. `seed` is that of its actions."""
    return Agent(path, seed=seed)


def input_shape(frames: Sequence[int]) -> tuple[int, ...]:
    """The frame store holds a vector as one frame of one row."""
    return tuple(frames[2:] if list(frames[:2]) == [1, 1] else frames)


class Agent:
    """A trained network on the CPU. It takes one observation, or a batch of them.

    It holds its own copy of the weights. So does its pickle, in which an LSTM's state starts anew.

    Attributes:
        observation_shape: Such as (4, 84, 84): four grey frames of bytes, oldest first. For an
            environment that is not built in, it is the environment's own.
        action_names: The name of each action, or of each output of a factored or Gaussian policy.
        metadata: The game, its protocol and the training settings, as `paac export` writes them.
    """

    def __init__(self, path: str | PathLike[str], *, seed: int | None = None) -> None:
        self._adopt(_native.Agent(path), seed)

    def _adopt(self, network: _native.Agent, seed: int | None) -> None:
        self._network = network
        # What makes the environment, if the user has named it to `paac.train` in this process.
        self._makers: dict[str, Maker] = {}
        self.metadata: dict[str, Any] = {k: json.loads(v) for k, v in self._network.metadata()}
        self.action_names: list[str] = self.metadata["action_names"]
        shape, self._takes_bytes = self._network.input()
        self._input_shape = input_shape(shape)
        discrete = {"type": "Discrete", "n": len(self.action_names), "start": 0}
        built_in = {"observation": {}, "action": discrete, "action_dtype": "int64"}
        self._spaces = self.metadata.get("spaces", built_in)
        self._observations, self._actions = self._spaces["observation"], self._spaces["action"]
        self.observation_shape = tuple(self._observations.get("shape", self._input_shape))
        self._stacks = np.zeros((0, *self._input_shape), np.uint8)
        self._random = np.random.default_rng(seed)

    def __getstate__(self) -> dict[str, Any]:
        checkpoint, file = self._network.to_bytes()
        return {"agent": checkpoint, "file": file, "random": self._random, "stacks": self._stacks}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._adopt(_native.Agent.from_bytes(state["agent"], state["file"]), None)
        self._random, self._stacks = state["random"], state["stacks"]

    def __repr__(self) -> str:
        config, steps = self.metadata["paac_config"], self.metadata["trained_steps"]
        trained = "" if steps is None else f", after {steps:,} steps"
        return f"<paac.Agent of {config['algo']} on {config['env']}{trained}>"

    @property
    def folder(self) -> Path | None:
        """The folder of its run, wherever that is now, or None if it has none."""
        found = self._network.folder()
        return None if found is None else Path(found)

    @property
    def history(self) -> dict[str, NDArray[Any]]:
        """Each column of its run's metrics, up to these weights. An empty cell is NaN."""
        lines = self._network.history()
        if lines is None:
            raise FileNotFoundError(
                "the logs of this agent's run were not found; load a run's own checkpoint, with its"
                " runs/ folder near it"
            )
        return {name: _column(name, cells) for name, *cells in zip(*lines)}

    def __call__(
        self, observations: ArrayLike, episode_starts: ArrayLike = False
    ) -> tuple[Floats, Floats]:
        """Returns the logits or action values, and the values, which are NaN if it has none.

        An agent keeps a state for each row of the batch if it has an LSTM, or stacks pictures. That
        starts anew where `episode_starts` is true, and everywhere when the batch changes its size.
        """
        inputs = self.inputs(observations, episode_starts)
        rows = inputs.shape[: -len(self._input_shape)]
        starts = np.full(rows, episode_starts, bool).ravel().tolist()
        logits, values = self._network.infer(inputs.ravel().view(np.uint8), starts)
        values = np.full(rows, np.nan, np.float32) if values is None else values.reshape(rows)
        return logits.reshape(*rows, -1), values

    def inputs(self, observations: ArrayLike, episode_starts: ArrayLike = False) -> NDArray[Any]:
        """What `to_torch` and exports take for these. Each call adds to a picture's stack."""
        array, shape = np.asarray(observations), self.observation_shape
        if shape not in (array.shape, array.shape[1:]):
            raise ValueError(f"an observation must have the shape {shape}, not {array.shape}")
        rows = array.shape[: array.ndim - len(shape)]
        if self._observations.get("type") == "Picture":
            starts = np.full(rows, episode_starts, bool).ravel()
            array = self._stacked(array.reshape(-1, *shape), starts)
        if self._takes_bytes and array.dtype != np.uint8:
            raise TypeError(f"observations must be uint8 from 0 to 255, not {array.dtype}")
        numbers = array.astype(np.uint8 if self._takes_bytes else np.float32, copy=False)
        if numbers.size and not self._takes_bytes:
            _spaces.check_numbers(numbers)
        return numbers.reshape(*rows, *self._input_shape)

    def _stacked(self, pictures: NDArray[Any], starts: NDArray[np.bool_]) -> NDArray[np.uint8]:
        joined = b"".join(_spaces.frame(it, self._observations) for it in pictures)
        frames = np.frombuffer(joined, np.uint8).reshape(-1, 1, *self._input_shape[1:])
        if len(frames) != len(self._stacks):
            self._stacks = np.repeat(frames, self._input_shape[0], axis=1)
        self._stacks = np.concatenate([self._stacks[:, 1:], frames], axis=1)
        self._stacks[starts] = frames[starts]
        return self._stacks.copy()

    def act(
        self, observations: ArrayLike, episode_starts: ArrayLike = False, *, greedy: bool = False
    ) -> Any:
        """Chooses actions as `paac eval` does, or with `greedy` always the best-rated one."""
        logits, _ = self(observations, episode_starts)
        epsilon = 0 if _checks.flag("greedy", greedy) else self.metadata["epsilon"]
        choose = self._real_numbers if self._actions["type"] == "Box" else self._choices
        return _spaces.actions(choose(logits, epsilon), self._spaces)

    def _choices(self, logits: Floats, epsilon: float | None) -> NDArray[Any]:
        # With Gumbel noise, the largest logit is a draw from the policy.
        noise = self._random.gumbel(size=logits.shape)
        scores = logits + noise if epsilon is None else self._explore(epsilon, noise, logits)
        if "nvec" not in self._actions:
            return np.asarray(scores.argmax(-1, keepdims=True))
        factors = np.split(scores, np.cumsum(self._actions["nvec"])[:-1], axis=-1)
        return np.stack([it.argmax(-1) for it in factors], -1)

    def _real_numbers(self, outputs: Floats, epsilon: float | None) -> NDArray[Any]:
        means, log_stds = np.split(outputs, 2, axis=-1)
        if epsilon is None:
            return np.asarray(self._random.normal(means, np.exp(log_stds.clip(*LOG_STD_RANGE))))
        return self._explore(epsilon, self._random.uniform(-1, 1, means.shape), means)

    def _explore(self, epsilon: float, random: NDArray[Any], own: NDArray[Any]) -> NDArray[Any]:
        return np.where(self._random.random((*own.shape[:-1], 1)) < epsilon, random, own)

    def weights(self) -> dict[str, Floats]:
        """A copy of each tensor, under the name and in the shape that `paac export` gives it."""
        return {name: numbers.reshape(shape) for name, shape, numbers in self._network.weights()}

    def to_torch(self) -> TorchNetwork:
        """A `torch.nn.Module` with a copy of the weights. It needs PyTorch, of any version."""
        from paac.torch_network import TorchNetwork

        return TorchNetwork(self.weights(), self.metadata)

    def with_weights(self, weights: Mapping[str, Any], *, seed: int | None = None) -> Agent:
        """A new agent like this one, with other weights and no run.

        `weights` is the `state_dict()` of a module from `to_torch`, or a dict as from `weights` or
        a `.safetensors` export. A dueling head becomes the plain one that those have.
        """
        if not isinstance(weights, Mapping):
            kind = type(weights).__name__
            raise TypeError(f"weights must be a dict, such as a state_dict(), not a {kind}")
        arrays = self.weights()
        if any(name.startswith("torso.") for name in weights):
            from paac.torch_network import load_into

            load_into(arrays, self.metadata, weights)
        else:
            _copy_into(arrays, weights)
        agent = Agent.__new__(Agent)
        agent._adopt(self._network.with_weights([it.ravel() for it in arrays.values()]), seed)
        agent._makers = self._makers
        return agent

    def save(self, output: str | PathLike[str]) -> None:
        """Writes a new .ot file, or an .onnx or .safetensors one, as `paac export` does."""
        self._network.export(_keywords.flags({"output": output}), Host("export", (), 0))

    def record(
        self, path: str | PathLike[str], env: str | Maker | None = None, **settings: Any
    ) -> Path:
        """Writes an episode to a .gif, or to an .mp4 through ffmpeg, and returns its path.

        `env` and `settings` are as for `paac.evaluate`.
        """
        verbose = settings.pop("verbose", 1)
        self._evaluate(env, {"episodes": 1, **settings, "record": path}, verbose)
        return Path(path).expanduser()

    def _evaluate(
        self, env: str | Maker | None, settings: dict[str, Any], verbose: int
    ) -> dict[str, Any]:
        flags, host = _keywords.flags(settings), Host("eval", settings, verbose)
        with _environments.session(host.note) as session:
            session.makers |= self._makers
            if env is not None:
                stored = self.metadata["paac_config"].get("env_kwargs")
                flags.append(f"--env={session.identify(env, settings.get('env_kwargs', stored))}")
            result: dict[str, Any] = json.loads(self._network.evaluate(flags, host))
        return result


def _column(name: str, cells: list[str]) -> NDArray[Any]:
    try:
        return np.array([logged_number(name, cell) for cell in cells])
    except ValueError:
        # A user may have added a column of text.
        return np.array(cells)


def _copy_into(arrays: dict[str, Floats], weights: Mapping[str, Any]) -> None:
    if unlike := sorted(arrays.keys() ^ weights.keys()):
        raise ValueError(f"weights must have the names of weights(); these differ: {unlike}")
    for name, array in arrays.items():
        if (shape := tuple(np.shape(weights[name]))) != array.shape:
            raise ValueError(f"{name} must have the shape {array.shape}, not {shape}")
        array[...] = weights[name]
