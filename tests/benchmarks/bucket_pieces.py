"""The pieces of the benchmark that use a distant bucket."""

import time

import distant_bucket
import workers
from bucket_peers import PEERS
from piece import Contest, Piece, added_mib, median

TARGETS = ["benchmark_tfckpt", "benchmark_relay", "benchmark_transfer"]
MEASURES = ["save", "restore"]
CLIENTS = {"tfckpt": "tfckpt", "transfer": "Ceiling", **{peer: peer for peer in PEERS}}

# The goals: this many times as fast as every peer, or else this near the ceiling.
FASTER_THAN_PEERS, NEAR_CEILING = 1.5, 1.15


def on(workload, work, scratch_under=distant_bucket.MEMORY_DISK):
    """The `measure` of a piece whose `work` fills in a Contest, given a bucket."""

    def measure(options):
        with (
            distant_bucket.running(options.programs) as bucket,
            Contest(options, workload, scratch_under) as contest,
        ):
            work(contest, bucket)
        return contest.samples

    return measure


def save_and_restore(contest, bucket):
    workers.s5cmd()  # Installs it here, since a worker's environment leads to the bucket alone.
    bucket.allow_unsigned_requests("transfer")
    clients = [contest.start(name, bucket.environment, f"{bucket.url}/{name}") for name in CLIENTS]
    for client in contest.turns(clients):
        contest.measure(client, "save", "save")
        contest.measure(client, "restore", "restore")
        bucket.empty()


def describe_transfers(samples, report):
    for figure, column in [("seconds", "{}"), ("processor_seconds", "Processor, {}")]:
        for measure in MEASURES:
            times = {client: median(samples, client, measure, figure) for client in CLIENTS}
            for client, seconds in times.items():
                cell = {column.format(measure).capitalize(): f"{seconds:.2f}"}
                report.put("bucket", CLIENTS[client], cell)
            ours, best = times["tfckpt"], min(times[peer] for peer in PEERS)
            what = f"bucket {measure}"
            if figure == "seconds":
                near = ours <= NEAR_CEILING * times["transfer"]
                what += ", times faster than the best peer"
                report.goal(what, best / ours, least=FASTER_THAN_PEERS, excused=near)
            else:
                report.goal(f"{what}, processor time over the best peer's", ours / best, most=0.5)
    added = {measure.capitalize(): added_mib(samples, measure) for measure in MEASURES}
    report.put("memory", "`gpt2` in a bucket", {key: f"{mib:.0f}" for key, mib in added.items()})
    report.goal("bucket, MiB added", max(added.values()), most=512)


def tiny_save(contest, bucket):
    worker = contest.start("tfckpt", bucket.environment, f"{bucket.url}/tiny")
    for _ in contest.rounds():
        bucket.requests_in_a_row()
        sample = contest.measure(worker, "save", "save-next")
        sample["requests_in_a_row"] = bucket.requests_in_a_row()
        worker.ask("wait")
        time.sleep(1)  # For the pruning that follows a save.
    worker.ask("restore")


def describe_tiny_save(samples, report):
    count = median(samples, "tfckpt", "save", "requests_in_a_row")
    seconds = median(samples, "tfckpt", "save")
    report.cost("A tiny save to a distant bucket", f"{count:g} round trips, {seconds:.2f} s")
    report.goal("round trips of a tiny save", count, most=6)


def mirror(contest, bucket):
    """The mirror catches up between saves, as it does when they are minutes apart."""
    plain, mirrored = (contest.start(name, bucket.environment) for name in ("tfckpt", "mirrored"))
    mirrored.ask("mirror", f"{bucket.url}/mirror")
    for _ in contest.rounds():
        for kind, command in [("save", "save-next"), ("save_async", "stall")]:
            for worker in (plain, mirrored):
                contest.measure(worker, kind, command)
                worker.ask("wait")
            bucket.free_deleted()
    mirrored.ask("restore", f"{bucket.url}/mirror")


def describe_mirror(samples, report):
    for kind in ("save", "save_async"):
        ratio = median(samples, "mirrored", kind) / median(samples, "tfckpt", kind)
        report.put("training", f"`{kind}`", {"With a mirror": f"{ratio:.2f}×"})
        report.goal(f"training held by {kind}, with a mirror over without", ratio, most=1.1)


PIECES = {
    "bucket-tiny": Piece(TARGETS, on("tiny", tiny_save), describe_tiny_save),
    # Only a mirror's local copy is meant to feel the disk.
    "mirror": Piece(TARGETS, on("gpt2", mirror, scratch_under=None), describe_mirror),
    "bucket": Piece(TARGETS, on("gpt2", save_and_restore), describe_transfers, rounds=2),
}
