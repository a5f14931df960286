"""Keywords as the command's flags, and the command's messages in terms of keywords."""

import json
import os
import re
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from paac import _native

COMMANDS = ("train", "eval", "export")
# These flags take no value.
SWITCHES = {"fresh", "resume", "json", "no_cuda", "use_adam", "use_max", "debug", "save", "render"}

_FLAG = r"--(?P<name>[a-z][\w-]*)"
_QUOTED = r"""(?:'[^']*'|"[^"]*")+"""
_WORD = r"[^\s,;)`]+(?:,\d+)*(?<![.:])"
# The first alternative that matches decides how a part of a message is reworded.
_PARTS = re.compile(
    r"(?<=: )paac train (?P<call>--.*)"
    r"|(?P<shell>`paac [^`]*`|(?<=: )paac (?:import|roms) .*)"
    r"|'--(?P<cited>[\w-]+)(?: \[?<[^']*)?'"
    rf"|(?<![^\s(]){_FLAG}(?: (?!--)(?P<value>{_QUOTED}|{_WORD}))?"
)
_PHRASES = {
    r"see --help\b": "`paac {command} --help` lists the keywords, as flags",
    r"\b(given|that) flag(s?)\b": r"\1 keyword\2",
    r"\brun the same command\b": "make the same call",
}


def flags(settings: Mapping[str, Any]) -> list[str]:
    return [_flag(key, value) for key, value in settings.items() if _is_given(key, value)]


def _is_given(key: str, value: Any) -> bool:
    return value is not None and not (key in SWITCHES and value is False)


def _flag(key: str, value: Any) -> str:
    flag = "--" + key.replace("_", "-")
    if key in SWITCHES and value is True:
        return flag
    if isinstance(value, dict):
        _check_storable(value, key)
        text = json.dumps(value)
    elif isinstance(value, list | tuple):
        text = ",".join(map(str, value))
    else:
        text = str(value).lower() if isinstance(value, bool) else _text(value)
    return f"{flag}={text}"


def _check_storable(value: Any, path: str) -> None:
    """Refuses what JSON would change, such as a tuple, or a key that is a number."""
    if type(value) is dict and all(type(key) is str for key in value):
        for key, member in value.items():
            _check_storable(member, f"{path}[{key!r}]")
    elif type(value) is list:
        for index, member in enumerate(value):
            _check_storable(member, f"{path}[{index}]")
    elif not (
        type(value) in (type(None), bool, str, np.str_)
        or (type(value) is int and -(2**63) <= value < 2**64)
        or (type(value) in (float, np.float64) and np.isfinite(value))
    ):
        raise ValueError(
            f"a run stores env_kwargs as JSON, which would change {path} = {value!r:.80}; use"
            " lists, dicts with keys that are strings, and finite numbers of Python's, or give a"
            " function that makes the environment"
        )


def _text(value: Any) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def reword(message: str, command: str, given: Collection[str] = ()) -> str:
    """Turns `--fresh` into `fresh=True`, `--arch mlp` into `arch='mlp'`, and a training command
    into a call. Other commands, and the flags of other programs, stay as they are.

    `given` has the caller's keywords, which may be ones that paac lacks.
    """

    def replace(match: re.Match[str]) -> str:
        if match["call"]:
            with suppress(ValueError):
                return _call(match["call"])
        if match["cited"]:
            return f"`{_key(match['cited'])}`"
        name, value = match["name"], match["value"]
        if not name or _key(name) not in given and _accepts(f"--{name}") is None:
            return match[0]
        if value and _is_value(name, value):
            return _keyword(name, shlex.split(value)[0] if value[0] in "'\"" else value)
        alone = f"{_key(name)}=True" if _key(name) in SWITCHES else f"`{_key(name)}`"
        return f"{alone} {value}" if value else alone

    for phrase, replacement in _PHRASES.items():
        message = re.sub(phrase, replacement.format(command=command), message)
    return _PARTS.sub(replace, message)


def _key(name: str) -> str:
    return name.replace("-", "_")


def _accepts(word: str) -> bool | None:
    answers = (_native.accepts_flag(command, word) for command in COMMANDS)
    return next((it for it in answers if it is not None), None)


def _is_value(name: str, word: str) -> bool:
    """Whether the word after a flag is its value, and not the sentence going on."""
    if _key(name) in SWITCHES:
        return False
    is_plain_word = word.isalpha() and word.islower()
    # A flag that takes any text, as one for a file does, tells nothing by taking this word.
    return not is_plain_word or bool(
        _accepts(f"--{name}={word}") and not _accepts(f"--{name}=whatever")
    )


def _keyword(name: str, text: str) -> str:
    value: Any = text
    with suppress(ValueError):
        value = json.loads(text)
    return f"{_key(name)}={value!r}"


def _call(words: str) -> str:
    """The call for a command whose flags all have values."""
    parts = [it.split("=", 1) if it.startswith("--") else [it] for it in shlex.split(words)]
    flat = [word for part in parts for word in part]
    pairs = zip(flat[::2], flat[1::2], strict=True)
    return f"paac.train({', '.join(_keyword(flag[2:], value) for flag, value in pairs)})"
