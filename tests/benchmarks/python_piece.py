"""The piece of the benchmark that starts Python, imports a reader and reads one tensor."""

import os
import subprocess
import sys
import time

from report import table, verdict
from workers import HERE

CHECKPOINT = HERE.parent / "data/tensorflow/basic/model"
IMPORTS = {"tfckpt": "import tfckpt as train", "TensorFlow": "from tensorflow import train"}
TIMES_FASTER = 10


def measure(options):
    environment = {**os.environ, "PYTHONPATH": str(options.programs.parent / "python")}
    # The warm-up round leaves the bytecode of both, as a user would have it.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    environment["PYTHONPYCACHEPREFIX"] = str(options.results.resolve() / "bytecode")
    samples = {}
    for _ in range(options.rounds + 1):
        for name, statement in IMPORTS.items():
            script = f"{statement}; train.load_variable({str(CHECKPOINT)!r}, 'weights')"
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", script], env=environment, check=True, capture_output=True
            )
            seconds = time.perf_counter() - start
            samples.setdefault(f"{name}/import/import", []).append({"seconds": seconds})
    return samples


def markdown(results):
    if "python" not in results.pieces:
        return ""
    ours, theirs = (results.median("python", name, "import") for name in IMPORTS)
    faster = f"{theirs / ours:.0f} ({verdict(str(TIMES_FASTER), theirs >= TIMES_FASTER * ours)})"
    row = ["Start Python, import, read a tensor", f"{ours:.3f}", f"{theirs:.3f}", faster]
    return table(["Seconds to", *IMPORTS, "Times faster (target)"], [row])
