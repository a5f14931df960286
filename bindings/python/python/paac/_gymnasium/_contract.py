"""Checks of what an environment's `reset`, `step` and `render` return."""

from typing import Any, TypeAlias

import gymnasium
import numpy as np
from numpy.typing import NDArray

from paac._gymnasium._spaces import Refusal

Env: TypeAlias = gymnasium.Env[Any, Any]

# The squares of larger returns would not fit float32.
LARGEST_REWARD = 1e16
LONGEST_SCREEN_SIDE = 4096


def reset(env: Env, seed: int | None) -> Any:
    """Returns the first observation."""
    result: Any = env.reset(seed=seed)
    if not isinstance(result, tuple | list) or len(result) != 2 or np.ndim(result[1]) > 0:
        raise TypeError(f"reset must return (observation, info), and it returned {_shown(result)}")
    return result[0]


def step(env: Env, action: Any) -> tuple[Any, float, bool, bool]:
    """Returns the observation, the reward, and whether the episode was terminated or truncated."""
    result = env.step(action)
    try:
        observation, given, terminated, truncated, _ = result
    except (TypeError, ValueError):
        raise TypeError(
            "step must return (observation, reward, terminated, truncated, info),"
            f" and it returned {_shown(result)}"
        ) from None
    return (
        observation,
        reward(given),
        _flag(terminated, "terminated"),
        _flag(truncated, "truncated"),
    )


def reward(given: Any) -> float:
    number = given if type(given) is float else _number(given, "a reward")
    if not abs(number) <= LARGEST_REWARD:
        raise FloatingPointError(
            f"a reward is NaN or infinite, or beyond {LARGEST_REWARD:g}: {number}"
        )
    return number


def _flag(given: Any, name: str) -> bool:
    return given if type(given) is bool else bool(_number(given, name))


def _number(given: Any, name: str) -> float:
    """An array or a tensor that holds one number counts as that number."""
    try:
        return float(given.item() if hasattr(given, "item") else np.asarray(given).item())
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"{name} must be one number, and step gave {_shown(given)}") from None


def rendering(env: Env) -> NDArray[Any]:
    """Returns `[height, width, channels]`, with one channel or three, in its own levels."""
    try:
        given: Any = env.render()
    except gymnasium.error.DependencyNotInstalled as error:
        raise Refusal(str(error)) from None
    picture = np.asarray(given)
    if picture.ndim == 3 and picture.shape[2] not in (1, 3, 4) and len(picture) in (1, 3, 4):
        picture = np.moveaxis(picture, 0, 2)
    if (
        picture.dtype.kind not in "biuf"
        or picture.ndim not in (2, 3)
        or picture.shape[2:] not in [(), (1,), (3,), (4,)]
        or not 0 < min(picture.shape) <= max(picture.shape) <= LONGEST_SCREEN_SIDE
    ):
        raise ValueError(
            "under render_mode='rgb_array', render must return a picture of up to"
            f" {LONGEST_SCREEN_SIDE} pixels a side, and it returned {_shown(given)}"
        )
    picture = np.atleast_3d(picture)[..., :3]
    if picture.dtype != np.uint8 and not -0.5 <= picture.min() <= picture.max() < 256:
        raise ValueError(
            "a rendering's levels must run from 0 to 255, or as floats from 0 to 1,"
            f" and these run from {picture.min()} to {picture.max()}"
        )
    return picture


def _shown(value: Any) -> str:
    if shape := getattr(value, "shape", None):
        return f"an array of the shape {tuple(shape)}"
    if isinstance(value, tuple | list):
        return f"{len(value)} values"
    return f"{value!r:.80}"
