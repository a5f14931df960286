"""A process that reaches its limit on memory gets `MemoryError`, and can go on."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it sets Linux's limits")

PROGRAM = """
import pickle, resource
import paac

def play_the_largest_pool():
    for count in range(1000, 0, -10):
        try:
            pool = paac.envpool.make_gym("Solaris-v5", num_envs=count, num_threads=1, noop_max=1)
        except MemoryError:
            continue
        for _ in range(8):
            results = pool.step([1] * count)
        return print(count)

envs = paac.AtariVectorEnv("pong", 8, num_threads=1, stack_num=64, frameskip=1)
env = paac.AtariEnv("pong", frameskip=1)
envs.reset(), env.reset()
{before}
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, [{limit}] * 2)
try:
    kept = {expression}
except MemoryError as error:
    print("MemoryError:", error)
envs.step([0] * 8), env.step(0), paac.AtariEnv("pong").reset()
"""


def outcome(expression, limit, before=""):
    program = PROGRAM.format(expression=expression, limit=limit, before=before)
    words = [sys.executable, "-c", program]
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(words, env=variables, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "expression",
    [
        'paac.AtariVectorEnv("breakout", 65_536)',
        'paac.AtariVectorEnv("breakout", 2048, grayscale=False, img_height=210, img_width=160)',
        'paac.envpool.make_gym("Breakout-v5", num_envs=65_536)',
        'paac.envpool.make_gym("Breakout-v5", num_envs=16_384, batch_size=1)',
    ],
)
def test_too_many_environments_are_refused_with_the_remedy(expression):
    said = outcome(expression, limit=3_000_000 * 1024)
    assert said.startswith("MemoryError:") and "ulimit -v allows 3.07 GB; lower num_envs" in said


@pytest.mark.parametrize(
    "item",
    [
        'paac.AtariEnv("pong")',
        'paac.envpool.make_gym("Pong-v5", num_envs=16, num_threads=1)',
        "env.step(0)",
        "env.clone_state()",
        "envs.step([0] * 8)",
        "envs.clone_state()",
        "pickle.dumps(envs)",
    ],
)
def test_whatever_fills_the_memory_bit_by_bit_raises(item):
    said = outcome(f"[{item} for _ in range(65_536)]", limit="used + 90_000_000")
    assert said.startswith("MemoryError:")


def test_a_step_whose_observations_do_not_fit_can_be_repeated():
    large = "stack_num=768, img_height=210, img_width=160, num_threads=1"
    before = f'envs = paac.envpool.make_gym("Pong-v5", num_envs=8, {large})'
    # One batch has 206 MB.
    said = outcome("[envs.step([0] * 8) for _ in range(2)]", "used + 250_000_000", before)
    assert said.startswith("MemoryError: the process is out of memory")


def test_as_many_environments_as_are_accepted_can_play():
    said = outcome("play_the_largest_pool()", limit="used + 300_000_000")
    assert 300 < int(said) < 1000
