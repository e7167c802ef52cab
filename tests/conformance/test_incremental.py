"""Checkpoints that share rows, as TensorFlow reads them."""

import contextlib
import math
import random
import socket
import socketserver
import threading

import pytest
import tensorflow as tf
from command import report, run
from driver import Driver, Value
from tensors import DTYPES, random_value, tf_restore, value_of
from test_buckets import bucket  # noqa: F401

tf1 = tf.compat.v1


def edited(rng, value, rows):
    """With new values in those rows."""
    data = bytearray(value.data)
    size = len(data) // value.shape[0]
    for row in rows:
        data[row * size : (row + 1) * size] = random_value(rng, value.dtype, value.shape[1:]).data
    return value._replace(data=bytes(data))


def resized(rng, value, rows):
    size = math.prod(value.shape[1:]) * tf.as_dtype(value.dtype).size
    more = random_value(rng, value.dtype, (max(rows - value.shape[0], 0), *value.shape[1:]))
    return Value(value.dtype, (rows, *value.shape[1:]), (value.data + more.data)[: rows * size])


def save(tfckpt, step, values):
    """Gives the bytes written, but for the step."""
    tfckpt.bind(values, incremental=values)
    tfckpt.save(step)
    return int(tfckpt.call("written")[0][0]) - 8


def tensorflow_can_join(dtype, folder):
    half = tf.raw_ops.RestoreV2(
        prefix=str(folder / "m-1"), tensor_names=[dtype], shape_and_slices=[""], dtypes=[dtype]
    )
    prefix, specs = str(folder / "own"), ["10 1024 0,5:-", "10 1024 5,5:-"]
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=["x", "x"], shape_and_slices=specs, tensors=half * 2
    )
    try:
        tf_restore(prefix, "x", dtype)
    except tf.errors.InvalidArgumentError:
        return False
    return True


