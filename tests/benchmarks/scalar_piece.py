"""The piece that times one scalar summary, in tfckpt and in TensorFlow's C++ writers.

SummaryFileWriter is what tf.summary uses, here with its default queue. EventsWriter is the layer
below it, with no flush until the end. Both write on the calling thread.
"""

import json
import subprocess
import tempfile

import workloads
from piece import Piece, median
from workers import build_with_tensorflow


def measure(options):
    peer = build_with_tensorflow(
        "scalar_tensorflow.cc", "scalar_timing.h", "-l:libtensorflow_cc.so.2"
    )
    writers = {
        "tfckpt": [options.programs / "benchmark_scalar"],
        "SummaryFileWriter": [peer, "summary"],
        "EventsWriter": [peer, "events"],
    }
    samples = {}
    for _ in range(options.rounds + 1):
        for name, command in writers.items():
            with tempfile.TemporaryDirectory(dir=options.dir) as directory:
                arguments = [directory, str(workloads.scaled(500_000))]
                printed = subprocess.check_output([*command, *arguments])
            samples.setdefault(f"{name}/scalar/scalar", []).append(json.loads(printed))
    return samples


def describe(samples, report):
    ours, summary, events = (
        median(samples, name, "scalar", "durable")
        for name in ("tfckpt", "SummaryFileWriter", "EventsWriter")
    )
    theirs = f"TensorFlow's `SummaryFileWriter` {summary:.0f} ns, `EventsWriter` {events:.0f} ns"
    report.cost("A scalar for TensorBoard", f"{ours:.0f} ns; {theirs}")


PIECES = {"scalars": Piece(["benchmark_scalar"], measure, describe)}
