"""Gymnasium's spaces as a run stores them, and observations and actions in those spaces."""

import json
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Space
from numpy.typing import ArrayLike, NDArray

from paac import _native

Description: TypeAlias = dict[str, Any]

# Environments write the largest float32 for no bound at all.
HUGE_BOUND = 1e30
# The squares of larger numbers, or of smaller spreads, would not fit float32.
LARGEST_NUMBER = 9e18
LEAST_SPREAD = 1e-15
# float32 has only a few steps in a spread that is a smaller share of the numbers themselves.
LEAST_RELATIVE_SPREAD = 1e-6
# A smaller or longer grid of numbers is more likely a table of features than a picture.
LEAST_COLOUR_SIDE = 16
LEAST_GREY_SIDE = 32
MOST_GREY_ASPECT = 3


class Refusal(ValueError):
    """A mistake of the user's, which the command reports without a traceback."""


def describe(env: gymnasium.Env[Any, Any], reading: str | None) -> Description:
    """`reading` is "Picture" or "Vector". Without one, the shape and the bounds decide."""
    spaces = {
        "observation": _observations(env.observation_space, reading),
        "action": _actions(env.action_space),
        "action_dtype": str(env.action_space.dtype),
    }
    try:
        checked: Description = json.loads(_native.checked_spaces(json.dumps(spaces)))
    except ValueError as error:
        raise Refusal(str(error)) from None
    return checked


def _observations(space: Space[Any], reading: str | None) -> Description:
    if not isinstance(space, Box):
        raise Refusal(
            f"paac takes observations from a Box, and these are from a {type(space).__name__};"
            f" {_flattening(space)}"
        )
    shape = [int(side) for side in space.shape]
    if (reading or _likely_reading(space)) == "Vector":
        return {"type": "Vector", "shape": shape}
    black, white = (float(space.low.min()), float(space.high.max())) if all(shape) else (0, 0)
    if not _picture_sides(shape) or not -HUGE_BOUND < black < white < HUGE_BOUND:
        raise Refusal(
            "a picture has two sides, one channel or three, and bounds for black and white, and"
            f" this Box has the shape {space.shape} and runs from {black} to {white}; change it in"
            " a wrapper, or leave out --observation-type"
        )
    return {"type": "Picture", "shape": shape, "black": black, "white": white}


def _flattening(space: Space[Any]) -> str:
    """The remedy for observations that are not from a Box."""
    if _flattens(space):
        return "use gymnasium.wrappers.FlattenObservation(env)"
    keys = [key for key, it in space.items() if _flattens(it)] if isinstance(space, Dict) else []
    if keys:
        filtered = f"gymnasium.wrappers.FilterObservation(env, {keys!r})"
        return f"for its numbers, use gymnasium.wrappers.FlattenObservation({filtered})"
    return "turn them into arrays with gymnasium.wrappers.TransformObservation"


def _flattens(space: Space[Any]) -> bool:
    try:
        return isinstance(gymnasium.spaces.flatten_space(space), Box)
    except NotImplementedError:
        return False


def _likely_reading(space: Box) -> str:
    shape, sides = list(space.shape), _picture_sides(list(space.shape))
    white = space.high.max(initial=0) if (space.low == 0).all() else None
    if sides and white in (1, 255):
        has_colours = np.prod(shape) == 3 * np.prod(sides)
        is_grey = LEAST_GREY_SIDE <= min(sides) and max(sides) <= MOST_GREY_ASPECT * min(sides)
        if is_grey or has_colours and LEAST_COLOUR_SIDE <= min(sides):
            return "Picture"
    if not sides and white == 255 and len(shape) > 2 and sorted(shape)[-2] >= LEAST_GREY_SIDE:
        raise Refusal(
            f"a picture has one channel or three, and this Box has the shape {space.shape};"
            " drop any alpha channel, and FrameStackObservation, since paac stacks frames itself;"
            " or give --observation-type vector if it is no picture"
        )
    _check_resolution(space)
    return "Vector"


def _check_resolution(space: Box) -> None:
    low, high = (
        np.clip(it.ravel().astype(float), -HUGE_BOUND, HUGE_BOUND) for it in (space.low, space.high)
    )
    least = np.maximum(LEAST_RELATIVE_SPREAD * np.abs(high), LEAST_SPREAD)
    if (narrow := np.flatnonzero((low < high) & (high - low < least))).size:
        at = narrow[0]
        raise Refusal(
            f"number {at} of an observation runs from {low[at]} to {high[at]}, which the network's"
            " float32 cannot tell apart; shift and scale it in gymnasium.wrappers."
            "TransformObservation, or give --observation-type vector to train without it"
        )


