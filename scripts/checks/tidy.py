"""Runs clang-tidy on what a finished build compiled, unity files included.

A file that has passed is left alone until its object is rebuilt or the checks change.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ["examples", "include", "src", "tests"]


@dataclass
class Unit:
    """One run of the compiler."""

    file: Path
    sources: list[Path]
    object: Path


def units_of(build: Path, folders: list[Path]) -> list[Unit]:
    """The C and C++ units with a source in one of `folders`, slowest first."""
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        sources = [file]
        if file.parent.name == "Unity":
            names = re.findall(r'#include "(.*)"', file.read_text())
            sources = [file.parent / name for name in names]
        sources = [source.resolve() for source in sources if source.suffix in (".c", ".cc")]
        # The programs of earlier releases are kept there, and may not be edited.
        sources = [source for source in sources if not source.is_relative_to(ROOT / "tests/data")]
        if any(source.is_relative_to(folder) for source in sources for folder in folders):
            words = shlex.split(entry["command"])
            output = Path(entry["directory"], words[words.index("-o") + 1])
            # A target that is not part of the default build has no object.
            if output.exists():
                units[file] = Unit(file, sources, output)
    return sorted(units.values(), key=lambda unit: -unit.object.stat().st_size)


def check(unit: Unit, command: list[str], stamp_suffix: str) -> bool:
    stamp = unit.object.with_suffix(stamp_suffix)
    inputs = [unit.object, ROOT / ".clang-tidy", Path(__file__)]
    if stamp.exists() and all(stamp.stat().st_mtime > path.stat().st_mtime for path in inputs):
        return True
    start = time.monotonic()
    if unit.file.suffix != ".c":
        # CMake names no standard where the compiler's default will do, and clang's is older.
        command = [*command, "--extra-arg-before=-std=gnu++17"]
    result = subprocess.run([*command, unit.file], capture_output=True, text=True, check=False)
    more = f" and {len(unit.sources) - 1} more" if len(unit.sources) > 1 else ""
    report = f"{time.monotonic() - start:4.0f} s  {os.path.relpath(unit.sources[0], ROOT)}{more}"
    if result.returncode == 0:
        stamp.touch()
    else:
        report += f": FAILED\n{result.stdout}{result.stderr}"
    print(report, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("folders", nargs="*", default=FOLDERS, help="only what is in these")
    parser.add_argument("--analyzer", action="store_true", help="run the static analyzer instead")
    args = parser.parse_args()

    # The build may know the checkout by a path with a link in it.
    cache = (args.build / "CMakeCache.txt").read_text()
    root = re.findall(r"^tfckpt_SOURCE_DIR:STATIC=(.*)$", cache, re.MULTILINE)[0]
    command = [
        "clang-tidy",
        "--quiet",
        f"-p={args.build}",
        f"--config-file={ROOT / '.clang-tidy'}",
        f"--header-filter=^{re.escape(root)}/({'|'.join(FOLDERS)})/",
        # Warnings are the compiler's business, and these flags may be another compiler's.
        "--extra-arg=-w",
    ]
    if args.analyzer:
        # The order of an option struct's fields is part of the API, whatever padding it needs.
        command.append("--checks=-*,clang-analyzer-*,-clang-analyzer-optin.performance.Padding")
    suffix = ".analyzed" if args.analyzer else ".tidy"

    units = units_of(args.build, [(ROOT / folder).resolve() for folder in args.folders])
    if not units:
        sys.exit(f"{args.build} has compiled nothing in {', '.join(args.folders)}")
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or os.cpu_count() or 1)
    with ThreadPoolExecutor(jobs) as pool:
        failed = list(pool.map(lambda unit: check(unit, command, suffix), units)).count(False)
    files = len({source for unit in units for source in unit.sources})
    print(f"clang-tidy: {files} files in {len(units)} units, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
