"""Measures the pieces of the benchmark, and reports on all that have been measured.

scripts/benchmark prepares what this needs, and documents the pieces and the options.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
import traceback
from pathlib import Path

import bucket_pieces
import disk_pieces
import due_piece
import hub_piece
import pages
import program_pieces
import python_piece
import scalar_piece
import workloads
from report import Report

MODULES = [disk_pieces, hub_piece, program_pieces, scalar_piece, python_piece]
MODULES += [due_piece, bucket_pieces]
PIECES = {name: piece for module in MODULES for name, piece in module.PIECES.items()}


def parse_options():
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("pieces", nargs="*", metavar="PIECE")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--dir", type=Path)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--publish", action="store_true")
    options = parser.parse_intermixed_args()
    for name in set(options.pieces) - {*PIECES, "report"}:
        parser.error(f"no piece {name}; --help lists them")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.quick and options.publish:
        parser.error("the figures of --quick mean nothing, and cannot be published")
    options.build = options.build.resolve()
    options.programs = options.build / "bin"
    options.results = options.build / "benchmark" / ("quick" if options.quick else "results")
    options.dir = (options.dir or options.build / "benchmark/scratch").resolve()
    return options


def measure(name, options):
    piece = PIECES[name]
    path = options.results / f"{name}.json"
    path.unlink(missing_ok=True)
    build = ["cmake", "--build", options.build, "--target", *piece.targets]
    subprocess.run(build, stdout=sys.stderr, check=True)
    rounds = options.rounds or (1 if options.quick else piece.rounds)
    samples = piece.measure(argparse.Namespace(**vars(options) | {"rounds": rounds}))
    path.write_text(json.dumps({"machine": pages.machine(options), "samples": samples}, indent=1))


def attempt(work, *arguments):
    """Says whether the work succeeded, and shows why not. One piece must not lose the others."""
    try:
        work(*arguments)
    except Exception:
        traceback.print_exc()
        return False
    return True


def main():
    options = parse_options()
    if options.quick:
        os.environ[workloads.QUICK] = "1"
    else:
        os.environ.pop(workloads.QUICK, None)
    if not options.pieces:
        shutil.rmtree(options.results, ignore_errors=True)
    options.results.mkdir(parents=True, exist_ok=True)
    options.dir.mkdir(parents=True, exist_ok=True)

    failed = []
    for name in filter(PIECES.__contains__, options.pieces or PIECES):
        print(f"Measuring {name}", file=sys.stderr)
        start = time.monotonic()
        try:
            if not attempt(measure, name, options):
                failed.append(name)
        except KeyboardInterrupt:
            print(f"Interrupted in {name}; reporting what there is", file=sys.stderr)
            failed.append(name)
            break
        outcome = "FAILED:" if name in failed else "Measured"
        print(f"{outcome} {name} in {time.monotonic() - start:.0f} s", file=sys.stderr)

    report = Report()
    missing = []
    for name, piece in PIECES.items():
        path = options.results / f"{name}.json"
        if not path.exists():
            missing.append(name)
            continue
        saved = json.loads(path.read_text())
        report.machines.add(saved["machine"])
        if not attempt(piece.describe, saved["samples"], report):
            failed.append(name)
    print(report.text())
    pages.write_pages(report, options.results)
    print(f"The samples, and the pages with these figures, are in {options.results}")

    if options.publish:
        if len(report.machines) != 1:
            sys.exit("Nothing was published: the results are not all of one machine and disk.")
        pages.write_pages(report, pages.ROOT)
        print("Published in README.md and docs/.")
        if missing:
            sys.exit(f"The pages lack some figures. Run this again with: {' '.join(missing)}")
    if failed:
        sys.exit(f"These pieces failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
