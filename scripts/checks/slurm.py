"""Run both job scripts under a Slurm of one node, which this script starts and removes.

It needs root, two cores, cgroups of version 1, Debian's slurm-wlm, munge and iproute2, and a paac
built with PAAC_FEATURES=mpi. The cluster has namespaces of its own, so it has no network and leaves
nothing behind. It takes about six minutes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from lib.checkout import SCRIPTS, binary, summary_in
from lib.checkpoints import read_tensors
from lib.findings import Finding

NAMESPACES = "unshare --cgroup --mount --net --uts --pid --fork --mount-proc --kill-child"
CLUSTER = """
hostname node
ip link set lo up
ip address add 10.0.0.1/32 dev lo
mount -t tmpfs none /run
mount -t tmpfs none /sys/fs/cgroup
for controller in memory freezer; do
  mkdir /sys/fs/cgroup/$controller
  mount -t cgroup -o $controller none /sys/fs/cgroup/$controller
done
echo '10.0.0.1 node localhost' >hosts
mount --bind hosts /etc/hosts
mkdir /run/munge state spool
mungekey --create --keyfile munge.key
munged --force --key-file munge.key --log-file munge.log --seed-file munge.seed
slurmctld
slurmd
"""
SLURM_CONF = """
ClusterName=check
SlurmctldHost=node
NodeName=node CPUs=2 RealMemory=4000
PartitionName=all Nodes=node Default=YES
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
ProctrackType=proctrack/{tracking}
TaskPlugin=task/cgroup
MpiDefault=pmix
AuthInfo=cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
"""
# Slurm looks at time limits twice a minute, so the warning comes after 5 to 35 seconds.
LIMITS = "--time=1 --signal=B:USR1@20 --cpus-per-task=1"
RANKS = f"--nodes=1 --ntasks-per-node=2 {LIMITS}"
TRAIN = "--env Pong --arch nips --device cpu"
RUN_SECONDS = 45


def shell(line: str) -> str:
    return subprocess.check_output(["bash", "-ec", line], text=True).strip()


def await_that(condition: str) -> None:
    """Runs a line of shell until it succeeds."""
    deadline = time.monotonic() + 8 * RUN_SECONDS
    while subprocess.run(condition, shell=True, capture_output=True, check=False).returncode:
        if time.monotonic() > deadline:
            sys.exit(f"gave up on `{condition}`:\n{shell('squeue; tail *.out slurm*.log || true')}")
        time.sleep(0.5)


def submit(options: str, script: str, arguments: str) -> str:
    return shell(f"sbatch --parsable --output=%A-%a.out {options} {SCRIPTS / script} {arguments}")


def finish(job: str) -> str:
    """Waits for the queue to empty, and gives the job's output."""
    await_that('test -z "$(squeue --noheader)"')
    return shell(f"cat {job}*.out")


def weights(checkpoint: str) -> list[bytes]:
    return [it.data for name, it in read_tensors(checkpoint).items() if name.startswith("model.")]


def steps_of_a_run(launcher: str) -> int:
    line = f"{launcher} $PAAC train {TRAIN} -w 1 -f pace.ot --fresh --steps 20k --json 2>/dev/null"
    return int(summary_in(shell(line))["steps_per_s"] * RUN_SECONDS)


def check_sweep() -> Iterator[Finding]:
    common = {"arch": "nips", "device": "cpu", "steps": steps_of_a_run("")}
    for name in ["requeued", "unbroken"]:
        sweep = {"games": ["Pong"], "seeds": [1, 2], "episodes": 1, "common": common}
        Path(f"{name}.json").write_text(json.dumps(sweep))
    output = finish(submit(f"--array=0-1 --mem=1G {LIMITS}", "sweep.slurm", "requeued.json"))
    shell("$PAAC sweep unbroken.json 2>&1")
    for seed in [1, 2]:
        ours, theirs = (f"runs/{it}-Pong-seed{seed}/paac.ot" for it in ["requeued", "unbroken"])
        resumes = output.count(f"resuming {ours}")
        yield Finding(
            resumes > 0 and weights(ours) == weights(theirs),
            f"seed {seed} of an array sweep ends as an unbroken run does, after {resumes} requeues",
        )


