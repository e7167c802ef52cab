"""The piece of the benchmark that loads and exports a model of the Hugging Face Hub."""

import json
import struct
import sys
from pathlib import Path

from report import NEAR_CEILING, table, verdict
from workers import HERE

sys.path.insert(0, str(HERE.parents[1] / "scripts"))
import environments  # noqa: E402

MODEL = "openai-community/gpt2"
# The first gives new arrays, and the second fills live tensors as load_model() does.
PEERS = ["safetensors", "safetensors.torch"]
TIMES_THE_PEER = 3


def tensors_of(folder):
    with open(folder / "model.safetensors", "rb") as file:
        header = json.loads(file.read(*struct.unpack("<Q", file.read(8))))
    return [(name, entry["shape"]) for name, entry in header.items() if name != "__metadata__"]


def measure(start_piece):
    """`start_piece` gives a Piece of run.py for a list of tensors."""
    model = environments.download_model(MODEL)
    piece = start_piece(tensors_of(model))
    ours, ceiling = piece.start("tfckpt"), piece.start("ceiling")
    peers = [piece.start(name, python=environments.transformers_python()) for name in PEERS]
    ceiling.ask("no-checksums")
    for peer in peers:
        Path(peer.directory, "model").symlink_to(model / "model.safetensors")
    # A file that was read into the page cache lies in larger pieces there than one that was
    # written, and is faster to copy. So the model gets there as the ceiling's data does.
    peers[0].evict_files()
    peers[0].cache_files()
    for peer in peers:
        peer.ask("adopt")

    for _ in piece.rounds():
        ceiling.empty_directory()
        piece.measure(ceiling, "export", "save")
        ceiling.cache_files()
        piece.measure(ceiling, "load", "restore")
        for peer in peers:
            peer.cache_files()
            piece.measure(peer, "load", "restore")
        piece.measure(ours, "load", "load-model", model)
        for command in ("export", "export-bfloat16"):
            ours.empty_directory()
            piece.measure(ours, command, command)
    return piece.samples


def markdown(results):
    if "hub" not in results.pieces:
        return ""

    def row(title, measure, other, other_measure, most=None, least=None):
        ours = results.median("hub", "tfckpt", measure)
        theirs = results.median("hub", other, other_measure)
        if most:
            found = (
                f"{ours / theirs:.2f} times as long ({verdict(str(most), ours <= most * theirs)})"
            )
        else:
            found = (
                f"{theirs / ours:.1f} times as fast ({verdict(str(least), theirs >= least * ours)})"
            )
        return [title, f"{ours:.3f}", f"{theirs:.3f}", found]

    rows = [row("Warm load, beside the ceiling", "load", "ceiling", "load", most=NEAR_CEILING)]
    rows += [
        row(f"Warm load, beside `{peer}`", "load", peer, "load", least=TIMES_THE_PEER)
        for peer in PEERS
    ]
    rows += [
        row("Durable export, beside the ceiling", "export", "ceiling", "export", most=NEAR_CEILING),
        row(
            "Export as bfloat16, beside the plain one",
            "export-bfloat16",
            "tfckpt",
            "export",
            most=1,
        ),
    ]
    return table([f"Seconds on `{MODEL}`", "tfckpt", "The other", "tfckpt is (target)"], rows)
