"""Checks of arguments, whose errors name the argument and what it takes."""

import numbers
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGEST_INT = 2**31 - 1
MOST_FRAMESKIP = 1000


def whole(name: str, value: Any, least: int, most: int = LARGEST_INT) -> int:
    if isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return index(name, value, least, most)


def index(name: str, value: Any, least: int, most: int) -> int:
    """Takes whatever can index a list, such as a bool or a tensor of one integer."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= number <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {value}")
    return number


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
    # NumPy takes an empty list for floats.
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not the shape {array.shape}")
    return np.require(array, np.int64, "A")


def truncated(name: str, values: Any) -> NDArray[np.int64]:
    """As `indices`, but floats and bools are cut to integers, as EnvPool cuts them."""
    array = np.asarray(values)
    if array.dtype.kind == "f" and not np.all(np.abs(array.astype(float)) <= LARGEST_INT):
        raise ValueError(f"{name} must be finite indices, not {array}")
    return indices(name, array.astype(np.int64) if array.dtype.kind in "fb" else array)


def mask(name: str, values: Any, length: int) -> NDArray[np.bool_]:
    array = np.asarray(values)
    if array.dtype != np.bool_ or array.shape != (length,):
        raise ValueError(f"{name} must be {length} booleans, not {array.dtype} {array.shape}")
    return array
