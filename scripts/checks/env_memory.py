"""Check the memory of the Python package's vector environment, on Linux.

It plays Breakout at random: 10M steps in 32 environments, and then 100 steps in each of 1,024.
"""

import resource

import numpy as np

import paac

MOST_GROWTH_MB, MOST_MB = 5, 1000


def peak_after(envs: paac.AtariVectorEnv, steps: int) -> float:
    """Plays so many more steps, and gives the process's peak memory in MB."""
    random = np.random.default_rng(1)
    for _ in range(steps // envs.num_envs):
        envs.step(random.integers(len(envs.get_action_meanings()), size=envs.num_envs))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    envs = paac.AtariVectorEnv("breakout", 32)
    envs.reset(seed=1)
    peaks = [peak_after(envs, 1_000_000) for _ in range(10)]
    print("32 environments, after each million steps:", *(f"{it:.1f}" for it in peaks), "MB")
    envs.close()

    envs = paac.AtariVectorEnv("breakout", 1024)
    envs.reset(seed=1)
    peak = peak_after(envs, 102_400)
    print(f"1,024 environments: {peak:.0f} MB")
    assert peaks[-1] - peaks[0] < MOST_GROWTH_MB, "the memory grows"
    assert peak < MOST_MB, "1,024 environments take too much"


if __name__ == "__main__":
    main()
