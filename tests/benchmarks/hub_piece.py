"""The piece of the benchmark that loads and exports a model of the Hugging Face Hub."""

import json
import struct
from pathlib import Path

from disk_pieces import NEAR_CEILING, WORKERS
from piece import Contest, Piece, median
from workers import environments

MODEL = "openai-community/gpt2"
# The first gives new arrays, and the second fills live tensors as load_model() does.
PEERS = ["safetensors.numpy", "safetensors.torch"]


def tensors_of(folder):
    with open(folder / "model.safetensors", "rb") as file:
        header = json.loads(file.read(*struct.unpack("<Q", file.read(8))))
    return [(name, entry["shape"]) for name, entry in header.items() if name != "__metadata__"]


def measure(options):
    model = environments.download_model(MODEL)
    with Contest(options, tensors_of(model)) as contest:
        load_and_export(contest, model)
    return contest.samples


def load_and_export(contest, model):
    ours, ceiling = contest.start("tfckpt"), contest.start("ceiling")
    peers = [contest.start(name, python=environments.transformers_python()) for name in PEERS]
    ceiling.ask("no-checksums")
    for peer in peers:
        Path(peer.directory, "model").symlink_to(model / "model.safetensors")
    # A file that was read into the page cache lies in larger pieces there than one that was
    # written, and is faster to copy. So the model gets there as the ceiling's data does.
    peers[0].evict_files()
    peers[0].cache_files()
    for peer in peers:
        peer.ask("adopt")

    for _ in contest.rounds():
        ceiling.empty_directory()
        contest.measure(ceiling, "export", "save")
        ceiling.cache_files()
        contest.measure(ceiling, "load", "restore")
        for peer in peers:
            peer.cache_files()
            contest.measure(peer, "load", "restore")
        contest.measure(ours, "load", "load-model", model)
        for command in ("export", "export-bfloat16"):
            ours.empty_directory()
            contest.measure(ours, command, command)


def describe(samples, report):
    columns = {"tfckpt": "tfckpt", "ceiling": "Ceiling"} | {peer: f"`{peer}`" for peer in PEERS}
    for row, measure, workers in [
        ("Warm load", "load", columns),
        ("Durable export", "export", ["tfckpt", "ceiling"]),
        ("The same, as bfloat16", "export-bfloat16", ["tfckpt"]),
    ]:
        report.put("hub", row, {columns[w]: f"{median(samples, w, measure):.3f}" for w in workers})
    load, export = (median(samples, "tfckpt", measure) for measure in ("load", "export"))
    for measure, ours in [("load", load), ("export", export)]:
        ceiling = median(samples, "ceiling", measure)
        report.goal(f"hub {measure}, times the ceiling", ours / ceiling, most=NEAR_CEILING)
    for peer in PEERS:
        theirs = median(samples, peer, "load")
        report.goal(f"hub load, times faster than {peer}", theirs / load, least=3)
    halved = median(samples, "tfckpt", "export-bfloat16")
    report.goal("hub export as bfloat16, times a plain one", halved / export, most=1)


PIECES = {"hub": Piece(WORKERS, measure, describe)}
