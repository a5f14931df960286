"""Checks the installed pip package on the system that runs this.

It leaves an emulator's state in the given folder, with what followed from it, and checks that the
same follows here from the states that other systems left.
"""

import hashlib
import sys
import sysconfig
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

import paac


def play(envs: paac.AtariVectorEnv) -> str:
    """Gives a digest of the screens and rewards of some steps."""
    digest = hashlib.sha256()
    for action in np.random.default_rng(1).integers(4, size=(200, 1)):
        observations, rewards, *_ = envs.step(action)
        digest.update(observations.tobytes() + rewards.astype(np.float64).tobytes())
    return digest.hexdigest()


def main(folder: Path) -> None:
    envs = paac.AtariVectorEnv("breakout", 1, repeat_action_probability=0.25)
    observations, _ = envs.reset()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        agent = paac.train("Breakout", steps=1024, environments=4)
        assert agent.act(observations).shape == (1,)
    print("ok: the package trains and acts")

    play(envs)
    own = folder / f"{sysconfig.get_platform()}.state"
    own.write_bytes(envs.clone_state([0])[0])
    own.with_suffix(".digest").write_text(play(envs))
    for state in sorted(folder.glob("*.state")):
        envs.restore_state([state.read_bytes()], [0])
        assert play(envs) == state.with_suffix(".digest").read_text(), state.name
        print(f"ok: the state from {state.stem} plays on alike")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
