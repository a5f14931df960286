"""Gymnasium's spaces as a run stores them, and observations as the network takes them."""

from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Space
from numpy.typing import ArrayLike, NDArray

from paac import _native

Description: TypeAlias = dict[str, Any]

# Environments write the largest float32 for no bound at all.
HUGE_BOUND = 1e30
# A smaller grid of numbers from 0 to 1 is more likely a table of features than a picture.
LEAST_PICTURE_SIDE = 16


class Refusal(ValueError):
    """A mistake of the user's, which the command reports without a traceback."""


def describe(env: gymnasium.Env[Any, Any]) -> Description:
    return {
        "observation": _observations(env.observation_space),
        "action": _actions(env.action_space),
    }


def _observations(space: Space[Any]) -> Description:
    if not isinstance(space, Box):
        raise Refusal(
            f"paac takes observations from a Box, and these are from a {type(space).__name__};"
            " wrap the environment, as in gymnasium.wrappers.FlattenObservation"
        )
    shape = [int(side) for side in space.shape]
    white = space.high.max(initial=0) if (space.low == 0).all() else None
    sides = _picture_sides(shape)
    if sides and (white == 255 or white == 1 and min(sides) >= LEAST_PICTURE_SIDE):
        return {"type": "Picture", "shape": shape, "white": int(white)}
    if white == 255 and len(shape) > 2:
        raise Refusal(
            f"a picture has one channel or three, and this Box has the shape {space.shape};"
            " drop any alpha channel, and FrameStackObservation, since paac stacks frames itself"
        )
    return {"type": "Vector", "shape": shape}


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
    if isinstance(space, Box) and np.issubdtype(space.dtype, np.floating):
        low, high = (
            [it if abs(it) < HUGE_BOUND else None for it in bounds.ravel().tolist()]
            for bounds in (space.low, space.high)
        )
        return {"type": "Box", "low": low, "high": high, "shape": shape}
    kind = f"Box of {space.dtype}" if isinstance(space, Box) else type(space).__name__
    raise Refusal(
        "paac takes actions from a Discrete, a MultiDiscrete or a Box of floats, and these are from"
        f" a {kind}; wrap the environment in gymnasium.wrappers.TransformAction"
    )


def frame(observation: ArrayLike, observations: Description) -> bytes:
    """As the trainer stores it: a vector's float32 numbers, or a picture's 84x84 bytes."""
    if observations["type"] == "Vector":
        return _shaped(np.asarray(observation, np.float32), observations).tobytes()
    return _native.picture_frame(picture(observation, observations))


def picture(observation: ArrayLike, observations: Description) -> NDArray[np.uint8]:
    """In bytes, as [height, width, channels]."""
    array = _shaped(np.asarray(observation), observations)
    if array.dtype != np.uint8 or observations["white"] != 255:
        check_finite(array, "an observation")
        array = np.rint(array * (255 / observations["white"])).clip(0, 255).astype(np.uint8)
    if array.ndim == 3 and array.shape[2] not in (1, 3):
        array = np.moveaxis(array, 0, 2)
    return np.ascontiguousarray(np.atleast_3d(array))


def _shaped(array: NDArray[Any], observations: Description) -> NDArray[Any]:
    shape = tuple(observations["shape"])
    if array.shape != shape:
        raise ValueError(f"an observation has the shape {array.shape}, and its space has {shape}")
    return array


def check_finite(numbers: NDArray[Any], what: str) -> None:
    if not np.isfinite(numbers).all():
        raise FloatingPointError(f"{what} is NaN or infinite: {numbers}")
