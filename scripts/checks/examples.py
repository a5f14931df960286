"""Run the PyTorch scripts of examples/ until they have learned, on Linux.

scripts/check examples [offline] [ppo] [rnd]
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from lib.checkout import ROOT, output_of, paac

# The buffers grow to the largest batch of patches, which the first updates may not have seen.
SETTLING_STEPS, MOST_GROWTH = 200_000, 0.05
# Pong's scores start at -21, so the clone must get this share of the way from there.
WORST_SCORE, LEAST_SHARE = -21, 0.75


def script(name: str) -> list[str]:
    return [sys.executable, str(ROOT / "examples" / name)]


def offline() -> None:
    with tempfile.TemporaryDirectory() as folder:
        words = ["--checkpoint", str(ROOT / "checkpoints/pong.ot"), "--record", "pong-v0"]
        paac("eval", *words, "--episodes", "30", folder=folder, in_python=True)
        line = output_of([*script("offline_cloning.py"), "pong-v0", "ALE/Pong-v5"], folder)
    print(line, end="")
    agent, clone = (float(it) - WORST_SCORE for it in re.findall(r"-?\d+\.\d", line))
    assert clone >= LEAST_SHARE * agent, "the clone scores too little"


def online(name: str) -> None:
    """The script fails unless it reaches its target."""
    settled = None
    with subprocess.Popen(script(name), stdout=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stdout or []:
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status))) / 1e3
                print(f"{line.strip()}, {peak:.0f} MB", flush=True)
                if int(line.split()[0].replace(",", "")) >= SETTLING_STEPS:
                    settled = settled or peak
                    assert peak <= (1 + MOST_GROWTH) * settled, "the memory grows"
            assert process.wait() == 0, f"{name} failed"
        finally:
            process.kill()


CHECKS: dict[str, Callable[[], None]] = {
    "offline": offline,
    "ppo": lambda: online("ppo_pong.py"),
    "rnd": lambda: online("rnd_montezuma.py"),
}

if __name__ == "__main__":
    if not set(names := sys.argv[1:] or list(CHECKS)) <= set(CHECKS):
        sys.exit(__doc__)
    for name in names:
        CHECKS[name]()
