"""Checks that every #include points the way that docs/architecture.md says."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# The rooms, which are the folders of src/, from the bottom up. Each may include its own headers
# and those of the rooms before it. A public header belongs to the room that implements it.
ROOMS = [
    "os",
    "base",
    "tensor",
    "io",
    "format",
    "checkpoint",
    "locate",
    "publish",
    "store",
    "saver",
    "summary",
    "inspect",
    "train",
    "cli",
    "cuda",
    "mpi",
]
# These are libraries of their own, and a shared tfckpt exports only its public API to them.
PUBLIC_API_ONLY = {"cuda", "mpi"}
# They may also use these private headers, in which everything is inline.
INLINE_ONLY = {"os/mutex.h"}
# The exception: headers that also declare the plain values that src/format turns into bytes.
ENCODED = {"checkpoint_state.h", "event_reader.h", "graph.h", "object_graph.h", "summary.h"}

# The folders that implement a public header in files of other names.
OWNERS = {"file_system.h": "os", "log.h": "base", "source.h": "tensor"}

ADAPTERS = {"cuda.h", "dlpack.h", "eigen.h", "mpi.h", "torch.h"}


def includes_of(file: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*["<](.*?)[">]', line):
            yield number, match[1]


def is_protobuf(header: str) -> bool:
    return header.startswith("google/protobuf/") or header.endswith(".pb.h")


def private_room(header: str) -> str | None:
    folder, slash, _ = header.partition("/")
    return folder if slash and folder in ROOMS else None


def implementing_rooms(root: Path, header: str) -> set[str]:
    """The folders with a source file that is named like this public header and opens with it."""
    if not header.startswith("tfckpt/") or is_protobuf(header):
        return set()
    if owner := OWNERS.get(Path(header).name):
        return {owner}
    sources = root.glob(f"src/**/{Path(header).stem}.cc")
    return {
        file.relative_to(root).parts[1]
        for file in sources
        if next(includes_of(file), (0, ""))[1] == header
    }


def source_problem(root: Path, room: str, header: str) -> str | None:
    allowed = {room} if room in PUBLIC_API_ONLY else set(ROOMS[: ROOMS.index(room) + 1])
    if ".." in header.split("/"):
        return "name it from the top of src/ or include/"
    if header in INLINE_ONLY:
        return None
    if (other := private_room(header)) and other not in allowed:
        return f"src/{room} may not use src/{other}"
    if room in PUBLIC_API_ONLY:
        return f"src/{room} may use only the public API" if is_protobuf(header) else None
    if header == "tfckpt/tfckpt.h" and room != "cli":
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
        if name.parts[1] not in ROOMS:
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
