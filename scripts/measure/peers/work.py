"""What a peer is asked to do."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Work:
    """A field that a run's config.json has too is named as it is there."""

    # A title, such as NameThisGame.
    game: str
    threads: int
    environments: int = 32
    t_max: int = 5
    arch: str = "nature"
    hidden: str | None = None
    layer_norm: bool = False
    lstm: bool = False
    epochs: int = 4
    minibatches: int = 4
    seed: int = 1
    # Whether EnvPool ends an episode at a lost life. Only scores need that, and it costs no-ops.
    episodic_life: bool = False

    def like(self, config: dict[str, Any]) -> Self:
        """The same work as a run of paac did."""
        names = [field.name for field in dataclasses.fields(self)]
        return dataclasses.replace(self, **{it: config[it] for it in names if it in config})

    @property
    def rollout_steps(self) -> int:
        return self.environments * self.t_max
