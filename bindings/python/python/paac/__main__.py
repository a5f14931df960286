"""The `paac` command."""

import os
import signal
import sys

from paac import _native
from paac._gymnasium import _environments


def main() -> None:
    # Python's own handler would only note a Ctrl-C, for when the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # SDL would take the signals as it starts, and one that came just then would be lost.
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    # -P keeps the files of the working folder from standing in for modules.
    launcher = [sys.executable, "-P", "-m", "paac"]
    with _environments.session():
        status = _native.run_command(["paac", *sys.argv[1:]], launcher)
    sys.exit(status)


if __name__ == "__main__":
    main()
