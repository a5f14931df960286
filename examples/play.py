"""Plays in Gymnasium with a file from `paac export`, and prints the mean score.

pip install gymnasium ale-py opencv-python-headless onnxruntime safetensors
python play.py agent.onnx [GAMES]
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import ale_py
import cv2
import gymnasium as gym
import numpy as np

Array = Any
# From an observation and the LSTM's state, if there is one, to logits, value and the next state.
# The value is NaN if the agent has none.
Network = Callable[[Array, Array], tuple[Array, float, Array]]
# An entry of the metadata's `operations`.
Operation = dict[str, Any]
FIRST_STATE = np.zeros(512, np.float32)


def play(network: Network, metadata: dict[str, str], seed: int) -> float:
    game, state = Game(metadata, seed), FIRST_STATE
    epsilon = json.loads(metadata["epsilon"])
    while not game.is_over:
        logits, _value, state = network(game.observation, state)
        if epsilon is None:
            # With Gumbel noise, the largest logit is a draw from the policy.
            logits = logits + game.random.gumbel(size=len(logits))
        elif game.random.random() < epsilon:
            logits = game.random.random(len(logits))
        game.step(int(np.argmax(logits)))
    return game.score


def load(path: str) -> tuple[Network, dict[str, str]]:
    return load_onnx(path) if path.lower().endswith(".onnx") else load_safetensors(path)


def load_onnx(path: str) -> tuple[Network, dict[str, str]]:
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    names = [port.name for port in session.get_inputs()]

    def network(observation: Array, state: Array) -> tuple[Array, float, Array]:
        feed = dict(zip(names, [observation[None], state[None]]))
        logits, value, *next_state = session.run(None, feed)
        return logits[0], value[0], next_state[0][0] if next_state else state

    return network, session.get_modelmeta().custom_metadata_map


def windows(op: Operation, x: Array, padding_value: float) -> Array:
    """From `[channels, height, width]` to `[channels, rows, columns, kernel, kernel]`."""
    x = np.pad(x, [(0, 0), *[(op["padding"],) * 2] * 2], constant_values=padding_value)
    every = np.lib.stride_tricks.sliding_window_view(x, (op["kernel"],) * 2, (1, 2))
    return every[:, :: op["stride"], :: op["stride"]]


def convolve(op: Operation, x: Array, weight: Array, bias: Array) -> Array:
    return np.tensordot(weight, windows(op, x, 0), ([1, 2, 3], [0, 3, 4])) + bias[:, None, None]


# Each function takes the operation's entry, its inputs for one observation, and its tensors.
OPERATIONS: dict[str, Callable[..., Array]] = {
    "conv": convolve,
    "linear": lambda op, x, weight, bias: weight @ x + bias,
    "relu": lambda op, x: x.clip(0),
    "layer_norm": lambda op, x: (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5),
    "max_pool": lambda op, x: windows(op, x, -np.inf).max((3, 4)),
    "add": lambda op, x, y: x + y,
    "flatten": lambda op, x: x.ravel(),
    "rms_norm": lambda op, x, gain: gain * x / np.sqrt(np.mean(x * x) + 1e-5),
}


def read_operations(metadata: dict[str, str], weights: dict[str, Array]) -> list[Operation]:
    """The torso's operations. For a file that lacks them, they follow from its `layers`."""
    operations: list[Operation] = json.loads(metadata.get("operations", "[]"))
    if operations:
        return operations

    def then(op: str, name: str = "", **fields: Any) -> None:
        tensors = [f"{name}.weight", f"{name}.bias"] if name else []
        kernel = weights[tensors[0]].shape[-1] if op == "conv" else 3
        usual = {"inputs": [len(operations)], "kernel": kernel, "stride": 1, "padding": 1}
        operations.append({"op": op, "tensors": tensors} | usual | fields)

    for layer in json.loads(metadata["layers"]):
        name, stride, stage = layer["name"], layer["stride"], layer.get("impala_stage")
        if stage:
            then("conv", name)
            then("max_pool", stride=2)
            for block in [1, 2]:
                for conv in [1, 2]:
                    then("relu")
                    then("conv", f"{name}.block{block}.conv{conv}")
                then("add", inputs=[len(operations), len(operations) - 4])
        elif stride:
            then("conv", name, stride=stride, padding=0)
        else:
            then("flatten")
            then("linear", name)
        if not stage and metadata.get("layer_norm") == "true":
            then("layer_norm")
        if not stage or stage["ends_in_relu"]:
            then("relu")
    return operations


