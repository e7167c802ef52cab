"""The pieces that are programs of their own. Their samples are the lines that those print."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import workloads
from disk_pieces import MEASURES
from piece import Piece

# More ranks than cores, as any user, over shared memory and loopback only.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm": "isolated",
}
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def program(name, describe, arguments=list, launcher=()):
    """The piece that runs benchmark_<name> on a folder that does not exist yet."""

    def measure(options):
        with tempfile.TemporaryDirectory(dir=options.dir) as scratch:
            command = [*launcher, options.programs / f"benchmark_{name}", Path(scratch, name)]
            printed = subprocess.check_output(
                [*command, *arguments()], stdin=subprocess.DEVNULL, env=os.environ | OPEN_MPI
            )
        return printed.decode().splitlines()

    return Piece([f"benchmark_{name}"], measure, describe)


def numbers(lines, start):
    """The numbers that follow `start`, in the first line that begins with it."""
    for line in map(str.strip, lines):
        if line.startswith(start):
            return [float(number) for number in NUMBER.findall(line.removeprefix(start))]
    raise ValueError(f"the program printed no line that begins with {start!r}")


def incremental(lines, report):
    # The goals, all against a full save: the bytes in %, the save's time and the restore's.
    for name, row, most_share, most_save, most_restore in [
        ("ring", "`ring`: the next 1%", 4, 0.25, 1.25),
        ("sparse", "`sparse`: 1% at random", 20, 0.5, 2),
        ("every", "`every`: all", 101, 1.15, 1.1),
    ]:
        share, save, full_save, _, passes, _, _, _, restore = numbers(lines, name)
        cells = {"Bytes written": f"{share:.1f}%", "Durable save": f"{save:.0f} ms"}
        cells |= {"In passes": f"{passes:.2f}", "Full save": f"{full_save:.0f} ms"}
        report.put("incremental", row, cells | {"Warm restore": f"{restore:.2f}×"})
        report.goal(f"`{name}`, % of the bytes written", share, most=most_share)
        what = f"`{name}`, durable save, times a full one"
        report.goal(what, save / full_save, most=most_save, excused=passes <= 1.25)
        report.goal(f"`{name}`, warm restore, times a full one", restore, most=most_restore)
    (hashes,) = numbers(lines, "hashes of sparse")
    report.cost("What a Saver remembers of the `sparse` table", f"{hashes:.1f}% of its size")
    report.goal("hashes and slices, % of the table", hashes, most=3)
    _, at_once, _ = numbers(lines, "growing save_async  ")
    _, later, _ = numbers(lines, "growing save_overlapped, mark_capture_later")
    found = f"{at_once:.2f} copies; overlapped with `mark_capture_later`, {later:.2f}"
    report.cost("The stall of a table that grows", found)
    report.goal("stall of a table that grows, in copies", at_once, most=1.25)


def transforms(lines, report):
    starts = ["to bfloat16", "copy_overlap(), more rows", "transpose()  "]
    _, ratios, added = zip(*(numbers(lines, start) for start in starts), strict=True)
    found = ", ".join(f"{ratio:.2f}×" for ratio in ratios) + " a plain one"
    report.cost("A warm restore through a cast, `copy_overlap`, `transpose`", found)
    report.put("memory", "1 GiB through a transform", {"Restore": f"{max(added):.0f}"})


def eigen(lines, report):
    """Under two lines of heads, each line ends in two times and their ratio for each column."""
    gpt2, *shapes = ([float(word) for word in line.split()[-12:][2::3]] for line in lines[2:])
    worst = [max(column) for column in zip(*shapes, strict=True)]
    for row, ratios in [("GPT-2's weights", gpt2), (f"The worst of {len(shapes)} shapes", worst)]:
        cells = zip([*MEASURES.values(), "Stall"], ratios, strict=True)
        report.put("eigen", row, {column: f"{ratio:.1f}" for column, ratio in cells})
    report.goal("column-major at its worst, times row-major", max(*gpt2, *worst), most=1.5)


def libtorch(lines, report):
    for start in ["durable save", "warm restore, new optimizer", "warm restore, used optimizer"]:
        ours, theirs, ratio = numbers(lines, start)
        cells = {"tfckpt": f"{ours:.2f}", "libtorch": f"{theirs:.2f} ({ratio:.1f}×)"}
        report.put("libtorch", start.capitalize(), cells)


def mpi(lines, report):
    *_, ratio = numbers(lines, "")
    report.cost("Saving `gpt2` from 4 MPI ranks", f"{ratio:.2f}× one process")


def ranks(lines, report):
    plan, commit, _, _, megabytes = numbers(lines, "1024")
    found = f"{plan + commit:.1f} s, {megabytes:.0f} MB"
    report.cost("Rank 0's work for 1,024 simulated ranks of 1,000 slices", found)


def kept(lines, report):
    (_, few, _), (count, many, _) = (numbers([line], "") for line in lines)
    found = f"{many:.0f} ms of processor time; with 5, {few:.1f} ms"
    report.cost(f"A tiny save with {count:,.0f} checkpoints kept", found)
    report.goal(f"a save with {count:,.0f} kept, in ms of processor time", many, most=30)


def hooks(lines, report):
    count, nanoseconds = numbers(lines[-1:], "")
    report.cost(f"A `MonitoredSession` step with {count:.0f} idle hooks", f"{nanoseconds:.0f} ns")
    report.goal("a step with idle hooks, in ns", nanoseconds, most=1000)


PIECES = {
    "incremental": program("incremental", incremental),
    "transforms": program("transforms", transforms),
    "eigen": program("eigen", eigen),
    "libtorch": program("torch", libtorch),
    "mpi": program("mpi_save", mpi, launcher=["mpirun", "-n", "4"]),
    "ranks": program("rank_merge", ranks),
    "kept": program("kept", kept, arguments=lambda: [str(workloads.scaled(10_000))]),
    "hooks": program("loop", hooks),
}
