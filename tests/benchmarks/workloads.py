"""The tensors that are measured, as lists of (name, shape). All are float32."""

import math
import os

# Set by `scripts/benchmark --quick`. scaled.h reads it too.
QUICK = "TFCKPT_BENCHMARK_QUICK"


def scaled(count):
    return math.ceil(count / 64) if QUICK in os.environ else count


def gpt2():
    """GPT-2 small with two Adam slots for each weight."""
    width = scaled(768)
    weights = [("wte", [50257, width]), ("wpe", [1024, width])]
    weights += [("ln_f/g", [width]), ("ln_f/b", [width])]
    for layer in range(12):
        for norm in ("ln_1", "ln_2"):
            weights += [(f"h{layer}/{norm}/g", [width]), (f"h{layer}/{norm}/b", [width])]
        for name, rows, columns in [
            ("attn/c_attn", width, 3 * width),
            ("attn/c_proj", width, width),
            ("mlp/c_fc", width, 4 * width),
            ("mlp/c_proj", 4 * width, width),
        ]:
            weights += [(f"h{layer}/{name}/w", [rows, columns]), (f"h{layer}/{name}/b", [columns])]
    slots = ("", "/Adam", "/Adam_1")
    return sorted((f"model/{name}{slot}", shape) for name, shape in weights for slot in slots)


def many():
    return [(f"model/block_{i:06}/kernel", [256]) for i in range(scaled(100_000))]


def million():
    return [(f"layer{i // 100}/w{i % 100}", [4]) for i in range(scaled(1_000_000))]


def one():
    return [("embedding", [scaled(1 << 28)])]


def tiny():
    return [("bias", [16]), ("kernel", [16, 16])]


WORKLOADS = {"gpt2": gpt2, "one": one, "many": many, "million": million, "tiny": tiny}


def total_bytes(workload):
    return sum(4 * math.prod(shape) for _, shape in WORKLOADS[workload]())


def write(workload, path):
    """`workload` is the name of one of those above, or a list of tensors."""
    tensors = WORKLOADS[workload]() if isinstance(workload, str) else workload
    lines = (" ".join([name, *map(str, shape)]) + "\n" for name, shape in tensors)
    path.write_text("".join(lines))
