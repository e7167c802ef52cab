"""The pieces of the benchmark that use a distant bucket. Each fills in a Piece of run.py."""

import time

from bucket_peers import PEERS


def save_and_restore(piece, bucket, names):
    workers = [piece.start(name, bucket.environment, f"{bucket.url}/{name}") for name in names]
    for turn in piece.rounds():
        for worker in workers[turn % len(workers) :] + workers[: turn % len(workers)]:
            piece.measure(worker, "save", "save")
            piece.measure(worker, "restore", "restore")
            bucket.empty()


def beside_ceiling(piece, bucket):
    bucket.allow_unsigned_requests("transfer")
    save_and_restore(piece, bucket, ["tfckpt", "transfer"])


def beside_peers(piece, bucket):
    save_and_restore(piece, bucket, ["tfckpt", *PEERS])


def tiny_save(piece, bucket):
    worker = piece.start("tfckpt", bucket.environment, f"{bucket.url}/tiny")
    for _ in piece.rounds():
        bucket.requests_in_a_row()
        sample = piece.measure(worker, "save", "save-next")
        sample["requests_in_a_row"] = bucket.requests_in_a_row()
        worker.ask("wait")
        time.sleep(1)  # For the pruning that follows a save.
    worker.ask("restore")


def mirror(piece, bucket):
    """The mirror catches up between saves, as it does when they are minutes apart."""
    plain, mirrored = (piece.start(name, bucket.environment) for name in ("tfckpt", "mirrored"))
    mirrored.ask("mirror", f"{bucket.url}/mirror")
    for _ in piece.rounds():
        for kind, command in [("save", "save-next"), ("save_async", "stall")]:
            for worker in (plain, mirrored):
                piece.measure(worker, kind, command)
                worker.ask("wait")
            bucket.free_deleted()
    mirrored.ask("restore", f"{bucket.url}/mirror")


# Each piece's workload, and what measures it.
PIECES = {
    "bucket": ("gpt2", beside_ceiling),
    "bucket-peers": ("gpt2", beside_peers),
    "bucket-tiny": ("tiny", tiny_save),
    "mirror": ("gpt2", mirror),
}
