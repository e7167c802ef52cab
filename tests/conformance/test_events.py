"""Event files against the real TensorBoard, under both of its loaders, and against TensorFlow."""

import contextlib
import csv
import io
import json
import math
import os
import pathlib
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

v1 = tf.compat.v1
RNG = np.random.default_rng(6)
WEIGHTS = RNG.normal(size=1000).astype(np.float32)
PHOTOS = RNG.integers(0, 256, size=(3, 5, 7, 3), dtype=np.uint8)


def program(name):
    return pathlib.Path(os.environ["TFCKPT_BUILD_DIR"]) / "bin" / name


def drive(run, *calls):
    """One process that makes these SummaryWriter calls; see tests/summary/events_driver.cc."""
    script = "\n".join(calls).encode(errors="surrogateescape")
    result = subprocess.run([program("events_driver"), run], input=script, capture_output=True)
    assert result.returncode == (-signal.SIGKILL if calls[-1] == "crash" else 0), result.stderr


def array(folder, name, values):
    """The words that hand `values` to the driver."""
    values.tofile(folder / name)
    return f"{values.dtype} {folder / name}"


def losses(steps, value):
    return [f"scalar loss {step} {value}" for step in steps]


def curve(*pieces):
    return [(step, value) for steps, value in pieces for step in steps]


def newest_file(run):
    return max(run.glob("*tfevents*"))


def write_resumes(logdir):
    """Runs that crashed and resumed, all within one second of their clock."""
    first = ["resume 0", "graph old", *losses(range(1, 11), 1), "checkpoint 5", "crash"]
    for name in ["next_step", "later_step", "no_point", "torn", "restarted", "old_deleted"]:
        drive(logdir / name, *first)
    drive(logdir / "next_step", "resume 5", "graph new", *losses([6, 7], 2))
    drive(logdir / "later_step", "resume 5", *losses([9], 2))
    drive(logdir / "no_point", "resume 5")
    drive(logdir / "restarted", "graph new", "resume 0", *losses([3], 2))

    os.truncate(newest_file(logdir / "torn"), newest_file(logdir / "torn").stat().st_size - 60)
    drive(logdir / "torn", "resume 5", *losses([6], 2))

    old = newest_file(logdir / "old_deleted")
    drive(logdir / "old_deleted", "resume 5", *losses([9], 2))
    old.unlink()

    for value in range(12):
        drive(
            logdir / "many", f"resume {value}", *losses(range(value + 1, value + 4), value), "crash"
        )

    drive(logdir / "rollback", *losses(range(1, 11), 1), "resume 5", *losses([8], 2))

    # TensorFlow 2 writes no session marks, and its clock is years ahead of the driver's.
    writer = tf.summary.create_file_writer(str(logdir / "from_tf2"))
    with writer.as_default():
        for step in range(1, 11):
            tf.summary.scalar("loss", 1.0, step=step)
    writer.close()
    drive(logdir / "from_tf2", "resume 5", *losses([8], 2))


KEPT = (range(1, 6), 1)
RESUMED_CURVES = {
    "next_step": curve(KEPT, ([6, 7], 2)),
    "later_step": curve(KEPT, ([9], 2)),
    "no_point": curve(KEPT),
    "restarted": curve(([3], 2)),
    "torn": curve(KEPT, ([6], 2)),
    "old_deleted": curve(([9], 2)),
    "many": [(step, min(step - 1, 11)) for step in range(1, 15)],
    "rollback": curve(KEPT, ([8], 2)),
    "from_tf2": curve(KEPT, ([8], 2)),
}


def write_kinds(logdir, scratch):
    weights = array(scratch, "weights", WEIGHTS)
    photos = array(scratch, "photos", PHOTOS)

    def everything(step):
        return [
            f"histogram weights {step} {weights}",
            f"image photos {step} {photos} 3 5 7 3 2",
            f"text note {step} **café** \udcff",
            f"table table {step}",
            f"merged scope {step}",
        ]

    odd = ["scalar odd/é(%) 1 nan", "scalar odd/é(%) 2 -inf", f"scalar odd/é(%) {2**33} 0.1"]
    drive(logdir / "kinds", "resume 0", "variables", *everything(1), *odd)
    lost = "scalar only_before_the_crash 7 1"
    drive(logdir / "kinds_resumed", "resume 0", *everything(4), *everything(7), lost, "crash")
    drive(logdir / "kinds_resumed", "resume 5", *everything(9))


