#!/usr/bin/env python3
"""Runs a command beside a real S3 server that listens on 127.0.0.1.

    scripts/bucket_server.py minio sh -c 'tfckpt ls s3://$TFCKPT_TEST_BUCKET/run'

The server starts empty but for one bucket, and goes, with its data, when the command ends. The
command's environment has the endpoint and dummy keys, and no other cloud settings. From Python:

    with bucket_server.running("minio") as server:
        subprocess.run(command, env=server.environment())

MinIO and SeaweedFS come from conda-forge, by micromamba. Where that is missing, moto from PyPI
stands in for both. Each is installed once, under ~/.cache/tfckpt. If none can be, the exit status
is 77, which CTest takes for a skipped test, unless the variable CI is set.
"""

# Xcode brings Python 3.9, and the demo and the tests of a Mac run this with that.
from __future__ import annotations

import argparse
import contextlib
import hashlib
import hmac
import http.client
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.parse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import environments
from environments import NotInstalled

HOST = "127.0.0.1"
ACCESS_KEY = "tfckpt-test"
SECRET_KEY = "tfckpt-test-secret"
REGION = "us-east-1"
BUCKET = "checkpoints"
SKIPPED = 77

# Each server's program, and the packages that hold it.
SERVERS = {
    "minio": ("minio", ["minio-server=2025.01.20.14.49.07"]),
    "seaweedfs": ("weed", ["seaweedfs=4.18"]),
    "moto": ("moto_server", ["moto[s3]==5.2.7", "flask", "flask-cors"]),
}


def isolated_environment() -> dict[str, str]:
    """This process's environment, less whatever could lead to a real cloud or to real keys."""
    cloud = ("AWS_", "GOOGLE_", "GCE_", "GS_", "CLOUDSDK_", "STORAGE_EMULATOR_", "MINIO_")
    ours = ("TFCKPT_CLOUD_", "TFCKPT_GS_")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(cloud + ours) and not name.lower().endswith("_proxy")
    }
    return kept | {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
    }


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    bucket: str = BUCKET

    @property
    def endpoint(self) -> str:
        return f"http://{HOST}:{self.port}"

    def environment(self) -> dict[str, str]:
        """For a program that is to use this server and no other."""
        return isolated_environment() | {
            "AWS_ENDPOINT_URL": self.endpoint,
            "TFCKPT_GS_ENDPOINT_URL": self.endpoint,
            "TFCKPT_TEST_SERVER": self.name,
            "TFCKPT_TEST_BUCKET": self.bucket,
        }

    def request(
        self, method: str, key: str = "", query: Mapping[str, str] | None = None, body: bytes = b""
    ) -> tuple[int, bytes]:
        """Gives the status and body of a signed request for a key, or for the bucket itself."""
        path = urllib.parse.quote(f"/{self.bucket}/{key}" if key else f"/{self.bucket}")
        pairs = sorted((query or {}).items())
        arguments = urllib.parse.urlencode(pairs, quote_via=urllib.parse.quote)
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": f"{HOST}:{self.port}", "x-amz-content-sha256": digest, "x-amz-date": now}
        names = ";".join(headers)
        lines = [f"{name}:{value}" for name, value in headers.items()]
        canonical = "\n".join([method, path, arguments, *lines, "", names, digest])
        scope = f"{now[:8]}/{REGION}/s3/aws4_request"
        summary = ["AWS4-HMAC-SHA256", now, scope, hashlib.sha256(canonical.encode()).hexdigest()]
        signature = f"AWS4{SECRET_KEY}".encode()
        for text in [*scope.split("/"), "\n".join(summary)]:
            signature = hmac.digest(signature, text.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, "
            f"SignedHeaders={names}, Signature={signature.hex()}"
        )
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=60)) as link:
            link.request(method, f"{path}?{arguments}" if arguments else path, body, headers)
            reply = link.getresponse()
            return reply.status, reply.read()


def install(name: str) -> Path:
    """Gives the server's program. Raises NotInstalled."""
    program, packages = SERVERS[name]
    return environments.install(name, packages, from_pypi=name == "moto") / "bin" / program


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


@contextlib.contextmanager
def launched(
    name: str, program: Path, folder: Path
) -> Iterator[tuple[subprocess.Popen[bytes], Server]]:
    port, *others = free_ports(8)
    data = folder / "data"
    data.mkdir()
    environment = isolated_environment() | {"HOME": str(folder)}
    if name == "minio":
        arguments = ["server", "--quiet", "--address", f"{HOST}:{port}", str(data)]
        environment |= {
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
    elif name == "seaweedfs":
        inner = ["master.port", "volume.port", "filer.port"]
        flags = [*inner, *(f"{flag}.grpc" for flag in [*inner, "s3.port"])]
        arguments = [
            *["server", f"-dir={data}", f"-ip={HOST}", f"-ip.bind={HOST}"],
            *["-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=100"],
            *["-s3", f"-s3.port={port}", "-s3.port.iceberg=0"],
            *[f"-filer.localSocket={folder}/filer", f"-s3.localSocket={folder}/s3"],
            *(f"-{flag}={others[i]}" for i, flag in enumerate(flags)),
        ]
    else:
        arguments = ["-H", HOST, "-p", str(port)]
    with open(folder / "log", "wb") as log:
        process = subprocess.Popen(
            [program, *arguments], stdout=log, stderr=log, cwd=folder, env=environment
        )
    try:
        yield process, Server(name, port)
    finally:
        process.kill()
        process.wait()
        # SeaweedFS leaves sockets that are named after its ports.
        for number in [port, *others]:
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{number}.sock"):
                leftover.unlink(missing_ok=True)


def became_ready(process: subprocess.Popen[bytes], server: Server) -> bool:
    """Makes the bucket, and waits until it takes an object."""
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError, http.client.HTTPException):
            server.request("PUT")
            # A new SeaweedFS takes one write at once, and holds the next for some 15 s.
            if all(server.request("PUT", "ready", body=b"ready")[0] == 200 for _ in range(2)):
                return server.request("DELETE", "ready")[0] == 204
        time.sleep(0.1)
    return False


@contextlib.contextmanager
def running(name: str, data_under: Path | None = None) -> Iterator[Server]:
    """A server whose data is in a temporary folder. Raises NotInstalled."""
    if not shutil.which("micromamba"):
        name = "moto"
    program = install(name)
    log = ""
    # Another program may take a free port before the server does.
    for _ in range(3):
        with tempfile.TemporaryDirectory(prefix=f"{name}-", dir=data_under) as folder:
            with launched(name, program, Path(folder)) as (process, server):
                if became_ready(process, server):
                    yield server
                    return
            log = Path(folder, "log").read_text(errors="replace")
    raise RuntimeError(f"{name} did not start:\n{log[-4000:]}")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("server", choices=SERVERS)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("give a command to run")
    # Leaves by an exception, so that the server is stopped.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with running(arguments.server) as server:
            status = subprocess.run(arguments.command, env=server.environment()).returncode
            return status if status >= 0 else 128 - status
    except NotInstalled as error:
        print(error, file=sys.stderr)
        return 1 if os.environ.get("CI") else SKIPPED


if __name__ == "__main__":
    sys.exit(main())
