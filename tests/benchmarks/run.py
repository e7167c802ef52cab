"""Measures the pieces of the benchmark, and reports on all that have been measured.

scripts/benchmark prepares what this needs, and documents the pieces.
"""

import argparse
import contextlib
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import bucket_pieces
import bucket_report
import chart
import distant_bucket
import due_piece
import hub_piece
import python_piece
import report
import workloads
from workers import HERE, Worker, build_tensorflow_worker

# By the piece that measures it.
PEERS = {
    "safetensors": "safetensors",
    "torch": "torch.save",
    "dcp": "torch.distributed.checkpoint",
    "orbax": "Orbax",
}
PIECES = [*report.SPEEDUPS, "background", "frozen", "guard", "loop", *PEERS, "stalls", "hub"]
PIECES += [*bucket_pieces.PIECES, "million", "due", "python"]
# The workers in C++, and their programs.
PROGRAMS = {
    "tfckpt": "benchmark_tfckpt",
    "mirrored": "benchmark_tfckpt",
    "ceiling": "benchmark_ceiling",
    "transfer": "benchmark_transfer",
    "TensorFlow": "benchmark_tensorflow",
}


class Piece:
    """Workers that take turns on one workload."""

    def __init__(self, options, workload, stack, scratch_under):
        self.options = options
        self.stack = stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=scratch_under)))
        self.workload = self.scratch.resolve() / "workload"
        workloads.write(workload, self.workload)
        # By "<worker>/<measure>/<command>".
        self.samples = {}

    def start(self, name, environment=None, url=None, python=None):
        """A worker that saves to the URL, or else to a directory of its own."""
        if name in PROGRAMS:
            command = [self.options.programs / PROGRAMS[name]]
        else:
            python = python or (
                self.options.bucket_peers_python if url else self.options.peers_python
            )
            command = [python, "-B", HERE / "peer_worker.py", name]
        directory = url or Path(tempfile.mkdtemp(dir=self.workload.parent))
        worker = Worker(name, [*command, self.workload], directory, environment)
        return self.stack.enter_context(worker)

    def rounds(self):
        """The first warms up: its time does not count, though its memory does."""
        return range(self.options.rounds + 1)

    def measure(self, worker, measure, command, directory=None):
        key = f"{worker.name}/{measure}/{command}"
        sample = worker.run(command, directory)
        self.samples.setdefault(key, []).append(sample)
        return sample

    def save_and_restore(self, names):
        workers = [self.start(name) for name in names]
        for turn in self.rounds():
            for worker in workers[turn % len(workers) :] + workers[: turn % len(workers)]:
                worker.empty_directory()
                self.measure(worker, "save", "save")
                is_ceiling = worker.name == "ceiling"
                for command in ["restore-staged", "restore-direct"] if is_ceiling else ["restore"]:
                    worker.evict_files()
                    self.measure(worker, "cold", command)
                worker.cache_files()
                self.measure(worker, "warm", "restore")
                shutil.rmtree(worker.directory)

    def save_and_restore_apart(self):
        """Once, each in a new process, which has no freed memory that it could use again."""
        saver = self.start("tfckpt")
        self.measure(saver, "save", "save")
        saver.evict_files()
        self.measure(self.start("tfckpt"), "cold", "restore", saver.directory)

    def save_with_and_without_guard(self):
        """The difference is small beside a disk's noise, so this takes four times the rounds."""
        worker = self.start("tfckpt")
        turns = [("guarded", "save"), ("unguarded", "save-unguarded")]
        for turn in range(4 * self.options.rounds + 1):
            for measure, command in turns[:: 1 if turn % 2 else -1]:
                worker.empty_directory()
                self.measure(worker, measure, command)
                shutil.rmtree(worker.directory)

    def alternate(self, *turns):
        for _ in self.rounds():
            for worker, measure, command in turns:
                self.measure(worker, measure, command)


def run_bucket_piece(name, options):
    workload, measure = bucket_pieces.PIECES[name]
    # Only a mirror's local copy is meant to feel the disk.
    scratch_under = options.dir if name == "mirror" else distant_bucket.MEMORY_DISK
    with contextlib.ExitStack() as stack:
        bucket = stack.enter_context(distant_bucket.running(options.programs))
        piece = Piece(options, workload, stack, scratch_under)
        measure(piece, bucket)
        return piece.samples


def run_piece(name, options):
    if name == "python":
        return python_piece.measure(options)
    if name == "due":
        return due_piece.measure(options)
    with contextlib.ExitStack() as stack:
        if name == "hub":
            return hub_piece.measure(lambda tensors: Piece(options, tensors, stack, options.dir))
        piece = Piece(options, name if name in workloads.WORKLOADS else "gpt2", stack, options.dir)
        if name == "million":
            piece.save_and_restore_apart()
        elif name in workloads.WORKLOADS:
            piece.save_and_restore(["tfckpt", "TensorFlow", "ceiling"])
        elif name == "background":
            ours = piece.start("tfckpt")
            piece.alternate(
                (piece.start("ceiling"), "stall", "stall"),
                (ours, "stall", "stall"),
                (ours, "overlapped", "stall-overlapped"),
            )
        elif name == "frozen":
            piece.alternate((piece.start("tfckpt"), "frozen", "save-frozen"))
        elif name == "guard":
            piece.save_with_and_without_guard()
        elif name == "loop":
            ours = piece.start("tfckpt")
            piece.alternate(*[(ours, kind, f"loop-{kind}") for kind in ["none", *report.KINDS]])
        elif name == "stalls":
            names = ["tfckpt", PEERS["dcp"], PEERS["orbax"]]
            piece.alternate(*[(piece.start(worker), "stall", "stall") for worker in names])
        else:
            piece.save_and_restore(["tfckpt", PEERS[name]])
        return piece.samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pieces", nargs="*", choices=[*PIECES, "report"])
    parser.add_argument("--programs", type=Path, required=True, help="where the workers are")
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--dir", type=Path, required=True, help="on the disk to measure")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tensorflow-python")
    parser.add_argument("--peers-python")
    parser.add_argument("--bucket-peers-python")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    options.results.mkdir(parents=True, exist_ok=True)
    options.dir.mkdir(parents=True, exist_ok=True)
    if options.tensorflow_python:
        build_tensorflow_worker(
            options.tensorflow_python, options.programs / "benchmark_tensorflow"
        )
    for name in options.pieces:
        if name != "report":
            print(f"Measuring {name}", file=sys.stderr)
            start = time.monotonic()
            samples = (run_bucket_piece if name in bucket_pieces.PIECES else run_piece)(
                name, options
            )
            print(f"Measured {name} in {time.monotonic() - start:.0f} s", file=sys.stderr)
            (options.results / f"{name}.json").write_text(json.dumps(samples, indent=1))

    paths = {name: options.results / f"{name}.json" for name in PIECES}
    results = report.Results(
        {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}, PEERS
    )
    modules = (report, hub_piece, bucket_report, due_piece, python_piece)
    tables = (module.markdown(results) for module in modules)
    text = "\n".join(filter(None, tables))
    (options.results / "report.md").write_text(text)
    (options.results / "performance.svg").write_text(chart.svg(results))
    print(f"{text}\nThe samples, this report and performance.svg are in {options.results}")


if __name__ == "__main__":
    main()