def test_tensorflow_reads_every_dtype_and_rank(tfckpt, tmp_path):
    rng = random.Random(0)
    tables = {dtype: random_value(rng, dtype, (5, 1024)) for dtype in DTYPES if dtype != "string"}
    for rank in (8, 9):
        tables[f"rank{rank}"] = random_value(rng, "int8", (5, *[1] * (rank - 2), 1024))
    others = {
        "scalar": random_value(rng, "float32", ()),
        "strings": random_value(rng, "string", (50,)),
        "empty": random_value(rng, "float32", (0, 3)),
    }
    tfckpt.open(tmp_path / "m")
    save(tfckpt, 1, tables | others)
    assert save(tfckpt, 2, tables | others) == 0
    tables = {name: edited(rng, table, [2]) for name, table in tables.items()}
    written = save(tfckpt, 3, tables | others)

    for name, value in (tables | others).items():
        assert tf_restore(tmp_path / "m-3", name, value.dtype) == value, name
    joined = {name for name in tables if name in DTYPES and tensorflow_can_join(name, tmp_path)}
    sizes = [len(t.data) // (5 if n in {*joined, "rank8"} else 1) for n, t in tables.items()]
    assert written == sum(sizes) or not tf.__version__.startswith("2.19.")


@pytest.mark.parametrize("graph", ["write_object_graph", "write_meta_graph"])
def test_tensorflows_savers_restore_it(tfckpt, tmp_path, graph):
    rng = random.Random(1)
    table = random_value(rng, "float32", (40, 256))
    tfckpt.open(tmp_path / "m", **{graph: True})
    save(tfckpt, 1, {"table": table})
    table = edited(rng, table, [0, 7, 8, 39])
    assert save(tfckpt, 2, {"table": table}) < 5 * 1024

    prefix = str(tmp_path / "m-2")
    if graph == "write_object_graph":
        variable = tf.Variable(tf.zeros(table.shape))
        tf.train.Checkpoint(table=variable).restore(prefix).assert_consumed()
        assert value_of(variable) == table
        return
    with tf.Graph().as_default(), tf1.Session() as session:
        tf1.train.import_meta_graph(prefix + ".meta").restore(session, prefix)
        assert value_of(session.run(tf1.trainable_variables()[0])) == table


@pytest.mark.parametrize("axis", [0, 1])
def test_tensorflow_joins_rows_within_the_slices_that_ranks_would_hold(tfckpt, tmp_path, axis):
    rng = random.Random(4)
    halves = [random_value(rng, "int32", (20, 256)) for _ in range(2)]
    whole, starts = [((40, 256), [(0, 0), (20, 0)]), ((20, 512), [(0, 0), (0, 256)])][axis]
    tfckpt.open(tmp_path / "m")
    for step in (1, 2, 3):
        halves = [edited(rng, half, rng.sample(range(20), 2)) for half in halves]
        tfckpt.call("clear")
        for half, start in zip(halves, starts, strict=True):
            tfckpt.bind_slice("table", whole, start, half, incremental=True)
        tfckpt.save(step)
    assert int(tfckpt.call("written")[0][0]) < 8 * 1024
    parts = [tf.reshape(tf.io.decode_raw(half.data, tf.int32), half.shape) for half in halves]
    assert tf_restore(tmp_path / "m-3", "table", "int32") == value_of(tf.concat(parts, axis))


@pytest.mark.parametrize("seed", range(3))
def test_every_kept_checkpoint_equals_its_model(tfckpt, tmp_path, seed):
    rng = random.Random(seed)
    tables = {
        "narrow": random_value(rng, "int16", (3000,)),
        "wide": random_value(rng, "bfloat16", (20, 3, 300)),
        "whole": random_value(rng, "float16", (9, 600)),
    }
    saved, step = {}, 0
    for turn in range(25):
        if turn == 0 or rng.random() < 0.2:
            tfckpt.open(tmp_path / "m", max_to_keep=rng.randint(1, 3))
            tfckpt.bind(tables, incremental=tables)
            assert tfckpt.resume()[1] == step
        for name, table in tables.items():
            if rng.random() < 0.2:
                table = resized(rng, table, round(table.shape[0] * rng.uniform(0.8, 1.3)))
            tables[name] = edited(rng, table, rng.sample(range(table.shape[0]), rng.randint(0, 2)))
        step += turn == 0 or rng.random() < 0.9
        save(tfckpt, step, tables)
        saved[step] = dict(tables)
        for index in tmp_path.glob("m-*.index"):
            for name, table in saved[int(index.stem[2:])].items():
                assert tf_restore(tmp_path / index.stem, name, table.dtype) == table


def test_the_commands_see_one_tensor_and_what_each_checkpoint_adds(tfckpt, tmp_path):
    rng = random.Random(2)
    table = random_value(rng, "int32", (1000, 256))
    tfckpt.open(tmp_path / "run/m")
    for step in (1, 2, 3):
        table = edited(rng, table, rng.sample(range(1000), 20))
        save(tfckpt, step, {"table": table})
    run("verify", tmp_path / "run")
    assert len(run("ls", tmp_path / "run").stdout.splitlines()) < 10
    history = report("history", tmp_path / "run")["checkpoints"]
    added = sorted(entry["added_bytes"] for entry in history)
    assert 20 * 1024 < added[0] <= added[1] < 30 * 1024 and added[2] > len(table.data)

    run("copy", tmp_path / "run", tmp_path / "copy")
    [data] = tmp_path.glob("copy.data-*")
    assert data.stat().st_size == len(table.data) + 8
    assert (tmp_path / "copy.index").stat().st_size < 500
    assert tf_restore(tmp_path / "copy", "table", "int32") == table


@contextlib.contextmanager
def counting_relay(server):
    """Gives an endpoint that leads to the server, and the sizes of all that is sent through it."""
    host = server.endpoint.removeprefix("http://").split(":")[0]
    sent = []

    def pump(source, target, sizes):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                sizes.append(len(data))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((host, server.port)) as far:
                replies = threading.Thread(target=pump, args=(far, self.request, []), daemon=True)
                replies.start()
                pump(self.request, far, sent)
                replies.join()

    class Listener(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 128

    with Listener((host, 0), Relay) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield f"http://{host}:{listener.server_address[1]}", sent
        listener.shutdown()


@pytest.mark.parametrize("place", ["run", "mirror"])
def test_a_real_server_is_sent_only_what_changed(bucket, program, tmp_path, place):  # noqa: F811
    rng = random.Random(3)
    # More than one part of an upload.
    table = random_value(rng, "float32", (5500, 256))
    frozen = random_value(rng, "float16", (300, 1024))
    folder = f"incremental-{place}"
    with (
        counting_relay(bucket.server) as (endpoint, sent),
        Driver(
            program("conformance_driver"), tmp_path, bucket.env | {"AWS_ENDPOINT_URL": endpoint}
        ) as tfckpt,
    ):
        for step in (1, 2, 3):
            table = edited(rng, table, rng.sample(range(5500), 10))
            tfckpt.bind({"table": table, "frozen": frozen}, ["frozen"], ["table"])
            if step != 2 and place == "run":
                tfckpt.open(bucket.url(folder) + "/m", max_to_keep=1)
            elif step != 2:
                tfckpt.open("local/m", max_to_keep=1, mirror=bucket.url(folder))
            tfckpt.call("wait")
            sent.clear()
            tfckpt.save(step)
            tfckpt.call("wait")
            print(f"step {step}: {sum(sent)} bytes sent")
            assert sum(sent) > len(table.data) if step == 1 else sum(sent) < 100_000
    prefix = bucket.download(folder, tmp_path / "download") / "m-3"
    assert tf_restore(prefix, "table", "float32") == table
    assert tf_restore(prefix, "frozen", "float16") == frozen
