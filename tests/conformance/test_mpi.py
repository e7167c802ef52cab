"""Real MPI jobs on this machine, and their checkpoints as TensorFlow reads them."""

import os
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import tensorflow as tf

pytestmark = pytest.mark.skipif(shutil.which("mpirun") is None, reason="MPI is not installed")

# More ranks than cores, as any user, over shared memory and loopback only.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm": "isolated",
}


@pytest.fixture
def mpirun(program, tmp_path):
    def run(ranks, name, *arguments, succeeds=True):
        result = subprocess.run(
            ["mpirun", "-n", str(ranks), program(name), *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | OPEN_MPI,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
            check=False,
        )
        assert (result.returncode == 0) == succeeds, result.stdout
        return result.stdout

    return run


@pytest.mark.parametrize(
    ("ranks", "level"), [(1, "funneled"), (2, "single"), (3, "serialized"), (4, "multiple")]
)
def test_the_suite_passes_on_every_rank(mpirun, ranks, level):
    output = mpirun(ranks, "mpi_test", "--gtest_brief=1", level)
    assert output.count("[  PASSED  ]") == ranks, output


def test_a_rank_killed_in_mid_save_costs_only_that_save(mpirun, tmp_path):
    def only(name):
        return ["--gtest_also_run_disabled_tests", f"--gtest_filter=*.{name}", "funneled"]

    def leftovers():
        return [path.name for path in (tmp_path / "killed").iterdir() if "-tmp-" in path.name]

    output = mpirun(4, "mpi_test", *only("DiesInItsSecondSave"), succeeds=False)
    assert "signal 9" in output
    assert leftovers()
    expected = np.arange(1001 * 64, dtype=np.float32).reshape(1001, 64)
    table = tf.train.load_variable(str(tmp_path / "killed"), "table")
    np.testing.assert_array_equal(table, expected + 1)

    mpirun(3, "mpi_test", *only("ResumesAndClearsUp"))
    assert not leftovers()
    table = tf.train.load_variable(str(tmp_path / "killed"), "table")
    np.testing.assert_array_equal(table, expected + 2)


def test_copy_merges_the_slices_that_tensorflow_cannot_assemble(mpirun, program, tmp_path):
    mpirun(3, "mpi_test", "--gtest_filter=*.SlicesOfAnyDtypeRoundTrip", "single")
    sliced = tmp_path / "SlicesOfAnyDtypeRoundTrip"
    with pytest.raises((tf.errors.OpError, NotImplementedError, ValueError)):
        tf.train.load_variable(str(sliced), "half")

    merged = tmp_path / "merged"
    subprocess.run([program("tfckpt"), "copy", sliced, merged], check=True)
    reader = tf.train.load_checkpoint(str(merged))
    assert reader.get_tensor("half").view(np.uint16).tolist() == [0x3C00, 0x3C01, 0x3C02]
    assert reader.get_tensor("word").tolist() == [b"", b"w", b"ww"]


def test_the_example_resumes_on_another_number_of_ranks(mpirun, tmp_path):
    mpirun(4, "example_mpi", "--dir", "resumed", "--steps", 20)
    halfway = tf.train.load_variable(str(tmp_path / "resumed"), "embedding")
    assert "step 20 from" in mpirun(3, "example_mpi", "--dir", "resumed", "--steps", 40)
    mpirun(1, "example_mpi", "--dir", "straight", "--steps", 40)

    resumed = tf.train.load_checkpoint(str(tmp_path / "resumed"))
    straight = tf.train.load_checkpoint(str(tmp_path / "straight"))
    assert resumed.get_tensor("global_step") == 40
    assert resumed.get_variable_to_shape_map() == straight.get_variable_to_shape_map()
    for name in straight.get_variable_to_shape_map():
        np.testing.assert_array_equal(resumed.get_tensor(name), straight.get_tensor(name), name)
    assert not np.array_equal(halfway, resumed.get_tensor("embedding"))


def test_sigterm_saves_every_rank_at_one_step(mpirun, program, tmp_path):
    command = ["mpirun", "-n", "3", "--mca", "odls_base_sigkill_timeout", "3"]
    command += [program("example_mpi"), "--dir", "stopped", "--steps", "1000000000"]
    with subprocess.Popen(
        [*command, "--save-every", "50"],
        cwd=tmp_path,
        env=os.environ | OPEN_MPI,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as job:
        while job.poll() is None and not (tmp_path / "stopped/checkpoint").exists():
            time.sleep(0.05)
        job.send_signal(signal.SIGTERM)
        output = job.communicate(timeout=120)[0]
    steps = set(re.findall(r"received SIGTERM and stopped at step (\d+), which is saved", output))
    assert len(steps) == 1, output
    assert tf.train.load_variable(str(tmp_path / "stopped"), "global_step") == int(steps.pop())
