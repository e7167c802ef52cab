"""How much save_if_due really slows a loop, beside its budget.

A machine's speed drifts by more than the budget, so a run without saves would be no yardstick.
Each cycle, from one save to the next, is compared with its own neighbourhood instead: the later
half of the quiet steps before it, and that of its own. Whatever else the cycle's steps lose counts,
also after the Saver has finished. The scatter of the cycles gives the margin of error.
"""

import itertools
import math
import statistics
import subprocess
import tempfile

import distant_bucket
import workloads
from piece import Piece


def cycles_of(steps):
    """[seconds, seconds lost] from each save to the next. The first only warms up."""
    starts = [i for i, (_, saved, _) in enumerate(steps) if saved]
    cycles = [steps[a:b] for a, b in itertools.pairwise(starts)]

    def settled(cycle):
        quiet = [seconds for seconds, _, in_flight in cycle[1:] if not in_flight]
        return quiet[len(quiet) // 2 + 1 :]

    # On a busy machine some cycles are too short to settle. The whole run is their yardstick.
    overall = [seconds for cycle in cycles for seconds in settled(cycle)]
    if not overall:
        return []
    results = []
    for before, cycle in itertools.pairwise(cycles):
        seconds = sum(step[0] for step in cycle)
        yardstick = (settled(before) + settled(cycle)) or overall
        results.append([seconds, seconds - len(cycle) * statistics.mean(yardstick)])
    return results


def measure(options):
    """The sizes make a cycle last some seconds, so that there are many."""
    samples = {}
    with (
        tempfile.TemporaryDirectory(dir=options.dir) as scratch,
        distant_bucket.running(options.programs) as bucket,
    ):
        # The seconds are for each round.
        for place, directory, mib, seconds, *how in [
            ("the local disk", f"{scratch}/fast", 64, 9),
            ("a disk held to 100 MB/s", f"{scratch}/slow", 96, 12, "slow"),
            ("a distant bucket", f"{bucket.url}/direct", 24, 12),
            ("the disk, with a mirror", f"{scratch}/local", 16, 9, f"{bucket.url}/mirror"),
        ]:
            command = [options.programs / "benchmark_due", directory]
            command += [workloads.scaled(mib), seconds * options.rounds]
            printed = subprocess.check_output(map(str, command + how), env=bucket.environment)
            (idle_ns,), *steps = ([*map(float, line.split())] for line in printed.splitlines())
            samples[place] = {"mib": mib, "idle_ns": idle_ns, "cycles": cycles_of(steps)}
            bucket.empty()
    return samples


def slowdown_of(cycles):
    """The share of the time that was lost, and two standard errors of it."""
    total = sum(seconds for seconds, _ in cycles)
    share = sum(lost for _, lost in cycles) / total
    scatter = statistics.stdev(lost - share * seconds for seconds, lost in cycles)
    return share, 2 * scatter * math.sqrt(len(cycles)) / total


def describe(samples, report):
    for place, sample in samples.items():
        cycles = sample["cycles"]
        cells = {"Size": f"{sample['mib']} MiB", "Every": "", "Slowdown": "too few saves to tell"}
        if len(cycles) > 1:
            share, margin = slowdown_of(cycles)
            cells["Every"] = f"{statistics.mean(seconds for seconds, _ in cycles):.1f} s"
            cells["Slowdown"] = f"{share:.1%} ± {100 * margin:.1f}"
            report.goal(f"slowdown by save_if_due to {place}, in %", 100 * share, least=1, most=3)
        report.put("due", place, cells)
    idle = statistics.median(sample["idle_ns"] for sample in samples.values())
    report.cost("A `save_if_due` that is not due", f"{idle:.0f} ns")


PIECES = {"due": Piece(["benchmark_due", "benchmark_relay"], measure, describe, rounds=4)}