def write_file(path, began, *events):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path)) as writer:
        for event in [v1.Event(wall_time=began, file_version="brain.Event:2"), *events]:
            writer.write(event.SerializeToString())


def point(step, time, tag="loss", dtype=None):
    value = v1.Summary.Value(tag=tag, simple_value=step)
    if dtype:
        value.tensor.CopyFrom(tf.make_tensor_proto(np.array(step, dtype.as_numpy_dtype)))
        value.metadata.plugin_data.plugin_name = "scalars"
    return v1.Event(wall_time=time, step=step, summary=v1.Summary(value=[value]))


def start(step, time):
    return v1.Event(wall_time=time, step=step, session_log={"status": v1.SessionLog.START})


SCALAR_DTYPES = [tf.float16, tf.bfloat16, tf.float64, tf.int8, tf.uint32, tf.uint64, tf.bool]


def write_layouts(top):
    """Folders as people lay them out."""
    points = [point(step, 30 + step) for step in range(1, 4)]
    for run in ["fit/train", "fit/validation", "fit", ".hidden", "a b/é"]:
        write_file(top / run / "events.out.tfevents.10.host", 10, *points)
    write_file(top / "fit/train/events.out.tfevents.11.host.profile-empty", 11)
    write_file(top / "odd_name/.my.tfevents.bak", 10, *points)
    (top / "latest").symlink_to("fit")
    write_file(top / "cut/tfevents", 10, *points)
    os.truncate(top / "cut/tfevents", (top / "cut/tfevents").stat().st_size - 5)
    write_file(top / "two_writers/tfevents.10.val", 10, *points)
    write_file(top / "two_writers/tfevents.20", 20, start(0, 20), point(1, 21, "train"))
    write_file(top / "two_resumed/tfevents.01", 1, start(0, 1), point(0, 2, "train"))
    write_file(top / "two_resumed/tfevents.10.val", 10, *points)
    write_file(top / "two_resumed/tfevents.20", 20, start(1, 20), point(1, 21, "train"))
    write_file(top / "one_mark/tfevents", 10, *points, start(2, 40))
    write_file(top / "repeated/tfevents", 10, *points, *points, points[-1])
    write_file(top / "tensors/tfevents", 10, *(point(1, 11, d.name, d) for d in SCALAR_DTYPES))


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logdir")
    write_resumes(folder)
    write_layouts(folder / "layouts")
    write_kinds(folder, tmp_path_factory.mktemp("arrays"))
    return folder


