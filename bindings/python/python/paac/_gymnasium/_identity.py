"""What can be seen of an environment, as `Identity` in crates/env holds it."""

import dataclasses
import enum
import hashlib
import inspect
import math
import os
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from paac._gymnasium import _wrappers
from paac._gymnasium._contract import Env

Facts: TypeAlias = dict[str, Any]

# Attributes and arguments with these words in their names do not change the task.
INCIDENTAL = ("seed", "render", "np_random", "metadata", "spec", "ezpickle")
# A value is told by its first parts, so that a huge or cyclic one costs little.
MOST_PARTS = 20_000
MOST_DEPTH = 8
MOST_NUMBERS = 1_000_000
MOST_ATTRIBUTES = 200
LIBRARY_FOLDERS = tuple(map(sysconfig.get_path, ["stdlib", "platstdlib", "purelib", "platlib"]))


def identity(env: Env, attributes: list[Facts], scored_depth: int) -> Facts:
    """`attributes` holds those of several copies at several moments. Only what all share counts."""
    layers, spec = _wrappers.layers(env), env.unwrapped.spec
    space = env.observation_space
    assert isinstance(space, Box)
    first, *others = attributes
    constant = [
        it for it in first.items() if all(other.get(it[0], ()) == it[1] for other in others)
    ]
    return {
        "name": spec.id if spec else _wrappers.name(env.unwrapped),
        "arguments": _facts(spec.kwargs if spec else {}),
        "wrappers": [*map(_wrappers.name, _wrappers.active(layers[1:]))],
        "unscored_wrappers": [*map(_wrappers.name, _wrappers.active(layers[scored_depth + 1 :]))],
        "step_limit": _wrappers.step_limit(env),
        "observation_space": f"{space.dtype} {digest([space.low, space.high])}",
        "attributes": dict(constant[:MOST_ATTRIBUTES]),
    }


def attributes(env: Env) -> Facts:
    """The attributes of the environment, and of each wrapper under its class's name."""
    base, *wrappers = _wrappers.layers(env)
    found = _facts(_variables(base))
    for wrapper in _wrappers.active(wrappers):
        for name, value in _facts(_variables(wrapper)).items():
            key = f"{_wrappers.name(wrapper)}.{name}"
            found[key] = digest([found[key], value]) if key in found else value
    return found


def _variables(layer: Env) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for kind in reversed(type(layer).__mro__):
        # A class's functions are its methods.
        found |= {name: it for name, it in vars(kind).items() if not callable(it)}
    found |= vars(layer)
    # A `RewardCounter` may stand in for `step`.
    return {name: it for name, it in found.items() if name != "step" and not name.startswith("__")}


def _facts(values: Mapping[str, Any]) -> Facts:
    return {name: _fact(it) for name, it in values.items() if _counts(name) and _is_data(it)}


def _counts(name: str) -> bool:
    words = f"_{name.lower()}_"
    return not any(f"_{it}_" in words for it in INCIDENTAL)


def _fact(value: Any) -> Any:
    """A number stays as it is. All else becomes a digest, since it may be a secret."""
    number = _plain(value)
    if number is None or isinstance(number, bool):
        return number
    if isinstance(number, int | float) and abs(number) < 2**53 and math.isfinite(number):
        return number
    return digest(value)


def digest(value: Any) -> str:
    """A digest that is the same in every process, which `hash` and `pickle` are not."""
    hashed = hashlib.sha256()
    for part in islice(_parts(value, MOST_DEPTH), MOST_PARTS):
        hashed.update(part if isinstance(part, bytes) else ascii(part).encode())
    return "#" + hashed.hexdigest()[:8]


def _plain(value: Any) -> Any:
    """Gives 10, 10.0 and NumPy's tens one form."""
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_data(value: Any) -> bool:
    return any(True for _ in _parts(value, 1))


def _parts(value: Any, depth: int) -> Iterator[Any]:
    """Yields nothing for a library's object, such as a simulator, or for another environment."""
    if depth == 0:
        return
    value = _plain(value)
    members: Iterable[Any] | None = None
    if value is None or isinstance(value, int | float | complex | str | bytes | range | enum.Enum):
        yield value
    elif isinstance(value, os.PathLike):
        yield os.fspath(value)
    elif isinstance(value, Mapping):
        members = value.items()
    elif isinstance(value, list | tuple):
        members = value
    elif isinstance(value, set | frozenset):
        members = sorted(map(_fact, value), key=str)
    elif isinstance(value, partial):
        members = (value.func, value.args, value.keywords)
    elif inspect.isfunction(value):
        members = _function_members(value)
    elif hasattr(type(value), "__array__"):
        members = _array_members(value)
    elif _is_record(value):
        members = [it for it in getattr(value, "__dict__", {}).items() if _counts(it[0])]
    if members is not None:
        yield "("
        for member in members:
            yield from _parts(member, depth - 1)
        yield ")"


def _array_members(value: Any) -> Iterable[Any]:
    """A huge array is told by a sample, and one that is yet to be loaded by its shape alone."""
    try:
        shape = tuple(value.shape)
        stride = 1 + math.prod(shape) // MOST_NUMBERS
        if stride > 1 and not isinstance(value, np.ndarray):
            return shape
        sample = np.asarray(value).flat[::stride]
    except Exception:
        # A tensor on a GPU, for one, gives no array.
        return []
    return chain(shape, sample if sample.dtype.hasobject else [sample.tobytes()])


def _is_record(value: Any) -> bool:
    """Whether its attributes are settings, as those of a class of the user's own may be."""
    if isinstance(value, gymnasium.Env | gymnasium.Space | type):
        return False
    module = type(value).__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    is_own = module == "__main__" or file is not None and not file.startswith(LIBRARY_FOLDERS)
    return (
        is_own or dataclasses.is_dataclass(value) or isinstance(value, SimpleNamespace | Namespace)
    )


def _function_members(function: Any) -> list[Any]:
    """The names and values that it uses. Its bytecode would differ between versions of Python."""
    code = function.__code__
    used = [function.__globals__.get(name) for name in code.co_names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            used.append(cell.cell_contents)
    numbers = [it for it in code.co_consts if isinstance(it, int | float)]
    return [code.co_names, numbers, function.__defaults__, used]
