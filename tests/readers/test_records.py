"""JSON, and the exports of Label Studio and Prodigy."""

import json

import pandas as pd
import pytest

from poolstream.agents import InputError
from tests.readers.reading import load

TEXTS = [f"the soup was cold n{i}" for i in range(24)]
KINDS = ["bad", "good"] * 12
PAIRS = list(zip(TEXTS, KINDS, strict=True))


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def assert_is_the_texts(data, labels=KINDS):
    assert data.values.to_dict("list") == {"text": TEXTS}
    assert (data.texts, data.labels.tolist()) == (["text"], labels)


@pytest.mark.parametrize("write", [lines, json.dumps, lambda rows: json.dumps(rows, indent=2)])
def test_records_are_rows_and_nested_fields_are_columns(write, saved):
    records = [{"text": text, "answer": kind} for text, kind in PAIRS]
    assert_is_the_texts(load(saved(write(records), "small.jsonl"), "answer"))
    nested = [{"user": {"age": i % 5}, "kind": kind} for i, kind in enumerate(KINDS)]
    data = load(saved(write([*nested, {"kind": "bad"}]), "t.json"))
    assert data.values["user.age"].fillna(-1).tolist()[-3:] == [2, 3, -1]


def test_lines_for_a_pipe_need_no_target(saved):
    records = [{"x": {"text": text}, "y": kind, "id": text} for text, kind in PAIRS]
    assert_is_the_texts(load(saved(lines(records), "t.jsonl"), None))
    records = [{"x": [i, 0.5], "y": kind} for i, kind in enumerate(KINDS)]
    assert load(saved(lines(records), "t.jsonl"), None).vectors["x"][3].tolist() == [3, 0.5]


@pytest.mark.parametrize("time", [2e9, 5, "20240101"])
def test_a_lines_time_is_no_feature_and_its_y_is_still_the_target(time, saved):
    records = [{"x": {"text": text}, "y": kind, "time": time} for text, kind in PAIRS]
    assert_is_the_texts(load(saved(lines(records), "t.jsonl"), None))


def test_a_text_is_the_only_feature_of_a_line_with_a_time(saved):
    records = [{"x": x, "y": KINDS[i], "time": 7 * i % 5} for i, x in enumerate(TEXTS)]
    data = load(saved(lines(records), "t.jsonl"), None)
    assert (data.target, list(data.values)) == ("y", ["x"])


@pytest.mark.parametrize("blank", [{"x": None}, {}])
def test_a_line_without_an_element_changes_no_column(blank, saved):
    records = [{"x": {"size": i % 5}, "y": kind, "time": i % 3} for i, kind in enumerate(KINDS)]
    records.append(blank | {"y": "bad", "time": 1})
    data = load(saved(lines(records), "t.jsonl"), None)
    assert (data.target, list(data.values)) == ("y", ["size"])


def test_a_note_on_one_line_makes_no_feature_of_the_label_or_the_time(saved):
    records = [{"x": {"size": i % 5}, "y": y, "time": 7 * i % 5} for i, y in enumerate(KINDS)]
    records[3]["note"] = "check"
    data = load(saved(lines(records), "t.jsonl"), None)
    assert (data.target, list(data.values)) == ("y", ["x.size"])


@pytest.mark.parametrize("x", [0.5, "red", [1, 2]])
def test_an_ordinary_table_may_have_x_and_time_as_features(x, saved):
    records = [{"x": x, "time": 7 * i % 5, "kind": kind} for i, kind in enumerate(KINDS)]
    assert "time" in load(saved(lines(records), "t.jsonl")).values


def test_a_line_keeps_its_id_beside_that_of_its_element(saved):
    records = [{"x": {"a": i % 5, "id": 50 - i}, "y": KINDS[i], "id": i} for i in range(24)]
    data = load(saved(lines(records), "t.jsonl"), None)
    assert list(data.values) == ["a"]
    assert data.sheet.frame[["id", "x.id"]].values.tolist()[:2] == [[0, 50], [1, 49]]


def test_lines_without_labels_have_the_same_fields(saved):
    records = [{"x": {"text": text, "kind": kind}} for text, kind in PAIRS]
    assert_is_the_texts(load(saved(lines(records), "t.jsonl"), "kind"))


