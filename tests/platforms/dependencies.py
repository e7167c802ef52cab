"""Gets tfckpt's dependencies for a target that Debian has no packages of."""

import fcntl
import hashlib
import shutil
from pathlib import Path

from builds import UNOPTIMISED, configure, need, run, unpack_sources
from environments import CACHE

RECIPE = Path(__file__).with_name("dependencies")
SOURCE_PACKAGES = ["abseil", "googletest", "libzip", "pugixml", "snappy", "utf8proc", "zlib"]


def once(name, inputs, make):
    """Gives a folder of the cache that make(folder) has filled, now or for the same inputs."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / "complete").touch()
    return folder


def build_dependencies(name, toolchain, *options):
    """Gives a prefix with all but iconv, libcurl and libcrypto, static and unoptimised.

    `toolchain` is a CMake toolchain file, and `options` are further arguments for CMake.
    """
    sources = once("sources", SOURCE_PACKAGES, lambda to: unpack_sources(to, *SOURCE_PACKAGES))

    def build(folder):
        places = [f"-DSOURCES={sources}", f"-DCMAKE_INSTALL_PREFIX={folder}/prefix"]
        configure(RECIPE, folder, f"--toolchain={toolchain}", *places, *UNOPTIMISED, *options)
        run("cmake", "--build", folder, "--target", "needed")
        run("cmake", "--install", folder)

    inputs = [Path(toolchain).read_text(), (RECIPE / "CMakeLists.txt").read_text(), options]
    return once(name, inputs, build) / "prefix"


def conda_libraries(platform, *packages):
    """Gives an environment with conda-forge's packages for a platform such as win-64.

    Only a C library is of use: a C++ one is bound to the compiler that built it.
    """
    need("micromamba")

    def install(folder):
        where = ["--prefix", folder / "prefix", "--platform", platform]
        channel = ["--override-channels", "--channel", "conda-forge"]
        run("micromamba", "create", "--yes", *where, *channel, *packages)

    return once(platform, packages, install) / "prefix"
