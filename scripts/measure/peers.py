"""Run a peer on the same work as `paac train` and print one line of JSON.

A step is one action in one environment (four emulator frames). Set-up and the
first updates are left out of the rate.

  envpool    EnvPool alone, random actions: the fastest public Atari environment
  sb3        Stable-Baselines3 A2C as its users run it
  sb3-ppo    Stable-Baselines3 PPO with its Atari settings
  sb3-dqn    Stable-Baselines3 DQN: batch 32, one update every 4 steps
  tuned      A2C in PyTorch on EnvPool, channels-last and bf16 where the processor
             has it. For speed, run it with --adam: that step is fused
"""

import argparse
import collections
import json
import os
import sys
import time
from typing import Any

import numpy as np
import torch
from torch import nn

N_ENVS, T_MAX, WARM_UP_UPDATES = 32, 5, 3

Args = argparse.Namespace
Result = dict[str, Any]


def make_pool(args: Args, episodic_life: bool) -> Any:
    import envpool

    return envpool.make_gymnasium(
        f"{args.game}-v5",
        num_envs=N_ENVS,
        num_threads=args.threads,
        seed=args.seed,
        episodic_life=episodic_life,
        repeat_action_probability=0.0,
    )


def make_torso(arch: str) -> tuple[nn.Module, int]:
    convs, flat, width = {
        "nature": ([(4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)], 3136, 512),
        "nips": ([(4, 16, 8, 4), (16, 32, 4, 2)], 2592, 256),
    }[arch]
    layers = [layer for conv in convs for layer in (nn.Conv2d(*conv), nn.ReLU())]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(flat, width), nn.ReLU()), width


