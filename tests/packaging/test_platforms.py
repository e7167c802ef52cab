"""Other machines: current dependencies, another processor, nothing installed."""

import os
import platform
import shutil

import pytest
from builds import (
    KEPT,
    ROOT,
    UNOPTIMISED,
    assert_resumes,
    configure,
    copy_checkout,
    copy_projects,
    install_and_move,
    need,
    private_apt,
    run,
)

pytestmark = pytest.mark.full

NO_EXTRAS = [f"-DTFCKPT_WITH_{name}=OFF" for name in ("CUDA", "MPI", "TORCH")]
CORE_TESTS = ["--output-on-failure", "--no-tests=error", "-L", "^core$", "-LE", "^full$"]


def test_current_dependencies_and_tools(tmp_path):
    """The newest Abseil, g++ and CMake that conda-forge has."""
    need("micromamba")
    environment = KEPT / "conda"
    if not (environment / "bin/cmake").exists():
        packages = "libabseil snappy zlib gtest gmock cli11 nlohmann_json gxx cmake"
        packages += " libiconv libutf8proc libzip xxhash"
        channel = ["--override-channels", "--channel", "conda-forge"]
        run("micromamba", "create", "--yes", "--prefix", environment, *channel, *packages.split())

    def build(source, folder, prefixes, *options, targets):
        cmake = environment / "bin/cmake"
        options += (f"-DCMAKE_CXX_COMPILER={environment}/bin/g++", *UNOPTIMISED)
        options += (f"-DCMAKE_PREFIX_PATH={prefixes}",)
        run(cmake, "-S", source, "-B", folder, "-G", "Ninja", *options)
        run(cmake, "--build", folder, "--target", *targets)

    library = KEPT / "current"
    build(ROOT, library, environment, *NO_EXTRAS, targets=["tfckpt_cli", "tests_core"])
    cache = (library / "CMakeCache.txt").read_text()
    assert f"absl_DIR:PATH={environment}/" in cache
    run(environment / "bin/ctest", "--test-dir", library, *CORE_TESTS)

    prefixes = f"{install_and_move(library, tmp_path)};{environment}"
    copy_projects(tmp_path)
    build(tmp_path / "consumer", tmp_path / "build", prefixes, targets=["consumer"])
    assert_resumes(tmp_path / "build/consumer", tmp_path)


def unpack_arm64_libraries(sysroot):
    state = sysroot.with_name("arm64-apt")
    apt = private_apt(state, {"APT::Architecture": "arm64", "APT::Architectures": "arm64"})
    packages = "libabsl-dev libsnappy-dev zlib1g-dev libgtest-dev libgmock-dev"
    packages += " libcli11-dev nlohmann-json3-dev libutf8proc-dev libzip-dev libxxhash-dev"
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--no-install-recommends", *packages.split())
    for package in (state / "archives").glob("*.deb"):
        if not package.name.startswith("libc6-dev_"):  # The cross compiler has its own.
            run("dpkg-deb", "--extract", package, state / "root")
    # Absolute paths in there would lead to this machine's own files.
    for file in (state / "root").rglob("*.cmake"):
        file.write_text(file.read_text().replace('"/usr', f'"{sysroot}/usr'))
    for link in (state / "root").rglob("*.so"):
        if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
            link.unlink()
            link.symlink_to(os.path.relpath(f"{state}/root{target}", link.parent))
    (state / "root").rename(sysroot)


BEYOND_QEMU = [
    # It cannot start another emulated program.
    "CExampleTest.*",
    # It ignores caps on memory.
    "LimitsTest.IndexSize",
    "LimitsTest.ATensorLargerThanMemory*",
    "MemoryTest.TheAddressSpaceMayEndAnywhere/*",
    "SecondCopyTest.*",
    # It keeps memory for every thread that has ended: gigabytes, in the sweeps of background saves.
    "SystemTest.ALongRunDoesNotGrow/*",
    *(
        f"{suite}.*/{path}"
        for suite in ("ErrorTest", "PowerCutTest")
        for path in ("Async", "SmallBudget", "Overlapped")
    ),
    # A program cannot start itself again.
    "*DeathTest.*",
]


def test_arm64_under_qemu():
    if platform.machine() == "aarch64":
        pytest.skip("the other tests run on Arm64 already")
    need("aarch64-linux-gnu-g++", "qemu-aarch64", "apt-get")
    if platform.freedesktop_os_release()["ID"] != "debian":
        pytest.skip("only Debian keeps Arm64 packages beside the others")
    sysroot = KEPT / "arm64-root"
    if not sysroot.exists():
        unpack_arm64_libraries(sysroot)

    build = KEPT / "arm64"
    configure(
        ROOT,
        build,
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
        "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++",
        f"-DCMAKE_SYSROOT={sysroot}",
        *(f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY", "PACKAGE")),
        # This processor has the CRC and carry-less multiply instructions.
        f"-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-cpu;neoverse-n1;-L;{sysroot}",
        "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -DNDEBUG",
        "-DTFCKPT_STRICT=ON",
        *NO_EXTRAS,
    )
    run("cmake", "--build", build, "--target", "tests_core")
    environment = {**os.environ, "GTEST_FILTER": "-" + ":".join(BEYOND_QEMU)}
    output = run("ctest", "--test-dir", build, "--verbose", *CORE_TESTS, env=environment)
    assert "kernel: arm64-crc" in output


def test_the_readme_commands_in_a_fresh_debian_root(tmp_path):
    need("debootstrap", "unshare")
    if os.geteuid() != 0:
        pytest.skip("debootstrap needs root")
    root = tmp_path / "root"
    run("debootstrap", "--variant=minbase", "bookworm", root)
    copy_checkout(root / "tfckpt")

    # All that it gets of this machine is the way to the package indexes.
    for file in ("/etc/hosts", "/etc/pip.conf"):
        if os.path.isfile(file):
            shutil.copy(file, root / "etc")
    passed = ("PIP_INDEX_URL", "http_proxy", "https_proxy", "no_proxy")
    environment = {name: os.environ[name] for name in passed if name in os.environ}
    if "PIP_CERT" in os.environ:
        shutil.copy(os.environ["PIP_CERT"], root / "etc/pip-certificates.crt")
        environment["PIP_CERT"] = "/etc/pip-certificates.crt"
    environment.update(HOME="/root", PATH="/usr/sbin:/usr/bin:/sbin:/bin")

    # The mounts are in a namespace of their own, and go with it.
    enter = 'for d in dev proc sys; do mount --rbind /$d "$0/$d"; done; exec chroot "$0" "$1"'
    for command, ending in (("demo", "resumed to exactly"), ("test", "100% tests passed")):
        shell = ["sh", "-ec", enter, root, f"/tfckpt/scripts/{command}"]
        assert ending in run("unshare", "--mount", *shell, env=environment)
    shutil.rmtree(root)