def load_safetensors(path: str) -> tuple[Network, dict[str, str]]:
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        weights, metadata = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()
    operations = read_operations(metadata, weights)

    def linear(name: str, x: Array) -> Array:
        return weights[f"{name}.weight"] @ x + weights[f"{name}.bias"]

    def torso(prefix: str, x: Array) -> Array:
        values = [x]
        for op in operations:
            tensors = [weights[prefix + name] for name in op["tensors"]]
            values.append(OPERATIONS[op["op"]](op, *(values[it] for it in op["inputs"]), *tensors))
        return values[-1]

    def value(inputs: Array, features: Array, logits: Array) -> float:
        if "critic.value.weight" in weights:
            return float(linear("critic.value", torso("critic.", inputs))[0])
        if "value.weight" in weights:
            return float(linear("value", features)[0])
        return float(logits.max() if metadata.get("value") == '"action_values"' else np.nan)

    def network(observation: Array, state: Array) -> tuple[Array, float, Array]:
        inputs = observation / np.float32(255) if observation.dtype == np.uint8 else observation
        if "input.mean" in weights:
            inputs = np.clip((inputs - weights["input.mean"]) * weights["input.scale"], -5, 5)
        x = torso("", inputs)
        if "lstm_input.weight" in weights:
            output, cells = np.split(state, 2)
            gates = (linear("lstm_input", x) + linear("lstm_state", output)).reshape(4, -1)
            enter, keep, _, show = 0.5 + 0.5 * np.tanh(gates / 2)
            cells = keep * cells + enter * np.tanh(gates[2])
            x = show * np.tanh(cells)
            state = np.concatenate([x, cells])
        logits = linear("policy", x)
        if (support := weights.get("bin_values", weights.get("bins"))) is not None:
            histograms = logits.reshape(-1, len(support))
            masses = np.exp(histograms - histograms.max(1, keepdims=True))
            logits = masses @ support / masses.sum(1)
        if "bins" in weights:
            logits = np.sign(logits) * np.expm1(np.abs(logits))
        return logits, value(inputs, x, logits), state

    return network, metadata


class Game:
    """One game under the file's protocol and preprocessing. A control task has no rules."""

    def __init__(self, metadata: dict[str, str], seed: int) -> None:
        if "spaces" in metadata:
            sys.exit(
                "this script plays Atari games and control tasks; use paac.load for the others"
            )
        gym.register_envs(ale_py)
        self.env = gym.make(**json.loads(metadata["gym_make"]))
        self.rules, self.random = json.loads(metadata["preprocessing"]), np.random.default_rng(seed)
        self.is_sb3 = self.rules and self.rules["style"] == "sb3"
        if self.rules:
            # Files that lack these keys were trained so.
            self.rules = {"inner_skip": [1, 1], "pool_across_steps": not self.is_sb3} | self.rules
        self.observation, info = self.env.reset(seed=seed)
        self.screens, self.lives = [self.observation], info.get("lives", 0)
        self.score, self.is_over = 0.0, False
        if self.rules:
            for _ in range(self.draw("noops")):
                is_step = self.rules["noop_unit"] == "steps"
                self.hold(0, frames=None if is_step else self.draw("inner_skip"))
            self.serve()
            if not (self.is_sb3 and self.rules["auto_fire"]):
                self.screens = self.screens[:1]
            self.observe(anew=True)

    def step(self, action: int) -> None:
        lives = self.lives
        self.hold(action)
        life_lost = self.lives < lives and not (self.is_sb3 and self.lives == 0)
        if life_lost and self.is_sb3:
            self.hold(0)
        if life_lost:
            self.serve()
        self.observe(anew=life_lost and self.is_sb3)

    def draw(self, rule: str) -> int:
        least, most = self.rules[rule] if self.rules else (1, 1)
        return int(self.random.integers(least, most, endpoint=True))

    def hold(self, action: int, frames: int | None = None) -> None:
        """Keeps the screens to pool, newest first."""
        if frames is None and self.rules and len(set(self.rules["inner_skip"])) > 1:
            gap = self.draw("inner_skip")
            frames = gap + sum(self.draw("inner_skip") for _ in range(3))
        else:
            frames = frames or self.draw("frame_skip")
            gap = frames // 4 if self.is_sb3 and frames >= 12 else 1
        screens = self.screens if self.rules and self.rules["pool_across_steps"] else []
        for _ in range(frames):
            screen, reward, game_over, limit_reached, info = self.env.step(action)
            self.score += float(reward)
            self.is_over, self.lives = game_over or limit_reached, info.get("lives", 0)
            screens.insert(0, screen)
        self.screens = screens[::gap][:2]

    def serve(self) -> None:
        if self.rules["auto_fire"]:
            for action in [1, 2] if self.is_sb3 else [1]:
                self.hold(action)

    def observe(self, anew: bool) -> None:
        if not (self.rules and self.rules["screen_size"]):
            self.observation = self.screens[0]
            return
        pooled = np.max(self.screens, axis=0)
        grey = cv2.cvtColor(pooled, cv2.COLOR_RGB2GRAY) if self.is_sb3 else pooled
        frame = cv2.resize(grey, [self.rules["screen_size"]] * 2, interpolation=cv2.INTER_AREA)
        padding = [0 * frame if self.is_sb3 else frame] * (self.rules["frame_stack"] - 1)
        self.observation = np.array([*(padding if anew else self.observation[1:]), frame])


if __name__ == "__main__":
    agent, games = load(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 30
    scores = [play(*agent, seed) for seed in range(games)]
    print(f"{games} games: mean {np.mean(scores):.1f}, standard deviation {np.std(scores):.1f}")
