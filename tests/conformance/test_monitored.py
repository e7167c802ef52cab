"""example_monitored through a SIGTERM and a SIGKILL, as TensorBoard and TensorFlow see it."""

import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.util import tensor_util

v1 = tf.compat.v1
SAVE_EVERY = 150
SUMMARISE_EVERY = 25
STEPS = 900
SUMMARY_STEPS = [1, *range(SUMMARISE_EVERY, STEPS + 1, SUMMARISE_EVERY)]
WEIGHTS = ["hidden/bias", "hidden/kernel", "output/bias", "output/kernel"]


def launch(program, folder, steps=STEPS):
    flags = {"dir": folder, "steps": steps, "save-every": SAVE_EVERY}
    flags["summarise-every"] = SUMMARISE_EVERY
    command = [program("example_monitored"), *(f"--{k}={v}" for k, v in flags.items())]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0, output
    return output


def latest_step(folder):
    state = tf.train.get_checkpoint_state(str(folder))
    return int(state.model_checkpoint_path.rsplit("-", 1)[1]) if state else -1


def newest_point(folder):
    newest = max(folder.glob("*tfevents*"))
    events = LegacyEventFileLoader(str(newest)).Load()
    return max((event.step for event in events if event.HasField("summary")), default=0)


def inch_until(process, condition):
    """Runs `process` in short slices, and leaves it paused once `condition` holds."""
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        process.send_signal(signal.SIGSTOP)
        assert process.poll() is None, process.stdout.read()
        if condition():
            return
        process.send_signal(signal.SIGCONT)
        time.sleep(0.01)
    pytest.fail("the example made no progress")


@dataclass
class Story:
    folder: Path
    outputs: list
    terminated_at: int
    killed_checkpoint: int
    killed_point: int


@pytest.fixture(scope="module")
def story(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("interrupted")
    with launch(program, folder) as first:
        try:
            inch_until(first, lambda: latest_step(folder) >= SAVE_EVERY)
            first.send_signal(signal.SIGTERM)
            first.send_signal(signal.SIGCONT)
            outputs = [finish(first)]
        finally:
            first.kill()
    terminated_at = latest_step(folder)

    def has_unsaved_points():
        return terminated_at < latest_step(folder) < newest_point(folder)

    with launch(program, folder) as second:
        try:
            inch_until(second, lambda: latest_step(folder) > terminated_at)
            # Each pause outlasts the summary writer's timer, so points reach the file unsaved.
            inch_until(second, lambda: has_unsaved_points() or time.sleep(0.5))
        finally:
            second.kill()
        outputs.append(second.communicate()[0])
    assert second.returncode == -signal.SIGKILL
    killed = latest_step(folder), newest_point(folder)

    outputs.append(finish(launch(program, folder)))
    return Story(folder, outputs, terminated_at, *killed)


@pytest.fixture(scope="module")
def undisturbed(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    finish(launch(program, folder))
    return folder


def tensors(path):
    reader = tf.train.load_checkpoint(str(path))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def scripts_loader(folder):
    return EventAccumulator(str(folder), size_guidance={"histograms": 0, "images": 0}).Reload()


def test_it_resumes_where_each_signal_left_it(story):
    first, second, third = story.outputs
    assert f"stopped at step {story.terminated_at}: received SIGTERM" in first
    assert f"resuming at step {story.terminated_at} " in second
    assert f"resuming at step {story.killed_checkpoint} " in third
    assert story.killed_point > story.killed_checkpoint
    assert float(re.search(r"test accuracy: ([\d.]+)%", third)[1]) > 80


def test_it_ends_with_the_bits_of_an_undisturbed_run(story, undisturbed):
    assert latest_step(story.folder) == STEPS
    np.testing.assert_equal(tensors(story.folder), tensors(undisturbed))


def test_a_finished_run_does_no_more(program, undisturbed):
    files = {path: path.stat().st_mtime_ns for path in undisturbed.rglob("*.index")}
    assert f"stopped at step {STEPS}" in finish(launch(program, undisturbed))
    assert {path: path.stat().st_mtime_ns for path in undisturbed.rglob("*.index")} == files


@pytest.mark.parametrize("tag", ["train/loss", "train/accuracy", "validation/loss"])
def test_both_python_loaders_show_the_curve_of_an_undisturbed_run(story, undisturbed, tag):
    expected = [(point.step, point.value) for point in scripts_loader(undisturbed).Scalars(tag)]
    validations = list(range(SAVE_EVERY, STEPS + 1, SAVE_EVERY))
    assert [step for step, _ in expected] == (SUMMARY_STEPS if "train" in tag else validations)
    assert [(p.step, p.value) for p in scripts_loader(story.folder).Scalars(tag)] == expected

    server = plugin_event_accumulator.EventAccumulator(str(story.folder)).Reload()
    points = [(p.step, tensor_util.make_ndarray(p.tensor_proto)) for p in server.Tensors(tag)]
    assert points == expected


def test_tensorboard_loads_the_histograms_images_and_graph(story):
    run = scripts_loader(story.folder)
    final = tensors(story.folder)
    assert sorted(run.Tags()["histograms"]) == WEIGHTS
    for name in WEIGHTS:
        points = run.Histograms(name)
        assert [point.step for point in points] == SUMMARY_STEPS
        last = points[-1].histogram_value
        assert (last.num, last.max) == (final[name].size, final[name].max())

    assert sorted(run.Tags()["images"]) == [f"batch/image/{i}" for i in range(3)]
    images = run.Images("batch/image/2")
    assert [image.step for image in images] == SUMMARY_STEPS
    pixels = tf.io.decode_png(images[-1].encoded_image_string).numpy()
    assert pixels.shape == (28, 28, 1)
    assert pixels.min() == 0 and pixels.max() >= 254

    nodes = {node.name: node for node in run.Graph().node}
    assert list(nodes["hidden/product"].input) == ["images", "hidden/kernel"]


def test_the_best_checkpoint_is_there(story):
    best = min(scripts_loader(story.folder).Scalars("validation/loss"), key=lambda p: p.value)
    assert tensors(story.folder)["tfckpt_state/validation/best_step"] == best.step
    assert tensors(story.folder / f"model.ckpt-{best.step}")["global_step"] == best.step


def test_tensorflow_restores_the_exports_through_their_meta_graphs(story):
    exports = sorted((story.folder / "export").iterdir())
    assert [export.name for export in exports] == ["00000600", "00000900"]
    for export in exports:
        expected = tensors(story.folder / f"model.ckpt-{int(export.name)}")
        with tf.Graph().as_default(), v1.Session() as session:
            saver = v1.train.import_meta_graph(str(export / "export.meta"))
            saver.restore(session, tf.train.latest_checkpoint(str(export)))
            values = session.run({v.op.name: v for v in v1.global_variables()})
        np.testing.assert_equal(values, {n: expected[n] for n in ["global_step", *WEIGHTS]})


def test_tensorflow_loads_the_saved_model(story):
    (export,) = (story.folder / "saved_model").iterdir()
    model = tf.saved_model.load(str(export))
    final = tensors(story.folder)
    assert model.global_step.numpy() == STEPS
    np.testing.assert_array_equal(model.hidden.kernel.numpy(), final["hidden/kernel"])
    np.testing.assert_array_equal(model.output.bias.numpy(), final["output/bias"])
