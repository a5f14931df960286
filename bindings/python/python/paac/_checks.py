"""Checks of arguments, whose errors name the argument and what it takes."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGEST_INT = 2**31 - 1
MOST_FRAMESKIP = 1000


def whole(name: str, value: Any, least: int, most: int = LARGEST_INT) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {value}")
    return int(value)


def whole_or_none(name: str, value: Any) -> int | None:
    return None if value is None else whole(name, value, 0)


def flag(name: str, value: Any) -> bool:
    if value not in (False, True):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def probability(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def only(name: str, value: Any, supported: Any) -> None:
    if value != supported:
        raise ValueError(f"paac does not support {name}={value!r}; leave {name} out")


def indices(name: str, values: Any) -> NDArray[np.int64]:
    array = np.asarray(values)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not the shape {array.shape}")
    return np.require(array, np.int64, "A")


def mask(name: str, values: Any, length: int) -> NDArray[np.bool_]:
    array = np.asarray(values)
    if array.dtype != np.bool_ or array.shape != (length,):
        raise ValueError(f"{name} must be {length} booleans, not {array.dtype} {array.shape}")
    return array
