"""Label Studio's three exports of one project agree, and Prodigy's suggestions are no features."""

import itertools
import json

import pandas as pd
import pytest

from poolstream.agents import InputError
from tests.readers.reading import load

TEXTS = [f"the soup was cold n{i}" for i in range(24)]
QUARTERS = [n / 4 for n in range(24)]
FORMS = ["JSON", "JSON_MIN", "CSV"]


def exported(form, kind, values, saved):
    """Each task has the mark of a live run, and a suggested answer under the question's name."""
    tasks = []
    for number, (text, value) in enumerate(zip(TEXTS, itertools.cycle(values))):
        data = {"text": text, "kind": number % 2, "poolstream": f"run:{number // 2}"}
        result = {"from_name": "kind", "type": kind, "value": {kind: value}}
        short = [result["value"]]
        if kind == "choices":
            short = value[0] if len(value) == 1 else result["value"]
        row = {**data, "id": number, "annotation_id": number, "annotator": 1, "kind": short}
        if form == "JSON":
            row = {"data": data, "annotations": [{"result": [result]}, {"result": []}]}
        elif form == "CSV":
            row["_data_kind"] = data["kind"]
            row["kind"] = short if isinstance(short, str) else json.dumps(short)
        tasks.append(row)
    if form == "CSV":
        return saved(pd.DataFrame(tasks).to_csv(index=False))
    return saved(json.dumps(tasks), "export.json")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("kind", "values", "labels"),
    [
        ("number", QUARTERS, QUARTERS),
        ("rating", [4, 2], [4, 2]),
        ("taxonomy", [[["Animal", "Dog"]], [["Plant"]]], ["Animal > Dog", "Plant"]),
        ("choices", [[["Animal", "Dog"]], [["Plant"]]], ["Animal > Dog", "Plant"]),
        ("choices", [["bad"], ["good"]], ["bad", "good"]),
    ],
)
def test_each_export_gives_the_same_labels_and_features(form, kind, values, labels, saved):
    data = load(exported(form, kind, values, saved))
    assert data.labels.tolist() == labels * (24 // len(labels))
    assert (data.values.to_dict("list"), data.unlabelled) == ({"text": TEXTS}, 0)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["choices", "taxonomy"])
def test_two_paths_are_two_labels(form, kind, saved):
    path = exported(form, kind, [[["Animal", "Dog"], ["Plant"]], [["Plant"]]], saved)
    with pytest.raises(InputError, match="multi-label"):
        load(path)


def test_a_csv_row_without_an_annotation_has_no_label(saved):
    frame = pd.read_csv(exported("CSV", "number", QUARTERS, saved))
    frame.loc[:3, "kind"] = None
    data = load(saved(frame.to_csv(index=False)))
    assert (data.unlabelled, data.labels.tolist()) == (4, QUARTERS[4:])


@pytest.mark.parametrize("key", ["openai", "llm"])
def test_what_a_language_model_suggested_to_prodigy_is_no_feature(key, saved):
    lines = []
    for text, answer in zip(TEXTS, ["accept", "reject"] * 12, strict=True):
        said = {"prompt": f"Is this a complaint? {text}", "response": f"answer: {answer}"}
        meta = {"answer": answer.upper(), "reason": f"it reads as one to {answer}"}
        lines.append(json.dumps({"text": text, "answer": answer, key: said, "meta": meta}))
    assert list(load(saved("\n".join(lines), "db-out.jsonl"), None).values) == ["text"]
