"""EnvPool's interface to its Atari games.

A script changes `import envpool` to `from paac import envpool`.
"""

from paac.atari.envpool import *  # noqa: F403
from paac.atari.envpool import __all__ as __all__
