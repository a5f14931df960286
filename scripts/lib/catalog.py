"""Every check and measuring script, with what scripts/check needs to list it and to start it."""

from dataclasses import dataclass

# These lines of Bash build the binary that a script needs, unless the variable PAAC names one.
DEFAULT_BUILD = '"$root/scripts/setup" </dev/null'
MPI_BUILD = f"PAAC_FEATURES=mpi {DEFAULT_BUILD}"
SMALL_BUILD = '(cd "$root" && cargo build --quiet --release --locked "${small_build[@]}")'
NO_BUILD = ":"

# These lines of Bash start a Python.
PEERS = '"$root/scripts/venv/peers"'
CLIENTS = '"$root/scripts/venv/clients"'


@dataclass(frozen=True)
class Script:
    name: str
    # The file or package under scripts/.
    path: str
    purpose: str
    # Roughly, on two cores and without the build, when it has no arguments.
    minutes: int
    needs: str = ""
    build: str = DEFAULT_BUILD
    # A script in Bash has no use for this.
    python: str = "python3"


LONG_CHECKS = [
    Script(
        "tensorboard",
        "checks/tensorboard.py",
        "TensorBoard reads what the logs hold, through a kill and a resume",
        minutes=1,
        python=CLIENTS,
    ),
    Script(
        "paper",
        "checks/paper.py",
        "The figures and the table of 57 games fit a two-column LaTeX paper unedited",
        minutes=1,
        needs="pdfLaTeX with booktabs, and Poppler's tools",
    ),
    Script(
        "import",
        "checks/sb3_import.py",
        "Imported models act as they do in Stable-Baselines3",
        minutes=2,
        python=PEERS,
    ),
    Script(
        "kill",
        "checks/kill.py",
        "A run that is killed 200 times ends as an unbroken run does",
        minutes=2,
    ),
    Script(
        "game",
        "checks/game.py",
        "Every game trains on each emulator, and its score is that of one whole episode",
        minutes=15,
    ),
    Script(
        "replay",
        "checks/replay.py",
        "Every game's RAM, screens and rewards equal ale-py's",
        minutes=10,
        python=CLIENTS,
    ),
    Script(
        "control",
        "checks/control.py",
        "Each algorithm learns CartPole with no other flag",
        minutes=10,
    ),
    Script(
        "env-memory",
        "checks/env_memory.py",
        "The Python environment's memory stays level over 10M steps",
        minutes=10,
        build=NO_BUILD,
        python=PEERS,
    ),
    Script(
        "examples",
        "checks/examples.py",
        "The PyTorch scripts of examples/ learn, and their memory stays level",
        minutes=60,
        build=NO_BUILD,
        python=f"use_clients; {PEERS}",
    ),
    Script(
        "slurm",
        "checks/slurm.py",
        "Both job scripts requeue, save and resume under a Slurm of one node",
        minutes=6,
        needs="root, cgroups of version 1, an MPI, slurm-wlm, munge and iproute2",
        build=MPI_BUILD,
    ),
    Script(
        "sequences",
        "checks/sequences",
        "Random sequences of training, killing, copying and renaming lose nothing",
        minutes=5,
        build=NO_BUILD,
    ),
    Script(
        "small",
        "checks/small",
        "The small build needs only Rust, links no libtorch and holds no ROM",
        minutes=5,
    ),
    Script(
        "wheel",
        "checks/wheel",
        "The wheel, the sdist and a git URL each install, train and step",
        minutes=15,
        needs="the network and micromamba",
        build=NO_BUILD,
    ),
    Script(
        "systems",
        "checks/systems",
        "The release runs on x86-64, under QEMU and under Wine, and runs move between them",
        minutes=10,
        needs="micromamba, QEMU with ARM's C library, Wine, and at first half an hour of builds",
        build=f'{DEFAULT_BUILD} && "$root/scripts/release"',
    ),
    Script(
        "arm",
        "checks/arm",
        "The small build's tests pass on 64-bit ARM",
        minutes=45,
        needs="Rust's standard library for ARM, a cross-compiler and QEMU",
        build=NO_BUILD,
    ),
    Script("fuzz", "checks/fuzz", "Damaged input is refused or does no harm", minutes=450),
]

CI_CHECKS = [
    Script(
        "manual",
        "checks/manual",
        "The manual's commands and Python run from its own text",
        minutes=5,
        needs="an MPI",
        build=SMALL_BUILD,
        python=f"use_clients; {PEERS}",
    ),
    Script(
        "export",
        "checks/export.py",
        "Exported agents act in onnxruntime as they do in paac",
        minutes=1,
        python=CLIENTS,
    ),
    Script(
        "dataset",
        "checks/dataset.py",
        "Recorded datasets load in Minari and replay in ale-py",
        minutes=1,
        python=CLIENTS,
    ),
    Script(
        "page",
        "checks/page",
        "The page of `paac watch` works in a browser",
        minutes=1,
        needs="Chromium",
        python=f"use_python_package; {CLIENTS}",
    ),
]

MEASUREMENTS = [
    Script(
        "paths",
        "measure/paths",
        "A table of every way to use paac beside its peer, over Atari-5",
        minutes=15,
        python=f"use_clients; {PEERS}",
    ),
    Script(
        "peer",
        "measure/peers",
        "One peer's speed and score",
        minutes=1,
        needs="the peer's name",
        build=NO_BUILD,
        python=PEERS,
    ),
    Script(
        "builds",
        "measure/builds.py",
        "This build's speed beside another's",
        minutes=15,
        needs="the other binary",
    ),
    Script(
        "scaling",
        "measure/scaling.py",
        "The speed of two workers beside one worker, two runs and two ranks",
        minutes=5,
        needs="an MPI",
        build=MPI_BUILD,
    ),
    Script(
        "env-speed",
        "measure/env_speed.py",
        "The Python environment's speed beside EnvPool's and ale-py's",
        minutes=5,
        build=NO_BUILD,
        python=PEERS,
    ),
    Script(
        "gymnasium",
        "measure/gymnasium_ppo.py",
        "PPO's scores on Gymnasium's tasks, or its speed beside Stable-Baselines3's",
        minutes=10,
        needs="the word `scores` or `speed`",
        build=NO_BUILD,
        python=PEERS,
    ),
    Script(
        "keep-runs",
        "measure/keep-runs",
        "Copies runs into docs/runs/, for the manual's tables",
        minutes=1,
        needs="the runs' folders",
        build=NO_BUILD,
    ),
]

GROUPS = {
    "Long checks, which `all` runs": LONG_CHECKS,
    "Checks that CI runs": CI_CHECKS,
    "Measurements, which need an idle machine": MEASUREMENTS,
}
BY_NAME = {script.name: script for group in GROUPS.values() for script in group}
