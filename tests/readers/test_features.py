"""Texts, vectors, and the types that a source gives its columns."""

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import InputError
from poolstream.scenarios.schema import Content
from tests.readers.reading import load

RNG = np.random.default_rng(0)
KINDS = ["ham", "spam"] * 12
TEXTS = [f"the soup was cold n{i}" for i in range(24)]
VECTORS = RNG.normal(size=(24, 3))


def test_texts_are_used_beside_anything_and_come_last(saved):
    frame = pd.DataFrame(
        {"title": TEXTS, "year": [1, 2, 3] * 8, "abstract": TEXTS[::-1], "area": [*"xyz"] * 8}
    )
    path = saved(frame.assign(kind=KINDS).to_csv(index=False), "two_texts.csv")
    data = load(path)
    assert list(data.values) == ["year", "area", "title", "abstract"]
    assert (data.name, data.texts, data.schema.names(Content.CATEGORIES)) == (
        "two_texts.csv",
        ["title", "abstract"],
        ["area"],
    )
    assert data.values.dtypes.tolist() == [float, object, object, object]
    assert load(path, features=["title", "abstract"]).texts == ["title", "abstract"]
    assert load(path, categorical=["title"]).texts == ["abstract"]


def test_text_needs_no_spaces_in_a_script_that_has_none():
    texts = [f"这个产品非常好{i}" for i in range(24)]
    assert load(pd.DataFrame({"review": texts, "kind": KINDS})).texts == ["review"]


@pytest.mark.parametrize("form", ["frame", "parquet", "jsonl"])
def test_a_list_column_is_one_vector(form, tmp_path):
    data = pd.DataFrame({"e": VECTORS.round(6).tolist(), "tags": [["a"]] * 24, "kind": KINDS})
    data.loc[0, "kind"] = None
    if form == "parquet":
        data.to_parquet(data := tmp_path / "t.parquet")
    elif form == "jsonl":
        data.to_json(data := tmp_path / "t.jsonl", orient="records", lines=True)
    read = load(data)
    assert np.array_equal(read.vectors["e"], VECTORS.round(6)[1:])
    assert (read.values.shape, list(read.left_out)) == ((23, 0), ["tags"])


@pytest.mark.parametrize("odd", [[1.0], None])
def test_a_list_of_another_length_is_named(odd):
    frame = pd.DataFrame({"e": [*VECTORS[1:].tolist(), odd], "kind": KINDS})
    with pytest.raises(InputError, match=r"row 24, column 'e'.*list of 3 numbers"):
        load(frame)


@pytest.mark.parametrize("through_parquet", [False, True])
def test_a_typed_source_keeps_its_types(through_parquet, tmp_path):
    data = pd.DataFrame(
        {
            "size": pd.Categorical([10, 200, 3000] * 8),
            "code": ["007", "7", None] * 8,
            "took": pd.to_timedelta([1.5, 60, None] * 8, "s"),
            "price": ["$1.50", "$2", "?"] * 8,
            "kind": [2**53, 2**53 + 1] * 12,
        }
    )
    if through_parquet:
        data.to_parquet(data := tmp_path / "t.parquet")
    read = load(data)
    assert read.values["size"].tolist()[:3] == ["10", "200", "3000"]
    assert read.values["code"].tolist()[:3] == ["007", "7", None]
    numbers = read.values[["took", "price"]][:3]
    assert np.array_equal(numbers, [[1.5, 1.5], [60, 2], [np.nan] * 2], equal_nan=True)
    assert read.labels.tolist() == [2**53, 2**53 + 1] * 12


def test_lists_of_lists_in_parquet_are_one_vector(tmp_path):
    squares = RNG.normal(size=(24, 2, 2))
    pd.DataFrame({"e": squares.tolist(), "kind": KINDS}).to_parquet(path := tmp_path / "t.parquet")
    assert np.array_equal(load(path).vectors["e"], squares.reshape(24, 4))
