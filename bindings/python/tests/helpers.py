import importlib.util
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[3]
SMALL = {"hidden": [32], "workers": 1, "environments": 8}
HAS_TWO_CORES = len(os.sched_getaffinity(0)) > 1


def load_example(name):
    spec = importlib.util.spec_from_file_location(name, ROOT / f"examples/{name}.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def command(words, folder):
    # An empty data folder shows that the ROMs are ale-py's.
    variables = os.environ | {"PAAC_HOME": str(folder)}
    run = [sys.executable, "-P", "-m", "paac", *shlex.split(words)]
    return subprocess.run(run, cwd=folder, env=variables, capture_output=True, text=True)


def succeed(words, folder):
    done = command(words, folder)
    assert done.returncode == 0, done.stderr
    return done


def json_of(words, folder):
    return json.loads(succeed(f"{words} --json", folder).stdout.splitlines()[-1])


def held_actions(count, envs, steps, seed=0):
    """Actions that last for a few steps, which reach further into a game than dithering."""
    draws = np.random.default_rng(seed).integers(count, size=(steps // 3 + 1, envs))
    return np.repeat(draws, 3, axis=0)[:steps]


def assert_same(ours, theirs, where="", levels=0):
    """Compares results in type, shape and value. Images may differ by so many grey levels."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), where
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{where} {key}", levels)
    elif isinstance(theirs, tuple | list):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where} [{index}]", levels)
    elif isinstance(theirs, np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), where
        if theirs.ndim > 2 and levels:
            assert (np.maximum(ours, theirs) - np.minimum(ours, theirs)).max(initial=0) <= levels, (
                where
            )
        else:
            np.testing.assert_array_equal(ours, theirs, where)
    else:
        assert (type(ours), ours) == (type(theirs), theirs), where


def play(envs, steps, seed=0):
    actions = held_actions(envs.single_action_space.n, envs.batch_size, steps, seed)
    return [envs.step(it) for it in actions]
