"""Run a peer on the same work as `paac train` and print one line of JSON.

A step is one action in one environment (four emulator frames). Set-up and a
short first update are left out of the rate.

  envpool    EnvPool alone, random actions: the fastest public Atari environment
  sb3        Stable-Baselines3 A2C as its users run it
  sb3-ppo    Stable-Baselines3 PPO with its Atari settings
  sb3-dqn    Stable-Baselines3 DQN: batch 32, one update every 4 steps
  tuned      A2C in PyTorch on EnvPool, channels-last and bf16 where the processor
             has it. For speed, run it with --adam: that step is fused
"""

import argparse
import json
import os
import statistics
import sys
import time
from dataclasses import replace
from typing import Any

import torch

from lib.timing import steps_a_second
from measure.env_speed import make, random_play
from measure.peers.networks import DENSE_WIDTHS
from measure.peers.tuned import A2C, Tuning
from measure.peers.work import Work

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STEPS_A_PROGRESS_LINE = 100_000

Args = argparse.Namespace
Result = dict[str, Any]


def run_envpool(work: Work, args: Args) -> Result:
    pool = make("envpool", work.game, num_envs=work.environments, num_threads=work.threads)
    return {"steps_per_s": steps_a_second(random_play(pool), steps=args.steps)}


def run_sb3(work: Work, args: Args) -> Result:
    from measure.peers import sb3

    if work.arch != "nature":
        sys.exit("Stable-Baselines3 ships the nature network only")
    if args.peer == "sb3":
        learn = sb3.a2c(work, device=DEVICE)
    elif args.peer == "sb3-dqn":
        learn = sb3.dqn(replace(work, environments=1), DEVICE)
    else:
        learn = sb3.ppo(replace(work, environments=8, t_max=128), DEVICE)
    return {"steps_per_s": steps_a_second(learn, steps=args.steps)}


def run_tuned(work: Work, args: Args) -> Result:
    trainer = A2C(work, Tuning(DEVICE, args.f32, args.adam, args.lr, args.eps))
    start, steps = time.perf_counter(), 0

    def score() -> float | None:
        return statistics.fmean(trainer.games.finished) if trainer.games.finished else None

    def update() -> int:
        nonlocal steps
        made = trainer.update()
        steps += made
        if steps % STEPS_A_PROGRESS_LINE < made and score() is not None:
            elapsed = time.perf_counter() - start
            print(f"{steps} steps {elapsed:.0f} s score {score():.1f}", file=sys.stderr)
        return made

    rate, bf16 = steps_a_second(update, steps=args.steps), trainer.network.bf16
    return {"steps_per_s": rate, "device": DEVICE, "bf16": bf16, "score_last_100": score()}


def main() -> None:
    peers = {"envpool": run_envpool, "tuned": run_tuned}
    peers |= dict.fromkeys(["sb3", "sb3-ppo", "sb3-dqn"], run_sb3)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("peer", choices=peers)
    parser.add_argument("--game", default="Breakout")
    parser.add_argument("--arch", choices=DENSE_WIDTHS, default="nature")
    parser.add_argument("--steps", type=int, default=16_000)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lr", type=float, default=Tuning.lr, help="tuned only")
    parser.add_argument("--eps", type=float, default=Tuning.eps, help="tuned only")
    parser.add_argument("--adam", action="store_true", help="tuned only")
    parser.add_argument("--f32", action="store_true", help="tuned only")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(args.seed)
    work = Work(args.game, args.threads, arch=args.arch, seed=args.seed, episodic_life=True)
    result = peers[args.peer](work, args)
    print(json.dumps({"peer": args.peer, "game": args.game, "arch": args.arch, **result}))


if __name__ == "__main__":
    main()
