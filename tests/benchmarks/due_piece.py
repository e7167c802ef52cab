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
import report

BUDGET = 0.02
# For each round that is asked for, and each place.
SECONDS = 12


def cycles_of(steps):
    """[seconds, seconds lost] from each save to the next. The first only warms up."""
    starts = [i for i, (_, saved, _) in enumerate(steps) if saved]
    cycles = [steps[a:b] for a, b in itertools.pairwise(starts)]

    def settled(cycle):
        quiet = [seconds for seconds, _, in_flight in cycle[1:] if not in_flight]
        return quiet[len(quiet) // 2 + 1 :]

    results = []
    for before, cycle in itertools.pairwise(cycles):
        seconds = sum(step[0] for step in cycle)
        yardstick = settled(before) + settled(cycle)
        if not yardstick:
            raise SystemExit("the loop had no quiet steps to compare with")
        results.append([seconds, seconds - len(cycle) * statistics.mean(yardstick)])
    return results


def measure(options):
    """The sizes make a cycle last some seconds, so that there are many."""
    samples = {}
    with (
        tempfile.TemporaryDirectory(dir=options.dir) as scratch,
        distant_bucket.running(options.programs) as bucket,
    ):
        for place, directory, mib, *how in [
            ("the local disk", f"{scratch}/fast", 192),
            ("a disk held to 100 MB/s", f"{scratch}/slow", 96, "slow"),
            ("a distant bucket", f"{bucket.url}/direct", 24),
            ("the local disk, mirrored to it", f"{scratch}/local", 16, f"{bucket.url}/mirror"),
        ]:
            command = [options.programs / "benchmark_due", directory, mib, SECONDS * options.rounds]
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


def markdown(results):
    rows = []
    for place, sample in results.pieces.get("due", {}).items():
        cycles = sample["cycles"]
        row = [place, f"{sample['mib']} MiB", str(len(cycles)), "", "too few saves", ""]
        if len(cycles) > 1:
            share, margin = slowdown_of(cycles)
            row[3:] = [
                f"{statistics.mean(seconds for seconds, _ in cycles):.1f} s",
                f"{share:.1%} ± {100 * margin:.1f}",
                report.verdict("1% to 3%", abs(share - BUDGET) <= 0.01),
            ]
        rows.append([*row, f"{sample['idle_ns']:.0f} ns"])
    heads = ["`save_if_due` to", "Size", "Saves", "Every", "Slowdown", "Target", "A call not due"]
    return report.table(heads, rows)
