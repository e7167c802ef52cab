"""Times one scalar summary in tfckpt and in TensorFlow's C++ writers, on one disk.

Run it with a Python that has TensorFlow:  scalars.py BUILD_DIR
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def build_peer(build: Path) -> Path:
    peer = build / "bin" / "scalar_tensorflow"
    sources = [HERE / "scalar_tensorflow.cc", HERE / "scalar_timing.h"]
    if not peer.exists() or any(s.stat().st_mtime > peer.stat().st_mtime for s in sources):
        import tensorflow as tf

        flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
        flags += ["-l:libtensorflow_cc.so.2", f"-Wl,-rpath,{tf.sysconfig.get_lib()}"]
        flags += ["-Wl,--allow-shlib-undefined"]
        subprocess.run(["g++", "-O2", "-w", "-DNDEBUG", sources[0], "-o", peer, *flags], check=True)
    return peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="an optimised build, on the disk to measure")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--scalars", type=int, default=500_000)
    args = parser.parse_args()

    peer = build_peer(args.build)
    writers = {
        "tfckpt `SummaryWriter`": [args.build / "bin" / "benchmark_scalar"],
        "TensorFlow `SummaryFileWriter`": [peer, "summary"],
        "TensorFlow `EventsWriter`": [peer, "events"],
    }
    results: dict[str, list[dict[str, float]]] = {name: [] for name in writers}
    for _ in range(args.runs):
        for name, command in writers.items():
            with tempfile.TemporaryDirectory(dir=args.build) as directory:
                output = subprocess.check_output([*command, directory, str(args.scalars)])
            results[name].append(json.loads(output))

    print("| Nanoseconds per scalar | Mean call | 99.9th percentile | With a final sync |")
    print("|---|---:|---:|---:|")
    for name, runs in results.items():
        medians = [statistics.median(r[key] for r in runs) for key in ("mean", "p999", "durable")]
        print(f"| {name} | " + " | ".join(f"{median:,.0f}" for median in medians) + " |")


if __name__ == "__main__":
    main()
