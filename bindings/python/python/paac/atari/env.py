"""A single Gymnasium environment with the arguments and the results of ale-py's."""

from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.utils import seeding

from paac import _checks, _native
from paac.atari._batch import Bytes, Info
from paac.atari.ale import ALEInterface

KEYS = {"UP": "w", "DOWN": "s", "LEFT": "a", "RIGHT": "d", "FIRE": " ", "NOOP": "e"}


class AtariEnv(gymnasium.Env[Bytes, Any]):
    """One Atari game without preprocessing: what `gymnasium.make("paac/Pong-v5")` makes.

    A pickled or copied environment goes on in mid-episode.

    Args:
        game: A name such as "breakout".
        mode, difficulty: ALE's numbers for the game's variation.
        obs_type: The screen in colour or in grey, or the 128 bytes of RAM.
        frameskip: The frames in a step, or a range to draw them from, without its end.
        repeat_action_probability: The probability that a frame repeats the last frame's action.
        full_action_space: Offers all 18 actions, and not only those that the game uses.
        max_num_frames_per_episode: The frames after which an episode is truncated.
        render_mode: "rgb_array". `gymnasium.make` also takes "human", which needs pygame.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}
    continuous, continuous_action_threshold, sound_obs = False, 0.5, False

    def __init__(
        self,
        game: str,
        mode: int | None = None,
        difficulty: int | None = None,
        obs_type: Literal["rgb", "grayscale", "ram"] = "rgb",
        frameskip: int | tuple[int, int] = 4,
        repeat_action_probability: float = 0.25,
        full_action_space: bool = False,
        continuous: bool = False,
        continuous_action_threshold: float = 0.5,
        max_num_frames_per_episode: int | None = None,
        render_mode: str | None = None,
        sound_obs: bool = False,
    ) -> None:
        _checks.only("continuous", continuous, False)
        _checks.only("continuous_action_threshold", continuous_action_threshold, 0.5)
        _checks.only("sound_obs", sound_obs, False)
        _checks.only("render_mode", render_mode or "rgb_array", "rgb_array")
        if obs_type not in ("rgb", "grayscale", "ram"):
            raise ValueError(f"obs_type must be 'rgb', 'grayscale' or 'ram', not {obs_type!r}")
        if isinstance(frameskip, tuple | list) and len(frameskip) == 2:
            least = _checks.whole("frameskip's start", frameskip[0], 1, _checks.MOST_FRAMESKIP)
            _checks.whole("frameskip's end", frameskip[1], least + 1, _checks.MOST_FRAMESKIP + 1)
        else:
            frameskip = _checks.whole("frameskip", frameskip, 1, _checks.MOST_FRAMESKIP)

        self.ale = ALEInterface(
            game, mode, difficulty, repeat_action_probability, max_num_frames_per_episode
        )
        # Gymnasium's AtariPreprocessing reads `_frameskip`.
        self._frameskip, self._obs_type, self.render_mode = frameskip, obs_type, render_mode
        is_full = _checks.flag("full_action_space", full_action_space)
        self._actions = self.ale.getLegalActionSet() if is_full else self.ale.getMinimalActionSet()
        self.action_space = Discrete(len(self._actions))
        self.observation_space = Box(0, 255, self._observe().shape, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Bytes, Info]:
        """Starts an episode, and returns its first observation and info."""
        super().reset(seed=seed)
        seeds = {}
        if seed is not None:
            seeds = {"seeds": self.seed_game(seed)}
            self.load_game()
        self.ale.reset_game()
        return self._observe(), self._info() | seeds

    def seed_game(self, seed: int | None = None) -> tuple[int, int]:
        """Seeds the frame skips now, and the sticky actions from the next `load_game`."""
        # ale-py derives its two generators so.
        of_skips, of_stickiness = np.random.SeedSequence(seed).generate_state(2)
        self._np_random, _ = seeding.np_random(int(of_skips))
        self.ale._seed(of_stickiness)
        return of_skips, of_stickiness

    def load_game(self) -> None:
        """Goes back to power-on."""
        self.ale._reload()

    def step(self, action: Any) -> tuple[Bytes, float, bool, bool, Info]:
        """Returns the observation, the reward, the termination, the truncation and the info."""
        index = _checks.index("action", action, 0, len(self._actions) - 1)
        skip = self._frameskip
        frames = skip if isinstance(skip, int) else int(self.np_random.integers(*skip))
        reward = float(self.ale.act(self._actions[index], frames=frames))
        terminated, truncated = self.ale.game_over(with_truncation=False), self.ale.game_truncated()
        return self._observe(), reward, terminated, truncated, self._info()

    def render(self) -> Any:
        """The screen in colour."""
        return self.ale.getScreenRGB() if self.render_mode else None

    def get_action_meanings(self) -> list[str]:
        """The name of each action."""
        return [_native.ACTION_NAMES[code] for code in self._actions]

    def get_keys_to_action(self) -> dict[tuple[str, ...], int]:
        """The keys for `gymnasium.utils.play`: w, a, s, d and the space bar."""
        return {
            tuple(key for word, key in KEYS.items() if word in meaning): index
            for index, meaning in enumerate(self.get_action_meanings())
        }

    def clone_state(self, include_rng: bool = False) -> bytes:
        """The emulator's state, and perhaps that of the generator of sticky actions."""
        return self.ale.cloneState(include_rng)

    def restore_state(self, state: bytes) -> None:
        """Goes back to a state from `clone_state`."""
        self.ale.restoreState(state)

    def _observe(self) -> Bytes:
        if self._obs_type == "ram":
            return self.ale.getRAM()
        return self.ale.getScreenRGB() if self._obs_type == "rgb" else self.ale.getScreenGrayscale()

    def _info(self) -> Info:
        return {
            "lives": self.ale.lives(),
            "episode_frame_number": self.ale.getEpisodeFrameNumber(),
            "frame_number": self.ale.getFrameNumber(),
        }
