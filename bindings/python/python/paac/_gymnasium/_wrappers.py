"""An environment's stack of wrappers: its limit of steps, and where its score is counted."""

from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit

from paac._gymnasium import _contract
from paac._gymnasium._contract import Env

# Wrappers are known by their names, so that Stable-Baselines3's need no import.
SCORE_KEEPERS = {"RecordEpisodeStatistics", "Monitor"}
# These change no observation and no reward.
PASSIVE = SCORE_KEEPERS | {
    "PassiveEnvChecker",
    "OrderEnforcing",
    "TimeLimit",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
}


def layers(env: Env) -> list[Env]:
    """The environment itself, and then its wrappers from the inside out."""
    return [*layers(env.env), env] if isinstance(env, gymnasium.Wrapper) else [env]


def name(layer: Env) -> str:
    return type(layer).__name__


def active(wrappers: list[Env]) -> list[Env]:
    return [wrapper for wrapper in wrappers if name(wrapper) not in PASSIVE]


def step_limit(env: Env) -> int | None:
    limits = (it._max_episode_steps for it in layers(env) if isinstance(it, TimeLimit))
    return min(map(int, limits), default=None)


def scored_depth(env: Env) -> int:
    """The index of the layer whose rewards are the task's own.

    That is where the user counts scores, or else what `gymnasium.make` returned, or else the
    environment itself.
    """
    names = [name(layer) for layer in layers(env)]
    for marks in (SCORE_KEEPERS, {"OrderEnforcing"}):
        if depths := [depth for depth, it in enumerate(names) if it in marks]:
            return depths[-1]
    return 0


class RewardCounter:
    """Stands in for a layer's `step`, and adds up its rewards.

    A wrapper put between two others would hide the inner one's attributes from the outer.
    """

    def __init__(self, layer: Env) -> None:
        self.step, self.total, self.has_numbers = layer.step, 0.0, True
        vars(layer)["step"] = self

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        result = self.step(*arguments, **keywords)
        try:
            self.total += _contract.reward(result[1])
        except (TypeError, FloatingPointError):
            # A wrapper may be there to make one finite number of such a reward.
            self.has_numbers = False
        return result