@pytest.mark.parametrize(
    ("beside", "features"), [("time", ["x.time"]), ("source", ["x.source", "source"])]
)
def test_a_field_and_a_key_of_one_name_are_two_columns(beside, features, saved):
    records = [{"x": {beside: i % 3}, "y": kind, beside: i % 5} for i, kind in enumerate(KINDS)]
    data = load(saved(lines(records), "t.jsonl"), None)
    assert (data.target, list(data.values)) == ("y", features)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n\n{"a": }\n', "line 3 is not JSON"),
        ('{"a": 1}\n5\n', "line 2 is not an object"),
        ("[1, 2]", "entry 1 is not an object"),
        ('{"a": [1, 2]}', "single object"),
        ("[" * 100_000, "not readable as a JSON file"),
    ],
    ids=range(5),
)
def test_bad_json(content, message, saved):
    with pytest.raises(InputError, match=message):
        load(saved(content, "t.json"))


def annotation(choices, **more):
    result = {"from_name": "mood", "to_name": "text", "type": "choices"}
    return {"result": [{**result, "value": {"choices": choices}}], "lead_time": 4.2, **more}


def test_label_studio_json(saved):
    tasks = [
        {"id": 1, "data": {"text": text}, "annotations": [annotation([kind])], "predictions": []}
        for text, kind in PAIRS
    ]
    skipped = {"data": {"text": "hm"}, "annotations": [annotation(["bad"], was_cancelled=True)]}
    path = saved(json.dumps([*tasks, skipped]), "export.json")
    assert_is_the_texts(data := load(path, None))
    assert_is_the_texts(load(path, "mood"))
    assert data.unlabelled == 1
    tasks[3]["annotations"] = [annotation(["bad", "good"])]
    with pytest.raises(InputError, match="multi-label"):
        load(saved(json.dumps(tasks), "export.json"), None)


@pytest.mark.parametrize("name", ["label_studio.csv", "min.json"])
def test_label_studio_tables_lose_their_bookkeeping(name, saved):
    def export(kinds):
        frame = pd.DataFrame({"text": TEXTS, "kind": kinds, "annotator": 1, "lead_time": 2.5})
        frame = frame.assign(id=range(24), annotation_id=range(24), created_at="2025-03-01T10:00Z")
        if name.endswith("json"):
            return saved(frame.to_json(orient="records"), name)
        cells = [kind if isinstance(kind, str) else json.dumps(kind) for kind in kinds]
        return saved(frame.assign(kind=cells).to_csv(index=False), name)

    assert_is_the_texts(data := load(export(KINDS)))
    assert set(data.left_out.values()) == {"the annotation tool's bookkeeping"}
    with pytest.raises(InputError, match="multi-label"):
        load(export([*KINDS[1:], {"choices": ["bad", "good"]}]))


def prodigy(saved, tasks):
    hashed = [{"_input_hash": i * i, "_task_hash": -i, **task} for i, task in enumerate(tasks)]
    return saved(lines(hashed), "db-out.jsonl")


def test_prodigy_yes_or_no(saved):
    answers = ["accept", "reject"] * 12
    tasks = [
        {"text": text, "label": "GOOD", "meta": {"score": 0.5}, "answer": answer}
        for text, answer in zip([*TEXTS, "hm"], [*answers, "ignore"], strict=True)
    ]
    assert_is_the_texts(data := load(prodigy(saved, tasks), None), answers)
    assert data.unlabelled == 1


@pytest.mark.parametrize("field", ["accept", "label"])
def test_prodigy_classes_count_only_if_accepted(field, saved):
    def task(text, kind, answer):
        options = {"options": [{"id": "bad"}, {"id": "good"}], "accept": [kind]}
        return {"text": text, "answer": answer, **(options if field == "accept" else {field: kind})}

    tasks = [task(text, kind, "accept") for text, kind in PAIRS]
    tasks += [task("hm", "bad", "reject"), task("eh", "bad", "ignore")]
    assert_is_the_texts(data := load(prodigy(saved, tasks), None))
    assert data.unlabelled == 2