def check_ranks() -> Iterator[Finding]:
    launcher = "srun --ntasks=2 --mem=2G"
    train = f"{TRAIN} --steps {steps_of_a_run(launcher)} --fresh"
    output = finish(submit(f"{RANKS} --mem=2G", "ranks.slurm", f"{train} -f requeued.ot"))
    shell(f"{launcher} $PAAC train {train} -f unbroken.ot 2>&1")
    resumes = output.count("resuming requeued.ot")
    yield Finding(
        resumes > 0 and weights("requeued.ot") == weights("unbroken.ot"),
        f"two ranks with --fresh end as an unbroken run does, after {resumes} requeues",
    )


def check_cancelling() -> Iterator[Finding]:
    endless = {"steps": "1b", "save_step": "1b", "log_step": 1}
    Path("cancelled.json").write_text(json.dumps({"games": ["Pong"], "common": endless}))
    flags = f"{TRAIN} --steps 1b --save-step 1b --log-step 1 -f cancelled.ot"
    for options, script, arguments, checkpoint in [
        (
            "--array=0 --mem=1G",
            "sweep.slurm",
            "cancelled.json",
            "runs/cancelled-Pong-seed1/paac.ot",
        ),
        ("--nodes=1 --ntasks-per-node=2 --mem=2G", "ranks.slurm", flags, "cancelled.ot"),
    ]:
        job = submit(f"{options} --cpus-per-task=1", script, arguments)
        await_that(f"grep 'training Pong' {job}*.out")
        time.sleep(2)
        shell(f"scancel {job}")
        finish(job)
        is_saved = Path(checkpoint).exists()
        steps = json.loads(read_tensors(checkpoint)["progress"].data)["steps"] if is_saved else 0
        yield Finding(steps > 0, f"scancel makes {script} save, at step {steps}")


def check_memory() -> Iterator[Finding]:
    options = "--nodes=1 --cpus-per-task=1 --mem=500M"
    output = finish(submit(options, "ranks.slurm", f"{TRAIN} --algo dqn -f large.ot"))
    refusal = output.partition("\n")[0]
    yield Finding(
        "--mem" in refusal and not Path("runs/large").exists(), f"too little memory: {refusal}"
    )


CHECKS = {
    "sweep": check_sweep,
    "ranks": check_ranks,
    "cancelling": check_cancelling,
    "memory": check_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracking", choices=["cgroup", "linuxproc"], default="cgroup")
    parser.add_argument("--only", choices=CHECKS, action="append")
    flags = parser.parse_args()
    if "SLURM_CHECK_IS_ISOLATED" not in os.environ:
        os.environ["SLURM_CHECK_IS_ISOLATED"] = "1"
        # The shell stays as the namespace's first process, which collects the daemons that end.
        again = ["sh", "-c", '"$@"; exit', "sh", sys.executable, *sys.orig_argv[1:]]
        os.execvp("unshare", [*NAMESPACES.split(), *again])

    os.environ["PAAC"] = str(binary())
    failures = 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.chdir(folder)
        os.environ["SLURM_CONF"] = f"{folder}/slurm.conf"
        Path("slurm.conf").write_text(SLURM_CONF.format(folder=folder, tracking=flags.tracking))
        Path("cgroup.conf").write_text("CgroupPlugin=cgroup/v1\nConstrainRAMSpace=yes\n")
        subprocess.run(["bash", "-ec", CLUSTER], check=True)
        await_that("sinfo | grep idle")
        print(shell("sinfo --version"), flush=True)
        for name in flags.only or CHECKS:
            for finding in CHECKS[name]():
                failures += not finding.passed
                print(finding, flush=True)
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
