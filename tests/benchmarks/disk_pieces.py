"""The pieces that save to the local disk, beside TensorFlow, other libraries and the ceilings."""

import functools
import shutil

import workloads
from piece import MIB, Contest, Piece, added_mib, median
from report import milliseconds

WORKERS = ["benchmark_tfckpt", "benchmark_ceiling"]
MEASURES = {"save": "Durable save", "warm": "Warm restore", "cold": "Cold restore"}
HEADLINES = ["Durable save", "Restore from the page cache", "Restore from the disk"]
KINDS = ["save", "save_async", "save_overlapped"]
BACKGROUND_PEERS = ["torch.distributed.checkpoint", "Orbax"]
PEERS = ["safetensors.numpy", "safetensors.torch", "torch.save", *BACKGROUND_PEERS]

# The goals. How many times faster than TensorFlow, in the order of MEASURES:
SPEEDUPS = {"gpt2": (1.8, 3.5, 2), "one": (1.4, 3.5, 2), "many": (1.5, 2, 1.5)}
NEAR_CEILING, COLD_NEAR_CEILING = 1.25, 1.1
# `many` is to be within this of the ceiling, or else this many times faster than TensorFlow.
MANY_NEAR_CEILING, MANY_SPEEDUP = 1.75, 3
MOST_ADDED_MIB = {"gpt2": 64, "one": 64, "million": 200}


def on(workload, work):
    """The `measure` of a piece whose `work` fills in a Contest."""

    def measure(options):
        with Contest(options, workload) as contest:
            work(contest)
        return contest.samples

    return measure


def save_and_restore(contest, workers):
    for worker in contest.turns(workers):
        worker.empty_directory()
        contest.measure(worker, "save", "save")
        # Warm comes first: on a virtual disk a new file's first read can take twice as long as
        # the next, which would favour the second of the ceiling's two ways.
        worker.cache_files()
        # A virtual machine can be slow to give back memory that has lain idle. That would count
        # against the libraries that restore into new memory, so this one's time is not reported.
        contest.measure(worker, "first", "restore")
        contest.measure(worker, "warm", "restore")
        is_ceiling = worker.name == "ceiling"
        for command in ["restore-staged", "restore-direct"] if is_ceiling else ["restore"]:
            worker.evict_files()
            contest.measure(worker, "cold", command)
        shutil.rmtree(worker.directory)


def beside_tensorflow(contest):
    save_and_restore(contest, [contest.start(name) for name in ("tfckpt", "TensorFlow", "ceiling")])


def describe_beside_tensorflow(workload, samples, report):
    for (measure, title), headline, wanted in zip(
        MEASURES.items(), HEADLINES, SPEEDUPS[workload], strict=True
    ):
        times = {w: median(samples, w, measure) for w in ("ceiling", "tfckpt", "TensorFlow")}
        ceiling, ours, theirs = times.values()
        cells = {"tfckpt": f"{ours:.3f}", "TensorFlow": f"{theirs:.3f} ({theirs / ours:.1f}×)"}
        row = f"`{workload}`, {title.lower()}"
        report.put("tensorflow", row, cells | {"Ceiling": f"{ceiling:.3f}"})

        # A goal that the ceiling itself would miss is excused, if tfckpt is near that.
        beyond_reach = theirs < wanted * ceiling and ours <= NEAR_CEILING * ceiling
        what = f"{row}, times faster than TensorFlow"
        report.goal(what, theirs / ours, least=wanted, excused=beyond_reach)
        what = f"{row}, times the ceiling"
        if workload == "many":
            fast = theirs >= MANY_SPEEDUP * ours
            report.goal(what, ours / ceiling, most=MANY_NEAR_CEILING, excused=fast)
        if workload == "gpt2":
            most = COLD_NEAR_CEILING if measure == "cold" else NEAR_CEILING
            report.goal(what, ours / ceiling, most=most)
            faster = {"Times faster than TensorFlow's C++": f"{theirs / ours:.1f}"}
            report.put("headline", headline, {"tfckpt": f"{ours:.2f} s"} | faster)
            for worker, seconds in times.items():
                report.bar(worker, measure, seconds / ours)
    describe_memory(workload, samples, report)


def save_and_restore_apart(contest):
    """Once, each in a new process, which has no freed memory that it could use again."""
    saver = contest.start("tfckpt")
    contest.measure(saver, "save", "save")
    saver.evict_files()
    contest.measure(contest.start("tfckpt"), "cold", "restore", saver.directory)


def describe_memory(workload, samples, report):
    save, restore = added_mib(samples, "save"), added_mib(samples, "first", "warm", "cold")
    report.put("memory", f"`{workload}`", {"Save": f"{save:.0f}", "Restore": f"{restore:.0f}"})
    if limit := MOST_ADDED_MIB.get(workload):
        report.goal(f"`{workload}`, MiB added", max(save, restore), most=limit)


