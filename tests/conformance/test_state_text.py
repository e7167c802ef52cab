"""Made-up state files, good and bad, mean to tfckpt what they mean to TensorFlow.

Protobuf's C++ and Python parsers differ on a few spellings, such as the number "+1" or an
escape past 255. tfckpt follows the C++ one, so only spellings on which they agree are drawn.
"""

import random

import pytest
import tensorflow as tf
from driver import LibraryError

PIECES = ["a", "-1", "#", ",", "]", " ", "è", r"\n", r"\t", r"\\", r"\"", r"\'", r"\101", r"\7"]
PIECES += [r"\x41", r"\303\250", r"\u00e8", r"\U0001f600"]
NUMBERS = ["0", "7", "-3", "1.5", ".5", "5.", "1e9", "1E+3", "2.5e-3", "4f", "1.5f", "-0.25"]
NUMBERS += ["1798178938.1234567", "18446744073709551616", "5e-324"]
SPACES = ["", " ", "\t", "\n", "  # it's \"fine\n"]
MISTAKES = [
    "step: 5",
    "last_preserved_timestamp 5",
    "last_preserved_timestamp: [5]",
    "last_preserved_timestamp: 0x10",
    "last_preserved_timestamp: 1.2.3",
    "last_preserved_timestamp: '5'",
    "all_model_checkpoint_timestamps: [1,]",
    "all_model_checkpoint_timestamps: [1 2]",
    "all_model_checkpoint_paths: ['a'",
    "model_checkpoint_path: ['a']",
    "model_checkpoint_path: 'a",
    "model_checkpoint_path: 'a';;",
    "}",
]


def made_up_fields(rng):
    def space():
        return rng.choice(SPACES)

    def string():
        quote = rng.choice("'\"")
        return quote + "".join(rng.choices(PIECES, k=rng.randint(1, 4))) + quote

    def path():
        return space().join(string() for _ in range(rng.randint(1, 3)))

    def field(name, value):
        return f"{name}{space()}:{space()}{value}{space()}{rng.choice(['', ',', ';'])}"

    def repeated(name, values):
        if rng.random() < 0.5:
            return [field(name, value) for value in values]
        return [field(name, f"[{space()}{f'{space()},{space()}'.join(values)}{space()}]")]

    count = rng.randint(0, 3)
    return [
        *(field("model_checkpoint_path", path()) for _ in range(rng.randint(1, 2))),
        *repeated("all_model_checkpoint_paths", [path() for _ in range(count)]),
        *repeated("all_model_checkpoint_timestamps", rng.choices(NUMBERS, k=count)),
        field("last_preserved_timestamp", rng.choice(NUMBERS)),
    ]


def test_made_up_state_files_mean_the_same(tfckpt, tmp_path):
    rng = random.Random(0)
    for _ in range(500):
        fields = made_up_fields(rng)
        mistaken = rng.random() < 0.2
        if mistaken:
            fields.append(rng.choice(MISTAKES))
        rng.shuffle(fields)
        text = "\n".join(fields)
        (tmp_path / "checkpoint").write_bytes(text.encode())
        state = tf.train.get_checkpoint_state(str(tmp_path))
        assert (state is None) == mistaken, text
        if mistaken:
            with pytest.raises(LibraryError, match=r"DATA_LOSS.*line \d"):
                tfckpt.state(tmp_path)
        else:
            assert tfckpt.state(tmp_path) == (
                state.model_checkpoint_path,
                list(state.all_model_checkpoint_paths),
                list(state.all_model_checkpoint_timestamps),
                state.last_preserved_timestamp,
            ), text