def eventually(probe, what, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        # TensorBoard answers 4xx for what it has not loaded yet.
        with contextlib.suppress(urllib.error.HTTPError):
            if result := probe():
                return result
        time.sleep(0.2)
    pytest.fail(f"gave up waiting for {what}")


class Board:
    """The HTTP interface that TensorBoard's pages use."""

    def __init__(self, loader, port):
        self.loader = loader
        self.url = f"http://127.0.0.1:{port}/data/"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(self, route, **query):
        with self.opener.open(f"{self.url}{route}?{urllib.parse.urlencode(query)}") as reply:
            return reply.read()

    def json(self, route, **query):
        return json.loads(self.get(route, **query))

    def scalars(self, run, tag="loss"):
        points = self.json("plugin/scalars/scalars", run=run, tag=tag)
        return [(step, float(value)) for _, step, value in points]

    def graph(self, run):
        return text_format.Parse(self.get("plugin/graphs/graph", run=run), v1.GraphDef())

    def catch_up(self, logdir):
        """Waits until a pass over the log directory has begun and ended."""
        for _ in range(2):
            run = f"marker_{time.monotonic_ns()}"
            drive(logdir / run, *losses([1], 1))
            eventually(lambda run=run: self.scalars(run), "a reload")


@pytest.fixture(scope="module", params=["python", "rust"])
def board(request, logdir, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("server")
    command = [sys.executable, "-u", "-m", "tensorboard.main", f"--logdir={logdir}"]
    command += ["--host=127.0.0.1", "--port=0", "--reload_interval=1"]
    command += [f"--load_fast={str(request.param == 'rust').lower()}"]
    with open(scratch / "log", "wb") as log:
        server = subprocess.Popen(
            command,
            stdout=log,
            stderr=log,
            env={**os.environ, "TMPDIR": str(scratch)},
            start_new_session=True,
        )

    def address():
        text = (scratch / "log").read_text()
        assert server.poll() is None, text
        return re.search(r"http://127\.0\.0\.1:(\d+)/", text)

    try:
        started = Board(request.param, eventually(address, "TensorBoard")[1])
        provider = started.json("environment")["debug"]["data_provider"]
        assert ("Grpc" if request.param == "rust" else "Multiplexer") in provider
        started.catch_up(logdir)
        yield started
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.parametrize("run", RESUMED_CURVES)
def test_tensorboard_shows_one_clean_curve(board, run):
    assert board.scalars(run) == RESUMED_CURVES[run]


@pytest.mark.parametrize("run", RESUMED_CURVES)
def test_scripts_get_the_same_curve(logdir, run):
    points = tfckpt_json(logdir / run)["loss"]
    assert list(zip(points["steps"], points["values"], strict=True)) == RESUMED_CURVES[run]
    if run != "from_tf2":  # This class does not take TensorFlow 2's tensors for scalars.
        events = EventAccumulator(str(logdir / run)).Reload().Scalars("loss")
        assert [(event.step, event.value) for event in events] == RESUMED_CURVES[run]


def test_the_command_shows_what_tensorboard_does(board, logdir):
    # The Python loader keeps repeated steps, and the Rust one does not.
    words = ["--json", "--run", "layouts", *(["--all"] if board.loader == "python" else [])]
    ours = {
        (run["run"], tag["tag"]): list(zip(tag["steps"], tag["values"], strict=True))
        for run in json.loads(tfckpt_events(logdir, *words))["runs"]
        for tag in run["tags"]
    }
    for dtype in SCALAR_DTYPES:
        assert ours.pop(("layouts/tensors", dtype.name)) == [(1, 1)]
    theirs = {
        (run, tag): board.scalars(run, tag)
        for run, tags in board.json("plugin/scalars/tags").items()
        for tag in tags
        if run.startswith("layouts/") and run != "layouts/tensors"
    }
    if board.loader == "python":  # It loses this curve, which the Rust loader shows.
        theirs["layouts/two_resumed", "loss"] = [(1, 1), (2, 2), (3, 3)]
    assert ours == theirs


def test_a_running_tensorboard_follows_a_resume(board, logdir):
    run = f"live_{board.loader}"
    drive(logdir / run, "resume 0", *losses(range(1, 11), 1), "crash")
    eventually(lambda: len(board.scalars(run)) == 10, "the first process's points")
    drive(logdir / run, "resume 5", *losses([9], 2))
    eventually(lambda: (9, 2) in board.scalars(run), "the second process's point")
    assert board.scalars(run) == curve(KEPT, ([9], 2))


def test_a_resume_cleans_every_kind_of_series(board):
    run = "kinds_resumed"
    assert board.scalars(run, "scope/b") == [(4, 2), (9, 2)]
    histograms = board.json("plugin/histograms/histograms", run=run, tag="weights")
    assert [step for _, step, _ in histograms] == [4, 9]
    for route, tag in [("plugin/images/images", "photos/image/1"), ("plugin/text/text", "note")]:
        assert [entry["step"] for entry in board.json(route, run=run, tag=tag)] == [4, 9]
    if "only_before_the_crash" in board.json("plugin/scalars/tags")[run]:
        assert board.scalars(run, "only_before_the_crash") == []


@pytest.mark.parametrize("run", ["next_step", "restarted"])
def test_the_newest_graph_is_shown(board, run):
    x, relu = board.graph(run).node
    assert (relu.name, relu.op, relu.input) == ("new", "Relu", ["x"])
    assert [dim.size for dim in x.attr["_output_shapes"].list.shape[0].dim] == [-1, 3]
    assert x.attr["dtype"].type == tf.float32.as_datatype_enum


def test_tensorboard_serves_every_kind_of_value(board):
    active = {name for name, plugin in board.json("plugins_listing").items() if plugin["enabled"]}
    assert active >= {"scalars", "histograms", "distributions", "images", "text", "graphs"}

    nan, *others = board.scalars("kinds", "odd/é(%)")
    assert math.isnan(nan[1]) and others == [(2, -math.inf), (2**33, float(np.float32(0.1)))]
    assert board.scalars("kinds", "scope/a") == [(1, 1)]

    ((_, _, buckets),) = board.json("plugin/histograms/histograms", run="kinds", tag="weights")
    assert sum(count for _, _, count in buckets) == len(WEIGHTS)
    assert (buckets[0][0], buckets[-1][1]) == (WEIGHTS.min(), WEIGHTS.max())

    assert set(board.json("plugin/images/tags")["kinds"]) == {"photos/image/0", "photos/image/1"}
    (image,) = board.json("plugin/images/images", run="kinds", tag="photos/image/1")
    png = board.get("plugin/images/individualImage", **dict(urllib.parse.parse_qsl(image["query"])))
    np.testing.assert_array_equal(tf.io.decode_png(png), PHOTOS[1])

    (note,) = board.json("plugin/text/text", run="kinds", tag="note")
    assert "<strong>café</strong> \ufffd" in note["text"]
    (table,) = board.json("plugin/text/text", run="kinds", tag="table")
    assert table["text"].count("<tr>") == 2 and table["text"].count("<td>") == 4

    names = [node.name for node in board.graph("kinds").node]
    assert names == ["dense/kernel", "dense/group", "model"]


def tensorflow_summary(op, tag, values):
    with tf.Graph().as_default(), v1.Session() as session:
        return v1.Summary.FromString(session.run(op(tag, values)))


def our_summary(run):
    return list(v1.train.summary_iterator(str(newest_file(run))))[-1].summary


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
def test_histograms_equal_tensorflows(tmp_path, dtype):
    rng = np.random.default_rng(1)
    exponents = (-15, 23) if dtype in ("float32", "float64") else (-6, 4)
    values = (rng.normal(size=20000) * 10 ** rng.uniform(*exponents, size=20000)).astype(dtype)
    drive(tmp_path, f"histogram h 1 {array(tmp_path, 'values', values)}")
    theirs = tensorflow_summary(v1.summary.histogram, "h", values)
    ours = our_summary(tmp_path)
    # A processor with a fused multiply-add rounds this one sum differently.
    squares = [summary.value[0].histo.sum_squares for summary in (ours, theirs)]
    assert squares[0] == pytest.approx(squares[1], rel=1e-12)
    ours.value[0].histo.sum_squares = squares[1]
    assert ours == theirs


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "uint8"])
def test_images_have_tensorflows_pixels(tmp_path, dtype, channels):
    values = np.random.default_rng(channels).uniform(0, 200, size=(4, 40, 33, channels))
    if dtype != "uint8":
        values[1] -= 130
        values[2, 3, 4, 0] = np.nan
    values = values.astype(dtype)
    drive(tmp_path, f"image i 1 {array(tmp_path, 'values', values)} 4 40 33 {channels} 3")
    if dtype == "float16":  # TensorFlow scales these in float16, and tfckpt in float32.
        values = values.astype(np.float32)
    theirs = tensorflow_summary(v1.summary.image, "i", values)
    ours = our_summary(tmp_path)
    pixels = []
    for summary in (ours, theirs):
        pixels.append([tf.io.decode_png(v.image.encoded_image_string) for v in summary.value])
        for value in summary.value:
            value.image.ClearField("encoded_image_string")
    assert ours == theirs
    np.testing.assert_array_equal(*pixels)


