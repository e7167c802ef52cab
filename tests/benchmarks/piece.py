"""What a piece of the benchmark is, and how most of them take their samples."""

import contextlib
import dataclasses
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import workloads
from workers import HERE, Worker, build_with_tensorflow, peers_python

MIB = 1 << 20
# Our workers in C++, and their programs.
PROGRAMS = {
    "tfckpt": "benchmark_tfckpt",
    "mirrored": "benchmark_tfckpt",
    "ceiling": "benchmark_ceiling",
    "transfer": "benchmark_transfer",
}


@dataclasses.dataclass
class Piece:
    # What CMake must build first.
    targets: list[str]
    # Takes the options of run.py, and gives samples that can be stored as JSON.
    measure: Callable
    # Takes those samples and a Report, and adds its figures and its goals.
    describe: Callable
    # How many count, after the one that warms up.
    rounds: int = 3


class Contest(contextlib.ExitStack):
    """Workers that take turns on one workload. They end when its `with` block does."""

    def __init__(self, options, workload, scratch_under=None):
        super().__init__()
        self.options = options
        scratch = tempfile.TemporaryDirectory(dir=scratch_under or options.dir)
        self.workload = Path(self.enter_context(scratch)) / "workload"
        workloads.write(workload, self.workload)
        # Lists of samples, by "<worker>/<measure>/<command>".
        self.samples = {}

    def start(self, name, environment=None, url=None, python=None):
        """A worker that saves to the URL, or else to a directory of its own."""
        if name in PROGRAMS:
            command = [self.options.programs / PROGRAMS[name]]
        elif name == "TensorFlow":
            command = [build_with_tensorflow("tensorflow_worker.cc", "worker.h")]
        else:
            command = [python or peers_python(), HERE / "peer_worker.py", name]
        directory = url or Path(tempfile.mkdtemp(dir=self.workload.parent))
        return self.enter_context(Worker(name, [*command, self.workload], directory, environment))

    def rounds(self):
        """The first warms up: its time does not count, though its memory does."""
        return range(self.options.rounds + 1)

    def turns(self, workers):
        """Yields each worker once a round. Another goes first each time."""
        for number in self.rounds():
            first = number % len(workers)
            yield from workers[first:] + workers[:first]

    def measure(self, worker, measure, command, directory=None):
        sample = worker.run(command, directory)
        self.samples.setdefault(f"{worker.name}/{measure}/{command}", []).append(sample)
        return sample

    def alternate(self, *turns):
        for _ in self.rounds():
            for worker, measure, command in turns:
                self.measure(worker, measure, command)


def ways(samples, worker, measure):
    """The samples of each command that a worker has for the measure."""
    return [runs for key, runs in samples.items() if key.startswith(f"{worker}/{measure}/")]


def median(samples, worker, measure, figure="seconds"):
    """Without the warm-up round, and of the best way if there are several."""
    return min(
        statistics.median(run[figure] for run in runs[1:])
        for runs in ways(samples, worker, measure)
    )


def added_mib(samples, *measures):
    """The memory that tfckpt added in the worst round."""
    runs = [run for measure in measures for way in ways(samples, "tfckpt", measure) for run in way]
    return max(run["added_bytes"] for run in runs) / MIB
