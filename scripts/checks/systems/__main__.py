"""Runs what scripts/release built: for x86-64 here, for ARM under QEMU, for Windows under Wine.

scripts/check systems [x86-64] [ARM] [Windows]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from checks.systems import command
from lib.checkout import ROOT, SCRIPTS, in_bash, output_of
from lib.runs import read_results

HOME = Path(output_of(in_bash('printf %s "$home"')))
# Wine 8 lacks a function of the C library that NumPy 2 calls.
PYTHON, NUMPY = "3.12", "numpy<2"
# With so low a rate, the policy and so the episodes do not depend on a processor's rounding.
MOVED = [*command.TRAIN, "--learning-rate", "1e-12"]
EPISODES = ["paac.ot: environments.state", "paac.ot: environments.frames", "games.csv"]


class System(NamedTuple):
    binary: str
    launcher: list[str]
    conda_platform: str
    wheel_tags: list[str]

    @property
    def is_windows(self) -> bool:
        return self.launcher == ["wine"]

    @property
    def paac(self) -> list[str]:
        return [*self.launcher, str(ROOT / "dist" / self.binary)]


def linux(processor: str, launcher: list[str], conda_platform: str) -> System:
    tags = [f"manylinux_2_{minor}_{processor}" for minor in (17, 28)]
    return System(f"paac-{processor}-unknown-linux-gnu", launcher, conda_platform, tags)


SYSTEMS = {
    "x86-64": linux("x86_64", [], "linux-64"),
    "ARM": linux("aarch64", ["qemu-aarch64"], "linux-aarch64"),
    "Windows": System("paac-x86_64-pc-windows-gnullvm.exe", ["wine"], "win-64", ["win_amd64"]),
}


def run_python(system: System, packages: Path, *arguments: str | Path) -> None:
    """Runs the system's own Python, which its first use installs."""
    prefix = HOME / f"python-{system.conda_platform}"
    python = prefix / ("python.exe" if system.is_windows else "bin/python3")
    if not python.exists():
        create = "micromamba create --quiet --yes --override-channels --channel conda-forge".split()
        platform = ["--platform", system.conda_platform]
        output_of([*create, *platform, "--prefix", prefix, f"python={PYTHON}"])
    paths = (";" if system.is_windows else ":").join([str(packages), str(SCRIPTS)])
    variables = os.environ | {"PYTHONPATH": paths}
    # Python under Wine cannot start without three streams of kinds that Windows has.
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    words = [*system.launcher, python, "-P", "-m", *arguments]
    done = subprocess.run(words, env=variables, text=True, **streams)  # type: ignore[call-overload]
    print(done.stdout, end="", flush=True)
    done.check_returncode()


def prepare_wine() -> None:
    library = Path(os.environ["WINEPREFIX"], "drive_c/windows/system32/bcryptprimitives.dll")
    output_of(["wine", "wineboot"])
    if not library.exists():
        zig = '"$(python_tools release)/python" -m ziglang cc -target x86_64-windows-gnu "$@"'
        source = Path(__file__).with_name("bcryptprimitives.c")
        output_of([*in_bash(zig), "-shared", "-o", library, source])


def install_wheel(system: System, packages: Path) -> None:
    (wheel,) = ROOT.glob(f"dist/paac_rl-*{system.wheel_tags[0]}*.whl")
    tags = [f"--platform={tag}" for tag in system.wheel_tags]
    choice = [*tags, f"--python-version={PYTHON}", "--only-binary=:all:", "--no-compile"]
    output_of([sys.executable, "-m", "pip", "install", *choice, "--target", packages, wheel, NUMPY])


def run_moves_between_systems(folder: Path) -> None:
    """The order has every move from one system to another. The run's folder is renamed at each."""
    order = ["x86-64", "ARM", "Windows", "x86-64", "Windows", "ARM", "x86-64"]
    unmoved, moved = folder / "unmoved", folder / "moved"
    unmoved.mkdir()
    moved.mkdir()
    for leg, name in enumerate(order, start=1):
        train = [*MOVED, "--steps", str(512 * leg)]
        moved = moved.rename(folder / f"moved {leg}")
        output_of([*SYSTEMS[name].paac, *train], moved)
        output_of([*SYSTEMS["x86-64"].paac, *train], unmoved)
    ours, theirs = read_results(moved), read_results(unmoved)
    assert all(ours[name] and ours[name] == theirs[name] for name in EPISODES)
    assert [path.name for path in (moved / "runs").iterdir()] == ["paac"]
    print("ok: a run that moves between the systems plays the episodes of one that stays")


def main(titles: list[str]) -> None:
    if not set(titles) <= set(SYSTEMS):
        sys.exit(__doc__)
    for program in ["micromamba", "qemu-aarch64", "wine"]:
        if not shutil.which(program):
            sys.exit(f"error: {program} is missing; docs/install.md lists what this check needs")
    os.environ |= {
        "ALE_ROMS_DIR": str(HOME / "roms"),
        "QEMU_CPU": "neoverse-n1",
        "QEMU_LD_PREFIX": "/usr/aarch64-linux-gnu",
        "WINEDEBUG": "-all",
        # After the debugger, a program that crashed would exit with 0.
        "WINEDLLOVERRIDES": "winedbg.exe=d",
        "WINEPREFIX": str(HOME / "wine"),
    }
    chosen = [(title, SYSTEMS[title]) for title in titles]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, system in chosen:
            print(title, flush=True)
            install_wheel(system, folder / title)
            if system.is_windows:
                prepare_wine()
                run_python(system, folder / title, "checks.systems.command", "Z:" + system.paac[-1])
            else:
                command.main(system.paac)
        # In the second round, every system has the states of both others.
        for title, system in chosen + chosen[:-1]:
            print(f"The wheel for {title}", flush=True)
            run_python(system, folder / title, "checks.systems.package", folder)
        if len(chosen) == len(SYSTEMS):
            run_moves_between_systems(folder)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SYSTEMS))