def tfckpt_events(*words):
    return subprocess.check_output([program("tfckpt"), "events", *words], text=True)


def tfckpt_json(run):
    (report,) = json.loads(tfckpt_events(run, "--json"))["runs"]
    return {entry["tag"]: entry for entry in report["tags"]}


def test_the_command_reads_what_tensorflow_writes(tmp_path):
    writer = tf.summary.create_file_writer(str(tmp_path))
    with writer.as_default():
        for step, value in enumerate(WEIGHTS[:50]):
            tf.summary.scalar('="loss", train', value, step=step)
        tf.summary.histogram("histogram", WEIGHTS, step=1)
        tf.summary.image("image", PHOTOS, step=1)
        tf.summary.text("text", "words", step=1)
        tf.summary.write("other", WEIGHTS, step=1)
    writer.close()

    tags = tfckpt_json(tmp_path)
    assert tags.pop('="loss", train')["values"] == WEIGHTS[:50].tolist()
    assert {tag: entry["kind"] for tag, entry in tags.items()} == {
        kind: kind for kind in ["histogram", "image", "text", "other"]
    }
    rows = list(csv.DictReader(io.StringIO(tfckpt_events(tmp_path, "--csv"))))
    assert {row["tag"] for row in rows} == {'\'="loss", train'}
    assert [float(row["value"]) for row in rows] == WEIGHTS[:50].tolist()
