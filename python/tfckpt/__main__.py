"""Runs the `tfckpt` command."""

import os
import signal
import sys
from typing import NoReturn

from ._library import NATIVE


def main() -> NoReturn:
    """Replaces this process with the command."""
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(os.path.join(NATIVE, "tfckpt"), ["tfckpt", *sys.argv[1:]])


if __name__ == "__main__":
    main()
