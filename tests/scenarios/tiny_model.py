"""A sentence model that only looks up its tokens. The numbers are those of fields in onnx.proto."""

import json

import numpy as np

WORDS = {"[UNK]": 0, "red": 1, "green": 2, "blue": 3}
TABLE = np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32)
FLOAT = 1
INT64 = 7


def varint(number):
    if number < 128:
        return bytes([number])
    return bytes([number % 128 + 128]) + varint(number // 128)


def message(*fields):
    """Pairs of a field's number and its value, as a protocol buffer."""
    written = b""
    for number, value in fields:
        if isinstance(value, int):
            written += varint(8 * number) + varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            written += varint(8 * number + 2) + varint(len(content)) + content
    return written


def node(operator, inputs, output, *attributes):
    return 1, message(*[(1, name) for name in inputs], (2, output), (4, operator), *attributes)


def typed(name, kind):
    return message((1, name), (2, message((1, message((1, kind))))))


def write_model(folder, table=TABLE, pooling=None, more_input=None, weights_file=None, pools=False):
    """`more_input` is looked up too, and added. With `pools`, a second output has the minimum."""
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    weights = [(9, table.tobytes())]
    if weights_file:
        (folder / "onnx" / weights_file).write_bytes(table.tobytes())
        weights = [(13, message((1, "location"), (2, weights_file))), (14, 1)]
    graph = [
        (5, message((1, 4), (1, 5), (2, FLOAT), (8, "table"), *weights)),
        (11, typed("input_ids", INT64)),
        (12, typed("states", FLOAT)),
        node("Gather", ["table", "input_ids"], "words" if more_input else "states"),
    ]
    if more_input:
        graph.append((11, typed(more_input, INT64)))
        graph.append(node("Gather", ["table", more_input], "more"))
        graph.append(node("Add", ["words", "more"], "states"))
    if pools:
        axes = (5, message((1, "axes"), (8, 1), (20, 7)))
        flat = (5, message((1, "keepdims"), (3, 0), (20, 2)))
        graph.append(node("ReduceMin", ["states"], "sentence_embedding", axes, flat))
        graph.append((12, typed("sentence_embedding", FLOAT)))
    model = message((1, 8), (7, message((2, "tiny"), *graph)), (8, message((2, 13))))
    (folder / "onnx" / "model.onnx").write_bytes(model)
    tokeniser = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": WORDS, "unk_token": "[UNK]"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokeniser))
    if pooling is not None:
        (folder / "1_Pooling").mkdir(exist_ok=True)
        (folder / "1_Pooling" / "config.json").write_text(json.dumps(pooling))
    return folder
