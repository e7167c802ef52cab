"""Turns samples into tables, and holds them against the targets."""

import statistics

import workloads

MIB = 1 << 20
MEASURES = {"save": "Durable save", "warm": "Warm restore", "cold": "Cold restore"}
KINDS = ["save", "save_async", "save_overlapped"]
# How many times faster than TensorFlow, in the order of MEASURES.
SPEEDUPS = {"gpt2": (1.8, 3.5, 2), "one": (1.4, 3.5, 2), "many": (1.5, 2, 1.5)}
NEAR_CEILING = 1.25
# `many` is to be within this of the ceiling, or else this many times faster than TensorFlow.
MANY_NEAR_CEILING, MANY_SPEEDUP = 1.75, 3
MOST_ADDED_MIB = {"gpt2": 64, "one": 64, "many": None, "million": 200}


class Results:
    def __init__(self, pieces, peers):
        self.pieces = pieces
        # The peers that were measured, by piece.
        self.peers = {piece: name for piece, name in peers.items() if piece in pieces}

    def _ways(self, piece, worker, measure):
        start = f"{worker}/{measure}/"
        return [runs for key, runs in self.pieces.get(piece, {}).items() if key.startswith(start)]

    def median(self, piece, worker, measure, figure="seconds"):
        """Without the warm-up round; of the best way, if there are several; else None."""
        ways = self._ways(piece, worker, measure)
        return min((statistics.median(r[figure] for r in runs[1:]) for runs in ways), default=None)

    def ratio(self, piece, worker, measure):
        """The worker's time over tfckpt's in the same run, or None."""
        seconds = self.median(piece, worker, measure)
        return seconds and seconds / self.median(piece, "tfckpt", measure)

    def added_mib(self, piece, measures):
        ways = [runs for measure in measures for runs in self._ways(piece, "tfckpt", measure)]
        return max(run["added_bytes"] for runs in ways for run in runs) / MIB


def table(heads, rows):
    lines = ["| " + " | ".join(row) + " |" for row in [heads, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(heads), *lines[1:]]) + "\n" if rows else ""


def verdict(target, met):
    return target if met else f"{target}, **missed**"


def beside_tensorflow(results):
    rows = []
    for workload in filter(results.pieces.__contains__, SPEEDUPS):
        for (measure, title), wanted in zip(MEASURES.items(), SPEEDUPS[workload], strict=True):
            ours, theirs, ceiling = (
                results.median(workload, worker, measure)
                for worker in ("tfckpt", "TensorFlow", "ceiling")
            )
            near = ours <= NEAR_CEILING * ceiling
            if workload != "many" and theirs < wanted * min(ours, ceiling) and near:
                speedup_target = f"{wanted}, above the ceiling"
            else:
                speedup_target = verdict(str(wanted), theirs >= wanted * ours)
            over_ceiling = f"{ours / ceiling:.2f}"
            if workload == "gpt2":
                over_ceiling += f" ({verdict(str(NEAR_CEILING), near)})"
            if workload == "many":
                met = ours <= max(MANY_NEAR_CEILING * ceiling, theirs / MANY_SPEEDUP)
                target = f"{MANY_NEAR_CEILING}, or {MANY_SPEEDUP} times faster"
                over_ceiling += f" ({verdict(target, met)})"
            rows.append(
                [f"`{workload}`", title]
                + [f"{seconds:.3f}" for seconds in (ours, theirs, ceiling)]
                + [f"{theirs / ours:.1f} ({speedup_target})", over_ceiling]
            )
    heads = ["Workload", "Seconds for", "tfckpt", "TensorFlow", "Ceiling"]
    return table([*heads, "Times faster (target)", "Times the ceiling (target)"], rows)


def beside_peers(results):
    rows = []
    for piece, peer in results.peers.items():
        rows.append([peer])
        for measure in [*MEASURES, "stall"]:
            source = "stalls" if measure == "stall" else piece
            ratio = results.ratio(source, peer, measure)
            seconds = results.median(source, peer, measure)
            rows[-1].append(
                f"{seconds:.2f} ({verdict(f'{ratio:.1f}×', ratio > 1)})" if ratio else ""
            )
    return table(["Seconds on `gpt2` (times tfckpt's)", *MEASURES.values(), "Stall"], rows)


def costs(results):
    rows = []
    size = workloads.total_bytes("gpt2")
    if "background" in results.pieces:
        copy = results.median("background", "ceiling", "stall")
        rows.append(["One parallel streaming copy of `gpt2`", f"{1000 * copy:.1f} ms", ""])
        for kind, measure, most in [(KINDS[1], "stall", 1.25), (KINDS[2], "overlapped", 0.05)]:
            stall = results.median("background", "tfckpt", measure)
            found = f"{1000 * stall:.1f} ms, {stall / copy:.3f} copies"
            rows.append([f"Stall of `{kind}`", found, verdict(f"{most}", stall <= most * copy)])
        beyond = results.added_mib("background", ["stall", "overlapped"]) - size / MIB
        found = f"one copy and {beyond:.0f} MiB"
        target = verdict("one copy and 64 MiB", beyond <= 64)
        rows.append(["Memory added by a background save", found, target])
    if "frozen" in results.pieces:
        share = results.median("frozen", "tfckpt", "frozen", "written_bytes") / size
        seconds = results.median("frozen", "tfckpt", "frozen")
        found = f"{share:.1%}, in {seconds:.2f} s"
        rows.append(["Bytes written with 90% frozen", found, verdict("11%", 0.1 <= share <= 0.11)])
    if "guard" in results.pieces:
        plain = results.median("guard", "tfckpt", "unguarded")
        share = results.median("guard", "tfckpt", "guarded") / plain - 1
        found = f"{share:.1%} of {plain:.2f} s"
        rows.append(["Looking for NaN in a save", found, verdict("3%", share <= 0.03)])
    for workload in filter(results.pieces.__contains__, MOST_ADDED_MIB):
        save = results.added_mib(workload, ["save"])
        restore = results.added_mib(workload, ["warm", "cold"])
        limit = MOST_ADDED_MIB[workload]
        target = verdict(f"{limit} MiB", max(save, restore) <= limit) if limit else ""
        found = f"{save:.0f} MiB, {restore:.0f} MiB"
        rows.append([f"Memory added by a save, a restore of `{workload}`", found, target])
    return table(["Cost", "Measured", "At most"], rows)


def slowdown(results):
    if "loop" not in results.pieces:
        return ""
    alone = results.median("loop", "tfckpt", "none")
    rows = []
    for kind in KINDS:
        lost = results.median("loop", "tfckpt", kind) - alone
        rows.append([f"`{kind}`", f"{lost:.2f}", f"{lost / alone:.1%}"])
    return table(
        [f"Saving `gpt2` every {alone:.1f} s with", "Seconds lost a save", "Slowdown"], rows
    )


def markdown(results):
    parts = (beside_tensorflow, beside_peers, costs, slowdown)
    return "\n".join(filter(None, (part(results) for part in parts)))