def run_envpool(args: Args) -> Result:
    pool, rng = make_pool(args, episodic_life=False), np.random.default_rng(args.seed)
    pool.reset()
    start = time.perf_counter()
    for _ in range(args.steps // N_ENVS):
        pool.step(rng.integers(pool.action_space.n, size=N_ENVS))
    return {"steps_per_s": args.steps // N_ENVS * N_ENVS / (time.perf_counter() - start)}


def run_sb3(args: Args) -> Result:
    import ale_py  # noqa: F401  (registers the games)
    from stable_baselines3 import A2C, DQN, PPO
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    def games(count: int) -> Any:
        return VecFrameStack(make_atari_env(f"{args.game}NoFrameskip-v4", count, args.seed), 4)

    if args.arch != "nature":
        sys.exit("Stable-Baselines3 ships the nature network only")
    if args.peer == "sb3":
        model = A2C("CnnPolicy", games(N_ENVS), n_steps=T_MAX, ent_coef=0.01, vf_coef=0.25)
    elif args.peer == "sb3-dqn":
        model = DQN(
            "CnnPolicy",
            games(1),
            buffer_size=20_000,
            learning_starts=100,
            exploration_initial_eps=0.05,
        )
    else:
        model = PPO(
            "CnnPolicy",
            games(8),
            n_steps=128,
            n_epochs=4,
            batch_size=256,
            learning_rate=2.5e-4,
            clip_range=0.1,
            ent_coef=0.01,
        )
    model.learn(WARM_UP_UPDATES * N_ENVS * T_MAX)
    before, start = model.num_timesteps, time.perf_counter()
    model.learn(args.steps, reset_num_timesteps=False)
    return {"steps_per_s": (model.num_timesteps - before) / (time.perf_counter() - start)}


class ActorCritic(nn.Module):
    def __init__(self, arch: str, actions: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.torso, width = make_torso(arch)
        self.policy, self.value, self.dtype = nn.Linear(width, actions), nn.Linear(width, 1), dtype
        for layer in self.modules():
            if isinstance(layer, (nn.Conv2d, nn.Linear)):
                gain = {self.policy: 0.01, self.value: 1.0}.get(layer, 2**0.5)
                nn.init.orthogonal_(layer.weight, gain)
                nn.init.zeros_(layer.bias)

    def forward(self, frames: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        pixels = frames.contiguous(memory_format=torch.channels_last).to(self.dtype).div_(255)
        with torch.autocast(frames.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
            features = self.torso(pixels)
        return self.policy(features.float()), self.value(features.float()).squeeze(-1)


def rmsprop_step(
    weights: list[torch.Tensor], squares: list[torch.Tensor], lr: float, eps: float
) -> None:
    """TensorFlow's RMSProp: epsilon inside the root, mean square starting at one."""
    grads = [w.grad for w in weights]
    torch._foreach_mul_(squares, 0.99)
    torch._foreach_addcmul_(squares, grads, grads, 0.01)
    roots = torch._foreach_add(squares, eps)
    torch._foreach_sqrt_(roots)
    torch._foreach_addcdiv_(weights, grads, roots, -lr)


def run_tuned(args: Args) -> Result:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    bf16 = device == "cpu" and torch.cpu._is_avx512_bf16_supported() and not args.f32
    pool = make_pool(args, episodic_life=True)
    net = ActorCritic(args.arch, pool.action_space.n, torch.bfloat16 if bf16 else torch.float32)
    net = net.to(device, memory_format=torch.channels_last)
    weights = list(net.parameters())
    squares = [torch.ones_like(w) for w in weights]
    adam = torch.optim.Adam(weights, args.lr, eps=args.eps, fused=True) if args.adam else None
    frames = torch.from_numpy(pool.reset()[0]).to(device)
    scores = np.zeros(N_ENVS)
    finished: collections.deque[float] = collections.deque(maxlen=100)
    updates = args.steps // (N_ENVS * T_MAX)

    for update in range(-WARM_UP_UPDATES, updates):
        if update == 0:
            start = time.perf_counter()
        seen, taken, rewards, discounts = [], [], [], []
        with torch.no_grad():
            for _ in range(T_MAX):
                actions = torch.multinomial(net(frames)[0].softmax(-1), 1).squeeze(-1)
                screens, reward, ended, cut, info = pool.step(actions.cpu().numpy())
                seen.append(frames)
                taken.append(actions)
                rewards.append(torch.from_numpy(np.sign(reward)).to(device))
                discounts.append(torch.from_numpy(~(ended | cut)).to(device) * 0.99)
                frames = torch.from_numpy(screens).to(device)
                scores += info["reward"]
                over = info["terminated"].astype(bool) | cut
                finished.extend(scores[over])
                scores[over] = 0
            returns = [net(frames)[1]]
            for reward, discount in zip(reversed(rewards), reversed(discounts)):
                returns.insert(0, reward + discount * returns[0])

        logits, values = net(torch.cat(seen))
        log_pi, advantages = logits.log_softmax(-1), torch.cat(returns[:-1]) - values
        chosen = log_pi.gather(1, torch.cat(taken)[:, None]).squeeze(-1)
        entropy = -(log_pi.exp() * log_pi).sum(-1)
        loss = -chosen * advantages.detach() + 0.25 * advantages.square() - 0.01 * entropy
        net.zero_grad()
        loss.mean().backward()
        nn.utils.clip_grad_norm_(weights, 0.5, foreach=True)
        with torch.no_grad():
            adam.step() if adam else rmsprop_step(weights, squares, args.lr, args.eps)

        steps = (update + 1) * N_ENVS * T_MAX
        if update >= 0 and steps % 100_000 == 0 and finished:
            elapsed = time.perf_counter() - start
            print(f"{steps} steps {elapsed:.0f} s score {np.mean(finished):.1f}", file=sys.stderr)

    rate = updates * N_ENVS * T_MAX / (time.perf_counter() - start)
    score = float(np.mean(finished)) if finished else None
    return {"steps_per_s": rate, "device": device, "bf16": bf16, "score_last_100": score}


def main() -> None:
    peers = {"envpool": run_envpool, "tuned": run_tuned}
    peers |= dict.fromkeys(["sb3", "sb3-ppo", "sb3-dqn"], run_sb3)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("peer", choices=peers)
    parser.add_argument("--game", default="Breakout")
    parser.add_argument("--arch", choices=["nature", "nips"], default="nature")
    parser.add_argument("--steps", type=int, default=16_000)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lr", type=float, default=7e-4, help="tuned only")
    parser.add_argument("--eps", type=float, default=1e-5, help="tuned only")
    parser.add_argument("--adam", action="store_true", help="tuned only")
    parser.add_argument("--f32", action="store_true", help="tuned only")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(args.seed)
    result = peers[args.peer](args)
    print(json.dumps({"peer": args.peer, "game": args.game, "arch": args.arch, **result}))


if __name__ == "__main__":
    main()
