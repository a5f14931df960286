"""PPO on Gymnasium's environments: its scores with no other flag, or its speed beside SB3's.

scripts/check gymnasium scores [ID ...]
scripts/check gymnasium speed [ID]
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from lib.checkout import summary_of

IDS = ["LunarLander-v3", "Pendulum-v1", "LunarLanderContinuous-v3"]


def paac(words: str, folder: str) -> dict[str, Any]:
    return summary_of(words, folder, in_python=True)


def print_scores(id: str, seeds: int, flags: str) -> None:
    for seed in range(1, seeds + 1):
        with tempfile.TemporaryDirectory() as folder:
            seconds = paac(f"train --env {id} --algo ppo --seed {seed} {flags}", folder)["seconds"]
            score = paac("eval", folder)["score_mean"]
        print(f"{id}, seed {seed}: {score:.0f}, after {seconds:.0f} s", flush=True)


def sb3_speed(config: dict[str, Any], in_processes: bool, threads: int) -> float:
    """Times SB3 with a paac run's settings: one torso under both heads, and running statistics."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

    widths = [int(it) for it in (config["hidden"] or "256,256").split(",")]

    class Torso(BaseFeaturesExtractor):
        def __init__(self, space: Any) -> None:
            super().__init__(space, widths[-1])
            self.layers = torch.nn.Sequential(*create_mlp(space.shape[0], 0, widths))

        def forward(self, observations: Any) -> Any:
            return self.layers(observations)

    torch.set_num_threads(threads)
    # Adam's moments can decay into denormals, which are slow.
    torch.set_flush_denormal(True)
    kind = SubprocVecEnv if in_processes else DummyVecEnv
    # SB3 asks for rgb_array by default, under which LunarLander also simulates its exhaust.
    options = {"vec_env_cls": kind, "env_kwargs": {"render_mode": None}}
    envs = VecNormalize(make_vec_env(config["env"], config["environments"], 1, **options))
    model = PPO(
        "MlpPolicy",
        envs,
        learning_rate=lambda share_left: share_left * config["learning_rate"],
        n_steps=config["t_max"],
        batch_size=config["environments"] * config["t_max"] // config["minibatches"],
        n_epochs=config["epochs"],
        gamma=config["gamma"],
        gae_lambda=config["gae_lambda"],
        clip_range=config["clip_ratio"],
        ent_coef=config["beta"],
        policy_kwargs={"features_extractor_class": Torso, "net_arch": []},
        seed=1,
    )
    start = time.perf_counter()
    model.learn(config["steps"])
    seconds = time.perf_counter() - start
    envs.close()
    return float(model.num_timesteps / seconds)


def paac_speed(id: str, flags: str) -> tuple[float, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        speed = paac(f"train --env {id} --algo ppo {flags}", folder)["steps_per_s"]
        return speed, json.loads(Path(folder, "runs/paac/config.json").read_text())


def print_speeds(id: str, rounds: int, flags: str) -> None:
    _, config = paac_speed(id, f"{flags} --steps 10k")
    ways = [(False, 1), (False, 2), (True, 1)]
    best = max(ways, key=lambda way: sb3_speed(config, *way))
    print(
        f"SB3 is fastest with {'SubprocVecEnv' if best[0] else 'DummyVecEnv'}, threads: {best[1]}"
    )
    ratios = []
    for _ in range(rounds):
        ours, config = paac_speed(id, f"--steps 100k {flags}")
        theirs = sb3_speed(config, *best)
        ratios.append(ours / theirs)
        print(f"{ours:.0f} against {theirs:.0f} steps/s, a ratio of {ratios[-1]:.2f}", flush=True)
    print(f"{id}: a median of {statistics.median(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["scores", "speed"])
    parser.add_argument("ids", nargs="*")
    parser.add_argument("--runs", type=int, default=3, help="seeds, or rounds")
    parser.add_argument("--flags", default="", help="further flags of paac train")
    args = parser.parse_intermixed_args()
    for id in args.ids or (IDS if args.measure == "scores" else IDS[:1]):
        (print_scores if args.measure == "scores" else print_speeds)(id, args.runs, args.flags)


if __name__ == "__main__":
    main()
