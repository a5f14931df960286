"""The part `checks`: whether the GPU computes what the CPU does."""

import json
import math
import operator
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from gpu.runs import Check, Paac, Tensors
from lib.findings import Finding

# The errors allowed, as a share of the CPU's f32 value, or of each gradient tensor's norm. Below
# f32, ReLUs near zero flip, which moves a gradient far more than the rounding itself does.
TOLERANCES = {"f32": 1e-3, "auto": 5e-2, "bf16": 2e-1}
# The error of a short run in f32, as a share of the distance that its weights travelled.
DRIFT = 5e-2
LOSS_TERMS = ["policy_loss", "value_loss", "entropy", "gradient_norm"]
REPLAY = "--replay-size 400 --learn-after 40"
PLAIN_A2C = "--config a2c"
PAAC = (
    "paac -t 16 --layer-norm --normalize-values --normalize-advantages"
    " --gae-lambda 0.95 --policy-lambda 0.85 --entropy-floor 0.7 --reward-power 0.25"
    " --idle-penalty 2 --normalize-value-loss"
)
# Centring leaves little but rounding of a gradient from a few like screens, and Muon would make a
# whole step of that. So no check has both.
ADAM = "--optimizer adam"
ALGORITHMS = [
    f"{PAAC} {ADAM} --normalize-inputs --center-activations",
    # At Muon's usual rate, rounding grows to a drift of 4e-4 to 9e-2 by the seed. Here it is 4e-4.
    f"{PAAC} --optimizer muon --whiten-patches --lr 0.0001",
    f"{PAAC} {ADAM} --center-activations --lstm --bonus cts",
    "ppo -t 8 --normalize-inputs --normalize-values",
    "ppo -t 8 --lstm --minibatches 2",
    f"q {ADAM}",
    f"q {ADAM} --hl-gauss --dueling --center-activations",
    "pqn -t 8 --minibatches 2 --optimizer muon",
    f"{PAAC} {ADAM} --center-activations --arch impala --channels 16 --hidden 16 -e 1",
    "sarsa --dueling",
    f"dqn {REPLAY} --batch-size 32 --learn-every 4 --lr 0.0001 --double --learners 2",
    f"pgq {ADAM} {REPLAY}",
    # Little damping would let conjugate gradients on so few rows magnify any rounding.
    "trpo -t 8 --cg-damping 10",
    "es",
    "dvd --population 2",
    "es-ppo -t 8 --population 2 --member-updates 1",
    "max-ppo -t 8 --population 2 --member-updates 1",
    "alt-ppo -t 8 --population 2 --es-every 2",
]


class Budget(NamedTuple):
    """The most that one update may take."""

    name: str
    flags: str
    waits: int
    launches: int


BUDGETS = [
    Budget("an update of plain A2C", PLAIN_A2C, waits=8, launches=199),
    Budget("a default update of 16 steps", "-t 16", waits=24, launches=699),
]


def fourth_update(paac: Paac, arch: str, device: str, precision: str) -> Tensors:
    """The loss terms and the gradient, which with --beta1 0 is Adam's stored mean.

    The weights do not move, so that every device plays the same steps.
    """
    run = f"{arch}-{device}-{precision}"
    paac.run(
        f"train -f {run}.ot --arch {arch} --device {device} --precision {precision} -w 1"
        f" --steps 640 -e 32 {PLAIN_A2C} -l 1 --use-adam --beta1 0 --clip 1e9 --lr 1e-20"
    )
    terms: Tensors = {term: [float(paac.metrics(run)[-1][term])] for term in LOSS_TERMS}
    return terms | paac.tensors(run, "optimizer.mean.")


def error(ours: Sequence[float], reference: Sequence[float]) -> float:
    share = math.dist(ours, reference) / math.hypot(*reference)
    return math.inf if math.isnan(share) else share


def check_agreement(arch: str, paac: Paac) -> Iterator[Finding]:
    cpu = fourth_update(paac, arch, "cpu", "f32")
    for precision, tolerance in TOLERANCES.items():
        gpu = fourth_update(paac, arch, "cuda", precision)
        errors = {name: error(gpu[name], cpu[name]) for name in cpu}
        loss = max(errors.pop(term) for term in LOSS_TERMS)
        gradients = max(errors.values())
        yield Finding(
            max(loss, gradients) < tolerance,
            f"{arch}, --precision {precision}: loss within {loss:.1e} of the CPU's,"
            f" gradients within {gradients:.1e} (limit {tolerance:.0e})",
        )


