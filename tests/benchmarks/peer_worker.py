"""Another library as a worker of the benchmark: peer_worker.py PEER WORKLOAD_FILE."""

import os
import shutil
import sys
import time
import warnings
import zlib
from pathlib import Path

import bucket_peers
import numpy as np


def sync_tree(directory):
    for path in [*directory.rglob("*"), directory]:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


class SafetensorsNumpy:
    """Has no checksums, and restores into new memory."""

    def __init__(self, arrays):
        import safetensors.numpy

        self.library = safetensors.numpy
        self.arrays = arrays

    def save(self, directory):
        self.library.save_file(self.arrays, directory / "model")

    def restore(self, directory):
        return self.library.load_file(directory / "model")


class SafetensorsTorch:
    """Maps the file, and copies from there into live tensors."""

    in_place = True

    def __init__(self, arrays):
        import safetensors.torch
        import torch

        self.library = safetensors.torch
        self.tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}

    def save(self, directory):
        self.library.save_file(self.tensors, directory / "model")

    def restore(self, directory):
        for name, tensor in self.library.load_file(directory / "model").items():
            self.tensors[name].copy_(tensor)
        return self.tensors


class TorchSave:
    """Restores into new memory."""

    def __init__(self, arrays):
        import torch

        self.torch = torch
        self.tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}

    def save(self, directory):
        self.torch.save(self.tensors, directory / "model")

    def restore(self, directory):
        return self.torch.load(directory / "model", weights_only=True)


class TorchDistributed(TorchSave):
    in_place = True

    def __init__(self, arrays):
        super().__init__(arrays)
        import torch.distributed.checkpoint

        self.library = torch.distributed.checkpoint

    def save(self, directory):
        self.library.save(self.tensors, checkpoint_id=directory, no_dist=True)

    def restore(self, directory):
        self.library.load(self.tensors, checkpoint_id=directory, no_dist=True)
        return self.tensors

    def start_save(self, directory):
        return self.library.async_save(self.tensors, checkpoint_id=directory, no_dist=True).result


class Orbax:
    """Restores into new memory."""

    def __init__(self, arrays):
        import orbax.checkpoint

        self.checkpointer = orbax.checkpoint.StandardCheckpointer()
        self.arrays = arrays

    def save(self, directory):
        self.start_save(directory)()

    def restore(self, directory):
        return self.checkpointer.restore(directory / "model", self.arrays)

    def start_save(self, directory):
        self.checkpointer.save(directory / "model", self.arrays)
        return self.checkpointer.wait_until_finished


PEERS = {
    "safetensors.numpy": SafetensorsNumpy,
    "safetensors.torch": SafetensorsTorch,
    "torch.save": TorchSave,
    "torch.distributed.checkpoint": TorchDistributed,
    "Orbax": Orbax,
}


def clocks():
    """The time of day, and the processor time of this process and its children."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def timed(work):
    start = clocks()
    result = work()
    return clocks() - start, result


def checksums(arrays):
    return {name: zlib.crc32(np.ascontiguousarray(array)) for name, array in arrays.items()}


def main(peer_name, workload):
    # The libraries' own chatter must not get into the replies.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")

    random = np.random.default_rng(1)
    arrays = {}
    for line in Path(workload).read_text().splitlines():
        name, *sizes = line.split()
        arrays[name] = random.random([int(size) for size in sizes], dtype=np.float32)
    expected = checksums(arrays)
    in_bucket = peer_name in bucket_peers.PEERS
    if in_bucket:
        peer = bucket_peers.PEERS[peer_name](arrays, Path(workload).parent)
    else:
        peer = PEERS[peer_name](arrays)

    def save(directory):
        if in_bucket:
            return timed(lambda: peer.save(directory))[0]
        return timed(lambda: (peer.save(directory), sync_tree(directory)))[0]

    def restore(directory):
        in_place = getattr(peer, "in_place", False)
        for array in arrays.values() if in_place else ():
            array.reshape(-1)[::1024] = 0
        seconds, restored = timed(lambda: peer.restore(directory))
        if checksums(restored) != expected:
            sys.exit(f"{peer_name} restored wrong values")
        return seconds

    def adopt(directory):
        """From now on a restore must give the values that are there."""
        seconds, restored = timed(lambda: peer.restore(directory))
        expected.update(checksums(restored))
        return seconds

    def stall(directory):
        seconds, wait = timed(lambda: peer.start_save(directory / "background"))
        wait()
        shutil.rmtree(directory / "background")
        return seconds

    print("ready", file=replies)
    for line in sys.stdin:
        command, directory = line.rstrip("\n").split(" ", 1)
        action = {"save": save, "restore": restore, "adopt": adopt, "stall": stall}[command]
        print(*action(directory if in_bucket else Path(directory)), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
