"""The piece of the benchmark that starts Python, imports a reader and reads one tensor."""

import os
import subprocess
import sys
import time

from piece import Piece, median
from workers import HERE

CHECKPOINT = HERE.parent / "data/tensorflow/basic/model"
IMPORTS = {"tfckpt": "import tfckpt as train", "TensorFlow": "from tensorflow import train"}


def measure(options):
    environment = {**os.environ, "PYTHONPATH": str(options.build / "python")}
    # The warm-up round leaves the bytecode of both, as a user would have it.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    environment["PYTHONPYCACHEPREFIX"] = str(options.results.parent / "bytecode")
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


def describe(samples, report):
    ours, theirs = (median(samples, name, "import") for name in IMPORTS)
    report.cost("Starting Python to read a tensor", f"{ours:.2f} s; TensorFlow {theirs:.1f} s")
    report.goal("Python, times faster than TensorFlow", theirs / ours, least=10)


PIECES = {"python": Piece(["python_package"], measure, describe)}