def check_pipeline(paac: Paac) -> Iterator[Finding]:
    train = f"train --device cuda --precision f32 --frame-limit 40 {ADAM} -t 5 -n 640 -w 2"
    for setting in ["true", "false"]:
        paac.run(f"{train} --pipeline {setting} -f pipeline-{setting}.ot")
    ours, reference = (paac.tensors(f"pipeline-{on}", "optimizer") for on in ["true", "false"])
    worst = max(error(ours[name], reference[name]) for name in reference)
    yield Finding(
        worst < DRIFT, f"the pipelined loop's optimiser is within {worst:.1e} of the plain one's"
    )


def check_algorithm(flags: str, paac: Paac) -> Iterator[Finding]:
    """A run that changes device at each resume should end where one that stays on the CPU does."""
    moved, stayed = (f"{ALGORITHMS.index(flags)}-{name}" for name in ["moved", "stayed"])
    machine = "--precision f32 -w 1"
    # This recipe gives every algorithm a low rate and no centring, and PAAC none of its tuning.
    train = f"train {PLAIN_A2C} --arch nips -e 4 --frame-limit 100 {machine} --algo {flags}"
    # With its usual epsilon, Adam would take whole steps along gradients that are mere rounding.
    train += " --lr-schedule constant --adam-epsilon 0.01"
    steps = 0
    travelled_from: list[float] = []
    for device in ["cuda", "cpu", "cuda"]:
        summary = paac.run(f"{train} --steps {steps + 100} -f {moved}.ot --device {device}")
        steps, travelled_from = summary["steps"], travelled_from or paac.weights(moved)
    reference_steps = paac.run(f"{train} --steps {steps} -f {stayed}.ot --device cpu")["steps"]
    ours, reference = paac.weights(moved), paac.weights(stayed)
    drift = math.dist(ours, reference) / (math.dist(reference, travelled_from) or math.nan)
    evaluate = f"eval -f {moved}.ot --episodes 4 --debug {machine} --device"
    devices = ["cuda", "cpu"]
    gpu, cpu = (re.findall(r" action (\w+)", paac.output(f"{evaluate} {it}")) for it in devices)
    yield Finding(
        (summary["device"], steps, gpu) == ("cuda:0", reference_steps, cpu) and drift < DRIFT,
        f"{flags}: within {drift:.1e} of the CPU's after {summary['updates']} updates and two"
        f" moves; eval takes {sum(map(operator.eq, gpu, cpu))} of the CPU's {len(cpu)} actions",
    )


def check_mixed_devices(paac: Paac) -> Iterator[Finding]:
    assert paac.stand_in
    complaint = paac.start([paac.stand_in / "mixed_devices"]).stdout.partition("\n")[0]
    yield Finding("on the same device" in complaint, f"a sum across devices fails: {complaint}")


def check_counts(budget: Budget, paac: Paac) -> Iterator[Finding]:
    """The difference between a short and a longer run leaves out the start and the save."""
    run = f"counts-{BUDGETS.index(budget)}"
    counts = []
    for steps in [160, 960]:
        train = f"train -f {run}.ot --fresh --device cuda -e 4 --steps {steps} {budget.flags}"
        summary = paac.run(train, STAND_IN_COUNTS=f"{run}.json")
        counts.append(summary | json.loads((paac.folder / f"{run}.json").read_text()))
    updates, waits, launches = (
        counts[1][it] - counts[0][it] for it in ["updates", "waits", "launches"]
    )
    waits, launches = waits / updates, launches / updates
    yield Finding(
        0 < waits <= budget.waits and 0 < launches <= budget.launches,
        f"{budget.name} has {waits:g} waits and {launches:g} launches"
        f" (limits {budget.waits} and {budget.launches})",
    )


def all_checks(paac: Paac) -> list[Check]:
    only_on_stand_in: list[Check] = [
        check_mixed_devices,
        *(partial(check_counts, it) for it in BUDGETS),
    ]
    return [
        *(partial(check_agreement, arch) for arch in ["nature", "nips"]),
        check_pipeline,
        *(partial(check_algorithm, flags) for flags in ALGORITHMS),
        *(only_on_stand_in if paac.stand_in else []),
    ]
