"""Times safetensors on the workload of `gpu_test --benchmark`. Needs PyTorch and a GPU."""

import argparse
import pathlib
import statistics
import time

import safetensors
import safetensors.torch
import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=pathlib.Path)
    path = parser.parse_args().directory / "peer.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)

    tensors = {f"w{i}": torch.rand(4 << 20, device="cuda") for i in range(256)}
    safetensors.torch.save_file(tensors, path)
    seconds = []
    for _ in range(6):
        torch.cuda.synchronize()
        start = time.perf_counter()
        loaded = safetensors.torch.load_file(path, device="cuda")
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        assert torch.equal(loaded["w255"], tensors["w255"])
        del loaded
    path.unlink()
    milliseconds = 1000 * statistics.median(seconds[1:])
    print(f"safetensors {safetensors.__version__}, warm load: {milliseconds:.2f} ms")


if __name__ == "__main__":
    main()