def beside_peers(contest):
    workers = [contest.start(name) for name in ["tfckpt", *PEERS]]
    save_and_restore(contest, workers)
    in_background = [worker for worker in workers if worker.name in ["tfckpt", *BACKGROUND_PEERS]]
    for worker in in_background:
        worker.empty_directory()
    contest.alternate(*[(worker, "stall", "stall") for worker in in_background])


def describe_peers(samples, report):
    for peer in PEERS:
        stall = {"stall": "Stall"} if peer in BACKGROUND_PEERS else {}
        for measure, title in (MEASURES | stall).items():
            seconds = median(samples, peer, measure)
            ratio = seconds / median(samples, "tfckpt", measure)
            report.put("peers", peer, {title: f"{seconds:.2f} ({ratio:.1f}×)"})
            report.bar(peer, measure, ratio)
            report.goal(f"{title.lower()}, times faster than {peer}", ratio, least=1)


def background(contest):
    ours = contest.start("tfckpt")
    contest.alternate(
        (contest.start("ceiling"), "stall", "stall"),
        (ours, "save_async", "stall"),
        (ours, "save_overlapped", "stall-overlapped"),
    )


def describe_background(samples, report):
    copy = median(samples, "ceiling", "stall")
    for kind, most in [("save_async", 1.25), ("save_overlapped", 0.05)]:
        stall = median(samples, "tfckpt", kind)
        cells = {"Stall": milliseconds(stall), "In copies": f"{stall / copy:.2f}"}
        report.put("training", f"`{kind}`", cells)
        report.put("headline", f"Training held by `{kind}`", {"tfckpt": milliseconds(stall)})
        report.goal(f"stall of {kind}, in copies", stall / copy, most=most)
    report.bar("ceiling", "stall", copy / median(samples, "tfckpt", "save_async"))
    report.bar("tfckpt", "stall", 1)
    beyond = added_mib(samples, *KINDS[1:]) - workloads.total_bytes("gpt2") / MIB
    report.put("memory", "`gpt2` in the background, beyond its copy", {"Save": f"{beyond:.0f}"})
    report.goal("background save, MiB added beyond its copy", beyond, most=64)


def loop(contest):
    ours = contest.start("tfckpt")
    contest.alternate(*[(ours, kind, f"loop-{kind}") for kind in ["none", *KINDS]])


def describe_loop(samples, report):
    alone = median(samples, "tfckpt", "none")
    for kind in KINDS:
        lost = median(samples, "tfckpt", kind) - alone
        report.put("training", f"`{kind}`", {"Time lost": milliseconds(lost)})


def frozen(contest):
    contest.alternate((contest.start("tfckpt"), "frozen", "save-frozen"))


def describe_frozen(samples, report):
    share = median(samples, "tfckpt", "frozen", "written_bytes") / workloads.total_bytes("gpt2")
    seconds = median(samples, "tfckpt", "frozen")
    report.cost("Saving `gpt2` with 90% frozen", f"{share:.1%} of the bytes, in {seconds:.2f} s")
    report.goal("bytes written with 90% frozen, in %", 100 * share, least=10, most=11)


def guard(contest):
    worker = contest.start("tfckpt")
    for measure, command in contest.turns([("guarded", "save"), ("unguarded", "save-unguarded")]):
        worker.empty_directory()
        contest.measure(worker, measure, command)
        shutil.rmtree(worker.directory)


def describe_guard(samples, report):
    def with_and_without(figure):
        return (median(samples, "tfckpt", kind, figure) for kind in ("guarded", "unguarded"))

    guarded, plain = with_and_without("processor_seconds")
    report.cost("Looking for NaN in `gpt2`", f"{milliseconds(guarded - plain)} of processor time")
    guarded, plain = with_and_without("seconds")
    report.goal("what looking for NaN adds to a save, in %", 100 * (guarded / plain - 1), most=3)


PIECES = {
    **{
        name: Piece(
            WORKERS,
            on(name, beside_tensorflow),
            functools.partial(describe_beside_tensorflow, name),
            rounds=5,
        )
        for name in SPEEDUPS
    },
    "million": Piece(
        WORKERS,
        on("million", save_and_restore_apart),
        functools.partial(describe_memory, "million"),
    ),
    "loop": Piece(WORKERS, on("gpt2", loop), describe_loop),
    "background": Piece(WORKERS, on("gpt2", background), describe_background, rounds=5),
    "frozen": Piece(WORKERS, on("gpt2", frozen), describe_frozen),
    # The difference is small beside a disk's noise, so it takes more rounds.
    "guard": Piece(WORKERS, on("gpt2", guard), describe_guard, rounds=7),
    "peers": Piece(WORKERS, on("gpt2", beside_peers), describe_peers),
}
