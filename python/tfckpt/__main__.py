"""Runs the `tfckpt` command."""

import os
import signal
import subprocess
import sys
from typing import NoReturn

from ._library import NATIVE


def main() -> NoReturn:
    """Replaces this process with the command, or on Windows, which cannot, waits for it."""
    if sys.platform == "win32":
        # Ctrl-C reaches the command too, and that may have files to remove before it ends.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([os.path.join(NATIVE, "tfckpt.exe"), *sys.argv[1:]]))
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(os.path.join(NATIVE, "tfckpt"), ["tfckpt", *sys.argv[1:]])


if __name__ == "__main__":
    main()
