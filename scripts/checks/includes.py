"""Checks that every #include points the way that docs/architecture.md says."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Whose private headers each folder of src/ may include, besides its own.
BUNDLE_AND_BELOW = {"base", "tensor", "io", "format", "bundle"}
MAY_USE: dict[str, set[str]] = {
    "base": set(),
    "tensor": {"base"},
    "io": {"base"},
    "format": {"base", "tensor"},
    "bundle": {"base", "tensor", "io", "format"},
    "store": BUNDLE_AND_BELOW,
    "saver": BUNDLE_AND_BELOW | {"store"},
    "summary": {"base", "tensor", "io", "format"},
    "inspect": set(),
    "train": set(),
    "cli": set(),
    "cuda": set(),
    "mpi": set(),
}
# These stand on the whole public API. The rest may include a public header only if the
# folder that implements it is one that they may use.
ON_TOP = {"inspect", "train", "cli", "cuda", "mpi"}
# The exception: headers that also declare the plain values that src/format turns into bytes.
ENCODED = {"checkpoint_state.h", "event_reader.h", "graph.h", "object_graph.h", "summary.h"}

# The folders that implement a public header in files of other names.
OWNERS = {"file_system.h": "io", "log.h": "base", "source.h": "tensor"}

ADAPTERS = {"cuda.h", "dlpack.h", "eigen.h", "mpi.h", "torch.h"}


def includes_of(file: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*["<](.*?)[">]', line):
            yield number, match[1]


def is_protobuf(header: str) -> bool:
    return header.startswith("google/protobuf/") or header.endswith(".pb.h")


def private_room(header: str) -> str | None:
    folder, slash, _ = header.partition("/")
    return folder if slash and folder in MAY_USE else None


def implementing_rooms(root: Path, header: str) -> set[str]:
    """The folders with a source file that is named like this public header and opens with it."""
    if not header.startswith("tfckpt/") or is_protobuf(header):
        return set()
    if owner := OWNERS.get(Path(header).name):
        return {owner}
    sources = root.glob(f"src/*/{Path(header).stem}.cc")
    return {file.parent.name for file in sources if next(includes_of(file), (0, ""))[1] == header}


def source_problem(root: Path, room: str, header: str) -> str | None:
    allowed = MAY_USE[room] | {room}
    if ".." in header.split("/"):
        return "name it from the top of src/ or include/"
    if (other := private_room(header)) and other not in allowed:
        return f"src/{room} may not use src/{other}"
    if room in ON_TOP:
        return f"src/{room} may use only the public API" if is_protobuf(header) else None
    if header == "tfckpt/tfckpt.h":
        return "it gathers the folders above this one too"
    if room == "format" and Path(header).name in ENCODED:
        return None
    if (owners := implementing_rooms(root, header)) and not owners & allowed:
        return f"src/{min(owners)} implements it, which src/{room} may not use"
    return None


def public_problem(header: str) -> str | None:
    if is_protobuf(header):
        return "public headers are free of Protobuf"
    if private_room(header) or ".." in header.split("/"):
        return "it is not installed"
    return None


def problems(root: Path) -> Iterator[str]:
    for file in sorted(root.glob("src/**/*")):
        if file.suffix not in {".h", ".cc", ".cu"}:
            continue
        name = file.relative_to(root)
        if name.parts[1] not in MAY_USE:
            yield f"{name}: its folder is not in the table of {Path(__file__).name}"
            continue
        for line, header in includes_of(file):
            if problem := source_problem(root, name.parts[1], header):
                yield f"{name}:{line}: includes {header}; {problem}"

    public = root / "include/tfckpt"
    for file in sorted(public.rglob("*.h")):
        for line, header in includes_of(file):
            if problem := public_problem(header):
                yield f"{file.relative_to(root)}:{line}: includes {header}; {problem}"

    gathered = {Path(header).name for _, header in includes_of(public / "tfckpt.h")}
    expected = {file.name for file in public.glob("*.h")} - ADAPTERS - {"tfckpt.h", "export.h"}
    for header in sorted(gathered ^ expected):
        verb = "lacks" if header in expected else "should not include"
        yield f"include/tfckpt/tfckpt.h {verb} {header}"


def main() -> int:
    found = list(problems(ROOT))
    print(*found, f"includes: {len(found)} problems", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
