"""The peers that save to a bucket, at their defaults, for peer_worker.py.

Each takes an s3:// URL for a folder, and the endpoint and keys from the environment.
"""

import os
import shutil
import subprocess

import numpy as np
import workers


class S5cmd:
    """Copies files on a memory disk: one for each tensor, since it is slower with a single one.

    It can take nothing from memory, but writing and reading those files is not timed.
    """

    def __init__(self, arrays, scratch):
        self.program = workers.s5cmd()
        self.names = list(arrays)
        self.sent, self.received = scratch / "s5cmd-sent", scratch / "s5cmd-received"
        self.sent.mkdir()
        for number, name in enumerate(self.names):
            arrays.pop(name).tofile(self.sent / str(number))

    def copy(self, source, target):
        options = ["--endpoint-url", os.environ["AWS_ENDPOINT_URL"], "--log", "error"]
        subprocess.run([self.program, *options, "cp", f"{source}/*", f"{target}/"], check=True)

    def save(self, folder):
        self.copy(self.sent, folder)

    def restore(self, folder):
        self.copy(folder, self.received)
        return self

    def items(self):
        """Gives the restored tensors, once."""
        for number, name in enumerate(self.names):
            yield name, np.fromfile(self.received / str(number), np.float32)
        shutil.rmtree(self.received)


class TensorStore:
    """A Zarr 3 array for each tensor, all moved at once. Restores into new memory."""

    def __init__(self, arrays, _scratch):
        import tensorstore

        self.library = tensorstore
        self.context = tensorstore.Context()
        self.arrays = arrays

    def open(self, folder, name, **options):
        bucket, path = folder.removeprefix("s3://").split("/", 1)
        store = {
            "driver": "s3",
            "bucket": bucket,
            "path": f"{path}/{name.replace('/', '.')}/",
            "endpoint": os.environ["AWS_ENDPOINT_URL"],
            "aws_region": os.environ["AWS_REGION"],
            "aws_credentials": {"type": "environment"},
        }
        spec = {"driver": "zarr3", "kvstore": store}
        return self.library.open(spec, context=self.context, **options)

    def save(self, folder):
        opened = {
            name: self.open(folder, name, create=True, dtype=array.dtype, shape=array.shape)
            for name, array in self.arrays.items()
        }
        for write in [opened[name].result().write(array) for name, array in self.arrays.items()]:
            write.result()

    def restore(self, folder):
        opened = {name: self.open(folder, name, read=True) for name in self.arrays}
        reads = {name: store.result().read() for name, store in opened.items()}
        return {name: read.result() for name, read in reads.items()}


class S3TorchConnector:
    """torch.distributed.checkpoint through AWS's connector."""

    in_place = True

    def __init__(self, arrays, _scratch):
        import s3torchconnector.dcp
        import torch.distributed.checkpoint

        self.connector = s3torchconnector
        self.library = torch.distributed.checkpoint
        self.tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}

    def storage(self, kind, folder):
        """The connector's reader and writer take no endpoint, so they get a client that has one."""
        region = os.environ["AWS_REGION"]
        storage = kind(region, folder)
        storage.fs._client = self.connector._s3client.S3Client(
            region,
            endpoint=os.environ["AWS_ENDPOINT_URL"],
            s3client_config=self.connector.S3ClientConfig(force_path_style=True),
        )
        return storage

    def save(self, folder):
        writer = self.storage(self.connector.dcp.S3StorageWriter, folder)
        self.library.save(self.tensors, storage_writer=writer, no_dist=True)

    def restore(self, folder):
        reader = self.storage(self.connector.dcp.S3StorageReader, folder)
        self.library.load(self.tensors, storage_reader=reader, no_dist=True)
        return self.tensors


PEERS = {"s5cmd": S5cmd, "TensorStore": TensorStore, "s3torchconnector": S3TorchConnector}
