"""A bucket that seems far away: MinIO on 127.0.0.1, behind the relay of relay_worker.cc."""

import contextlib
import dataclasses
import html
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from workers import HERE, Worker

sys.path.insert(0, str(HERE.parents[1] / "scripts"))
import bucket_server  # noqa: E402

MEMORY_DISK = Path("/dev/shm")


class DistantBucket:
    def __init__(self, server, relay, data_under):
        self._server = server
        self._data_under = data_under
        self._relay = relay
        self.url = f"s3://{server.bucket}"
        # For a client: the relay's endpoint and dummy keys, and no other cloud settings.
        self.environment = dataclasses.replace(server, port=self._ask("port")).environment()

    def _ask(self, question):
        return int(self._relay.ask(question)[0])

    def requests_in_a_row(self):
        """Since the last call: the most requests that each began after another's reply."""
        return self._ask("chain")

    def allow_unsigned_requests(self, folder):
        statement = {
            "Effect": "Allow",
            "Principal": "*",
            "Action": ["s3:GetObject", "s3:PutObject"],
            "Resource": f"arn:aws:s3:::{self._server.bucket}/{folder}/*",
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]}).encode()
        status, reply = self._server.request("PUT", query={"policy": ""}, body=policy)
        if status != 204:
            raise RuntimeError(f"cannot set the bucket's policy: {reply.decode()}")

    def empty(self):
        while True:
            status, listing = self._server.request("GET", query={"list-type": "2"})
            keys = re.findall("<Key>(.*?)</Key>", listing.decode())
            removals = {self._server.request("DELETE", html.unescape(key))[0] for key in keys}
            if status != 200 or removals - {204}:
                raise RuntimeError("cannot empty the benchmark's bucket")
            if not keys:
                return self.free_deleted()

    def free_deleted(self):
        """MinIO keeps what is deleted for minutes, which would fill the memory disk."""
        for deleted in self._data_under.glob("*/data/.minio.sys/tmp/.trash/*"):
            shutil.rmtree(deleted, ignore_errors=True)


@contextlib.contextmanager
def running(programs):
    with (
        tempfile.TemporaryDirectory(dir=MEMORY_DISK) as folder,
        bucket_server.running("minio", data_under=Path(folder)) as server,
    ):
        if server.name != "minio":
            raise RuntimeError("the bucket pieces need MinIO, and so micromamba to install it")
        with Worker("relay", [programs / "benchmark_relay", str(server.port)], "-") as relay:
            yield DistantBucket(server, relay, Path(folder))
