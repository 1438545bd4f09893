"""Classes or a regression, and one label a row."""

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import InputError
from tests.readers.reading import load

RNG = np.random.default_rng(0)


def labelled(labels, **options):
    return load(pd.DataFrame({"x": RNG.random(len(labels)), "kind": labels}), **options)


@pytest.mark.parametrize(
    ("labels", "task", "other"),
    [
        (RNG.poisson(25, 3000), "regression", "classification"),
        (RNG.geometric(0.15, 3000), "regression", "classification"),
        (RNG.normal(size=500).round(1), "regression", "classification"),
        (np.arange(3080) % 77, "classification", "regression"),
        (RNG.integers(0, 150, 6000), "classification", "regression"),
        (RNG.choice(60, 5000, p=RNG.dirichlet([1] * 60)), "classification", "regression"),
        (RNG.binomial(6, 0.5, 500) + 3, "classification", "regression"),
    ],
)
def test_numbers_that_could_go_either_way_say_which_they_went(labels, task, other):
    data = labelled(labels)
    assert (data.task, labelled(labels, task=other).task) == (task, other)
    assert f"--task {other}" in data.remarks[0]
    assert np.array_equal(data.labels, labels)
    assert data.labels.dtype == (float if task == "regression" else np.int64)


def test_a_continuous_target_is_a_regression_and_gaps_are_counted(saved):
    rows = [f"{i % 3};{i},25 €" for i in range(20)]
    data = load(saved("\n".join(["x;kind", *rows, "1;NA"])))
    assert (data.task, data.labels[3], data.unlabelled) == ("regression", 3.25, 1)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (RNG.random(30), {"task": "classification"}, "looks continuous"),
        ([*"ab"] * 9, {"task": "regression"}, "'a' is not a finite number"),
        ([1.5] * 12, {"task": "regression"}, "single value"),
        (["red", "big", "red|big", "big|red", ""] * 6, {}, "multi-label"),
        (["red, big", "big, red"] * 6, {}, "multi-label"),
        (["['a', 'b']", "['c']"] * 6, {}, "multi-label"),
        ([["a"], ["a", "b"]] * 6, {}, "row 2.*multi-label"),
    ],
)
def test_bad_targets(labels, options, message):
    with pytest.raises(InputError, match=message):
        labelled(labels, **options)


def test_what_only_resembles_several_labels_is_kept():
    assert len(set(labelled(["Oslo, Norway", "Bergen, Norway", "Norway"] * 6).labels)) == 3
    assert len(set(labelled(["a", "b", "a|b"] * 6, categorical=["kind"]).labels)) == 3
    data = labelled([["a"], ["b"], []] * 6)
    assert (set(data.labels), data.unlabelled) == ({"a", "b"}, 6)


def test_long_numbers_in_a_text_file_stay_apart(saved):
    data = load(saved("x,kind\n" + f"1,{2**53}\n2,{2**53 + 1}\n" * 6))
    assert set(data.labels.tolist()) == {2**53, 2**53 + 1}


def test_the_rings_of_abalone_are_a_regression(shared_data):
    data = load(shared_data / "abalone.csv", "9")
    plain = pd.read_csv(shared_data / "abalone.csv", header=None)
    assert (data.task, data.labels.tolist()) == ("regression", plain[8].tolist())
