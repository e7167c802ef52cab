"""Checks the shape that docs/architecture.md describes.

Every #include points down the layers, and only src/os knows the system and the compiler.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# The layers, which are the folders of src/, from the bottom up. Each may include its own headers
# and those of the layers before it. A public header belongs to the layer that implements it.
LAYERS = [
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
    "c",
    "cloud",
    "cuda",
    "mpi",
]
# These are libraries of their own, and a shared tfckpt exports only its public API to them.
PUBLIC_API_ONLY = {"cloud", "cuda", "mpi"}
# They may also use these private headers, in which everything is inline.
INLINE_ONLY = {"base/format_text.h", "base/hash_table.h", "base/out_of_memory.h", "os/mutex.h"}
# And src/cloud these, whose sources src/cloud/CMakeLists.txt compiles into a shared tfckpt::cloud.
CLOUD_HELPERS = {
    "base/clock.h",
    "base/out_of_memory.h",
    "base/parallel.h",
    "base/text.h",
    "base/text_file.h",
    "base/utf8.h",
    "os/environment.h",
    "os/command.h",
    "os/native_path.h",
    "os/per_process.h",
    "os/process.h",
}
# The exception: headers that also declare the plain values that src/format turns into bytes.
ENCODED = {"checkpoint_state.h", "event_reader.h", "graph.h", "object_graph.h", "summary.h"}

# The folders that implement a public header in files of other names.
OWNERS = {"file_system.h": "os", "log.h": "base", "source.h": "tensor"}

ADAPTERS = {"c_api.h", "cloud.h", "cuda.h", "dlpack.h", "eigen.h", "mpi.h", "torch.h"}

# Headers that the library must not use, and what stands in for each.
CRASH_WITHOUT_MEMORY = {
    "absl/container/flat_hash_map.h": "base/hash_table.h",
    "absl/container/flat_hash_set.h": "base/hash_table.h",
    "absl/strings/str_format.h": "base/format_text.h",
}

# Besides the standard C++ headers, these may be included anywhere: they are portable libraries.
LIBRARY_HEADERS = re.compile(
    r"(absl|ATen|c10|CLI|curl|dlpack|Eigen|nlohmann|openssl|tfckpt|torch)/.*"
    r"|(cuda_runtime_api|iconv|mpi|snappy|stddef|stdint|utf8proc|zip|zlib)\.h|pugixml\.hpp"
)
# Ways to depend on one system or compiler that need no header of its own.
UNPORTABLE = re.compile(
    r"\b_[A-Z_]\w*"  # Reserved names: __builtin_*, __attribute__, __int128, __linux__, _WIN32
    r"|\b(gnu|clang|msvc)::\w+|#\s*pragma\b|\b(asm|typeof|alloca)\b|\b_mm\d*_\w+"
    # What POSIX adds to the standard headers.
    r"|\b((ssize|pid|off|mode)_t|(local|gm)time_r|strerror_r|posix_(?!file_system)\w+|sigaction"
    r"|SIG(HUP|KILL|PIPE|USR[12]|XFSZ)|M_PI|getpid|isatty|fileno|mk[ds]temp|realpath|[gs]etenv"
    r"|memmem|strn?casecmp)\b"
)
# Macros of <windows.h>, which a program may have included first. `(std::min)(a, b)` is safe.
WINDOWS_MACROS = re.compile(
    r"\b(min|max)\s*\(|\b(small|near|far|interface|hyper|pascal|cdecl|s_addr|Yield|IN|OUT|ERROR"
    r"|DELETE|OPTIONAL|IGNORE|ABSOLUTE|RELATIVE|CONST|VOID|PURE|STRICT|INFINITE|NO_ERROR"
    r"|(Get|Create|Delete|Copy|Move|Replace|Load|Send)(File|Object|Message|Directory|Image))\b"
)
# Reserved names that every compiler knows, and the names of CUDA's own types.
PORTABLE_NAMES = {"__VA_ARGS__", "__COUNTER__", "__cplusplus", "__has_include"}
PORTABLE_NAMES |= {"__half", "__nv_bfloat16"}
COMMENTS_AND_LITERALS = re.compile(
    r"//.*|/\*[\s\S]*?\*/"
    r'|R"(\w*)\([\s\S]*?\)\1"|"(\\.|[^"\\\n])*"'
    r"|'(\\.|[^'\\\n])'"
)


def includes_of(file: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*["<](.*?)[">]', line):
            yield number, match[1]


def private_layer(header: str) -> str | None:
    folder, slash, _ = header.partition("/")
    return folder if slash and folder in LAYERS else None


def implementing_rooms(root: Path, header: str) -> set[str]:
    """The folders with a source file that is named like this public header and opens with it."""
    if not header.startswith("tfckpt/"):
        return set()
    if owner := OWNERS.get(Path(header).name):
        return {owner}
    sources = root.glob(f"src/**/{Path(header).stem}.cc")
    return {
        file.relative_to(root).parts[1]
        for file in sources
        if next(includes_of(file), (0, ""))[1] == header
    }


def source_problem(root: Path, layer: str, header: str) -> str | None:
    allowed = {layer} if layer in PUBLIC_API_ONLY else set(LAYERS[: LAYERS.index(layer) + 1])
    if ".." in header.split("/"):
        return "name it from the top of src/ or include/"
    if header in INLINE_ONLY or (layer == "cloud" and header in CLOUD_HELPERS):
        return None
    if (other := private_layer(header)) and other not in allowed:
        return f"src/{layer} may not use src/{other}"
    if layer in PUBLIC_API_ONLY:
        return None
    if header == "tfckpt/tfckpt.h" and layer != "cli":
        return "it gathers the folders above this one too"
    if layer == "format" and Path(header).name in ENCODED:
        return None
    if (owners := implementing_rooms(root, header)) and not owners & allowed:
        return f"src/{min(owners)} implements it, which src/{layer} may not use"
    return None


def public_problem(header: str) -> str | None:
    if private_layer(header) or ".." in header.split("/"):
        return "it is not installed"
    return None


def is_system_header(header: str) -> bool:
    is_standard = re.fullmatch(r"[a-z_]+", header)
    return not (is_standard or private_layer(header) or LIBRARY_HEADERS.fullmatch(header))


def portability_problems(root: Path, file: Path) -> Iterator[str]:
    """What in a source file or a public header belongs further inside src/os."""
    name = file.relative_to(root)
    in_os = name.is_relative_to("src/os")
    # The folders inside src/os are each for one kind of system or processor.
    if (in_os and name.parent.name != "os") or name == Path("include/tfckpt/export.h"):
        return
    for line, header in includes_of(file):
        if re.match(r"os/\w+/", header):
            yield f"{name}:{line}: includes {header}; use a header at the top of src/os"
        elif is_system_header(header) and not (in_os and header.endswith("intrin.h")):
            yield f"{name}:{line}: includes {header}; system headers belong in a folder of src/os"
    if in_os:
        return
    code = COMMENTS_AND_LITERALS.sub(lambda found: "\n" * found[0].count("\n"), file.read_text())
    for line, text in enumerate(code.splitlines(), 1):
        for match in UNPORTABLE.finditer(text):
            if match[0] not in PORTABLE_NAMES:
                yield f"{name}:{line}: {match[0]} is not portable; it belongs in src/os"
        if name.parts[0] == "include" and (macro := WINDOWS_MACROS.search(text)):
            yield f"{name}:{line}: {macro[0]} is a macro after <windows.h>"


def memory_problems(root: Path, file: Path) -> Iterator[str]:
    """Uses of what crashes when memory runs out. src/base/out_of_memory.h explains them."""
    name = file.relative_to(root)
    if name.parts[1] == "cli":
        return
    for line, header in includes_of(file):
        if (safe := CRASH_WITHOUT_MEMORY.get(header)) and name != Path("src", safe):
            yield f"{name}:{line}: includes {header}, which crashes if memory runs out; use {safe}"


def problems(root: Path) -> Iterator[str]:
    for file in sorted(root.glob("src/**/*")):
        if file.suffix not in {".h", ".cc", ".cu"}:
            continue
        name = file.relative_to(root)
        if name.parts[1] not in LAYERS:
            yield f"{name}: its folder is not in the table of {Path(__file__).name}"
            continue
        yield from portability_problems(root, file)
        yield from memory_problems(root, file)
        for line, header in includes_of(file):
            if problem := source_problem(root, name.parts[1], header):
                yield f"{name}:{line}: includes {header}; {problem}"

    public = root / "include/tfckpt"
    for file in sorted(public.rglob("*.h")):
        yield from portability_problems(root, file)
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