def _picture_sides(shape: list[int]) -> list[int] | None:
    if len(shape) == 2 or len(shape) == 3 and shape[2] in (1, 3):
        return shape[:2]
    return shape[1:] if len(shape) == 3 and shape[0] in (1, 3) else None


def _actions(space: Space[Any]) -> Description:
    shape = [int(side) for side in space.shape or ()]
    if isinstance(space, Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, MultiDiscrete):
        nvec, start = space.nvec.ravel().tolist(), space.start.ravel().tolist()
        return {"type": "MultiDiscrete", "nvec": nvec, "start": start, "shape": shape}
    if isinstance(space, Box) and space.dtype in (np.float16, np.float32, np.float64):
        low = [it if it > -HUGE_BOUND else None for it in space.low.ravel().tolist()]
        high = [it if it < HUGE_BOUND else None for it in space.high.ravel().tolist()]
        if max(space.low.max(initial=0).item(), -space.high.min(initial=0).item()) > LARGEST_NUMBER:
            raise Refusal(
                f"an action's numbers must lie within {LARGEST_NUMBER:g} of 0, and these are from"
                f" {space}; scale them in gymnasium.wrappers.TransformAction"
            )
        return {"type": "Box", "low": low, "high": high, "shape": shape}
    kind = f"Box of {space.dtype}" if isinstance(space, Box) else type(space).__name__
    raise Refusal(
        "paac takes actions from a Discrete, a MultiDiscrete or a Box of floats, and these are from"
        f" a {kind}; wrap the environment in gymnasium.wrappers.TransformAction"
    )


def actions(drawn: NDArray[Any], spaces: Description) -> Any:
    """Actions as the environment takes them. The last axis holds a policy's choices or reals."""
    space = spaces["action"]
    if space["type"] == "Box":
        # A missing bound becomes NaN, which `fmax` and `fmin` pass over.
        low, high, center, scale = (
            np.array(space[it], float) for it in ("low", "high", "center", "scale")
        )
        numbers = np.fmin(np.fmax(center + scale * drawn, low), high)
    else:
        numbers = drawn + space["start"]
    shape = (*drawn.shape[:-1], *space.get("shape", ()))
    typed = numbers.astype(spaces["action_dtype"]).reshape(shape)
    # One discrete action is a number, which a dict takes as a key.
    return typed[()] if space["type"] == "Discrete" else typed


def random_action(spaces: Description, draws: np.random.Generator) -> Any:
    """An action that an untrained policy might choose. A Box's own samples can be huge."""
    space = spaces["action"]
    if space["type"] == "Box":
        return actions(draws.uniform(-1, 1, len(space["low"])), spaces)
    return actions(draws.integers(space.get("nvec") or [space["n"]]), spaces)


def frame(observation: ArrayLike, observations: Description) -> bytes:
    """An observation as the trainer stores it: float32 numbers, or a picture's 84x84 bytes."""
    if observations["type"] == "Vector":
        return _array(observation, observations, np.float32).tobytes()
    return _native.picture_frame(picture(observation, observations))


def check_frames(frames: bytes, observations: Description) -> None:
    if observations["type"] == "Vector":
        check_numbers(np.frombuffer(frames, np.float32))


def picture(observation: ArrayLike, observations: Description) -> NDArray[np.uint8]:
    """The picture in bytes, as [height, width, channels]."""
    array, levels = (
        _array(observation, observations),
        (observations["black"], observations["white"]),
    )
    if array.dtype != np.uint8 or levels != (0, 255):
        check_numbers(array)
        array = levels_in_bytes(array, *levels)
    if array.ndim == 3 and array.shape[2] not in (1, 3):
        array = np.moveaxis(array, 0, 2)
    return np.ascontiguousarray(np.atleast_3d(array))


def levels_in_bytes(levels: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    scaled = (levels - float(black)) * (255 / (white - black))
    return np.asarray(np.rint(scaled).clip(0, 255), np.uint8)


def _array(observation: ArrayLike, observations: Description, dtype: Any = None) -> NDArray[Any]:
    shape = tuple(observations["shape"])
    try:
        array = np.asarray(observation, dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(f"an observation is no array of the shape {shape}: {error}") from None
    if array.shape != shape:
        raise ValueError(f"an observation has the shape {array.shape}, and its space has {shape}")
    return array


def check_numbers(observed: NDArray[Any]) -> None:
    if not float(np.abs(observed).max()) <= LARGEST_NUMBER:
        raise FloatingPointError(
            f"an observation is NaN or infinite, or beyond {LARGEST_NUMBER:g}: {observed}"
        )
