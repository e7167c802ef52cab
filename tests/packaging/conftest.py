import pytest
from builds import BUILD, KEPT, ROOT, UNOPTIMISED, configure, install_and_move, run


@pytest.fixture(scope="session")
def static(tmp_path_factory):
    """The prefix of a static tfckpt that was installed and then moved."""
    return install_and_move(BUILD, tmp_path_factory.mktemp("static"))


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """The same for a shared one."""
    build = KEPT / "shared"
    # The examples are built for what they link: much of the public API.
    configure(ROOT, build, "-DBUILD_SHARED_LIBS=ON", "-DTFCKPT_WITH_TORCH=OFF", *UNOPTIMISED)
    run("cmake", "--build", build)
    return install_and_move(build, tmp_path_factory.mktemp("shared"))


@pytest.fixture(params=["static", "shared"])
def prefix(request):
    return request.getfixturevalue(request.param)
