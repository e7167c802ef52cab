"""libstdc++'s two layouts of std::string: either works, and a mixture does not compile."""

import pytest
from builds import (
    COMPILER,
    KEPT,
    ROOT,
    UNOPTIMISED,
    assert_resumes,
    build_consumer,
    configure,
    copy_projects,
    install_and_move,
    run,
    unpack_sources,
)

OLD = "-D_GLIBCXX_USE_CXX11_ABI=0"
LIBRARY_ALONE = [
    f"-DTFCKPT_{option}=OFF"
    for option in "BUILD_CLI BUILD_EXAMPLES BUILD_TESTS WITH_CLOUD WITH_CUDA WITH_MPI".split()
]


def refusal(prefix, *flags):
    """With a plain -I, which is all that pkg-config adds."""
    command = [COMPILER, "-std=c++17", "-fsyntax-only", f"-I{prefix}/include", *flags, "-xc++", "-"]
    return run(*command, input="#include <tfckpt/shape.h>\n", fails=True)


def test_a_program_with_old_strings_is_told_the_remedy(static, tmp_path):
    remedy = f"build Abseil and tfckpt with -DCMAKE_CXX_FLAGS={OLD}"
    assert remedy in refusal(static, OLD)
    copy_projects(tmp_path)
    options = [f"-DCMAKE_PREFIX_PATH={static}", f"-DCMAKE_CXX_FLAGS={OLD}"]
    configure(tmp_path / "consumer", tmp_path / "build", *options)
    assert remedy in run("cmake", "--build", tmp_path / "build", "--target", "trainer", fails=True)


def test_a_library_with_old_strings_refuses_the_systems_abseil(tmp_path):
    output = configure(ROOT, tmp_path, f"-DCMAKE_CXX_FLAGS={OLD}", *LIBRARY_ALONE, fails=True)
    assert "Build Abseil with" in " ".join(output.split())


@pytest.mark.full
def test_everything_with_old_strings(tmp_path):
    options = [f"-DCMAKE_CXX_FLAGS={OLD}", *UNOPTIMISED, "-DCMAKE_POSITION_INDEPENDENT_CODE=ON"]
    abseil = KEPT / "old-abseil"
    if not abseil.exists():
        build = tmp_path / "abseil-build"
        unpack_sources(tmp_path, "abseil")
        configure(tmp_path / "abseil", build, *options, "-DCMAKE_CXX_STANDARD=17")
        run("cmake", "--build", build)
        run("cmake", "--install", build, "--prefix", abseil)
    options.append(f"-Dabsl_ROOT={abseil}")

    library = KEPT / "old-strings"
    configure(ROOT, library, *options, *LIBRARY_ALONE)
    run("cmake", "--build", library)
    prefix = install_and_move(library, tmp_path)
    assert_resumes(build_consumer(prefix, tmp_path, *options), tmp_path)
    assert f"Compile with {OLD}" in refusal(prefix)
