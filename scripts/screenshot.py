#!/usr/bin/env python3
"""Redraws docs/images/command.svg, the README's picture, from the command's real output."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

PICTURE = Path(__file__).resolve().parents[1] / "docs/images/command.svg"
TRAIN = "example_fashion_mnist --dir runs/mnist --steps 900 --save-every 300"
PIN = "tfckpt pin runs/mnist 300"
SHOWN = [
    "tfckpt history runs/mnist",
    "tfckpt show runs/mnist hidden/kernel --precision 3 --bins 7",
]

# In pixels.
COLUMN, ROW, MARGIN = 8.4, 18, 16


def transcript(programs: Path) -> list[str]:
    """Trains a short run in a temporary folder, and gives the shown commands with their output."""
    env = {**os.environ, "PATH": f"{programs.resolve()}{os.pathsep}{os.environ['PATH']}"}
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for command in [TRAIN, PIN, *SHOWN]:
            output = subprocess.check_output(command.split(), cwd=folder, env=env, encoding="utf-8")
            if command in SHOWN:
                lines += [f"$ {command}", *output.splitlines(), ""]
    return lines[:-1]


def draw(lines: list[str]) -> str:
    width = round(max(map(len, lines)) * COLUMN) + 2 * MARGIN
    height = len(lines) * ROW + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-size="14"'
        ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">',
        f'<rect width="{width}" height="{height}" rx="8" fill="#16181d"/>',
    ]
    for row, line in enumerate(lines, 1):
        if not line:
            continue
        colour = "#7ee787" if line.startswith("$ ") else "#d8dee9"
        place = f'x="{MARGIN}" y="{MARGIN + row * ROW - 4}"'
        parts.append(f'<text {place} fill="{colour}" xml:space="preserve">{escape(line)}</text>')
    return "\n".join([*parts, "</svg>", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="a build's bin folder, such as build/demo/bin")
    PICTURE.write_text(draw(transcript(parser.parse_args().programs)), encoding="utf-8")


if __name__ == "__main__":
    main()
