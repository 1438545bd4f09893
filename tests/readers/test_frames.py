"""A data frame of any library works as one of pandas does."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

from poolstream.agents import First, InputError, Live
from poolstream.agents.rules import Learner, Standardise, Uncertainty
from poolstream.scenarios import Study
from poolstream.sim import Table
from tests.readers.reading import load

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "size": RNG.normal(size=60).round(3) + [0, 2] * 30,
        "count": pd.array([1, 2, None] * 20, "Int64"),
        "area": pd.Categorical(RNG.choice(["north", "south"], 60)),
        "note": [f"the soup was cold n{i}" for i in range(60)],
        "vector": RNG.normal(size=(60, 2)).tolist(),
        "seen": pd.date_range("2024-03-10", periods=60, freq="7h"),
        "kind": ["ham", "spam"] * 30,
    }
)
PLAIN = FRAME[["size", "area", "note"]]
RECORDS = PLAIN.to_dict("records")

pytestmark = pytest.mark.parametrize("convert", [pl.from_pandas, pa.table], ids=["polars", "arrow"])


def test_a_frame_is_read_as_that_of_pandas(convert):
    theirs = convert(FRAME)
    ours = load(FRAME)
    for data in (theirs, (convert(FRAME.drop(columns="kind")), theirs["kind"])):
        read = load(data)
        assert read.values.equals(ours.values)
        assert np.array_equal(read.vectors["vector"], ours.vectors["vector"])
        assert (read.schema, read.labels.tolist()) == (ours.schema, ours.labels.tolist())


def test_a_study_gives_the_same_runs(convert):
    def accuracies(data):
        study = Study(data=data, target="kind", agents="first", pool_size=10, budget=6)
        return study.run(runs=2, jobs=1)["accuracy"].tolist()

    assert accuracies(convert(FRAME)) == accuracies(FRAME)


def test_a_live_run_and_a_table_take_its_rows_as_records(convert):
    live = Live(First(Uncertainty(Learner(LogisticRegression(), Standardise())), 5, 3))
    live.offer_many(convert(PLAIN))
    assert next(live.new_picks()).x == RECORDS[0]
    drawn = Table(convert(PLAIN), convert(FRAME[["kind"]])).rows(slice(None))
    assert (drawn.values.tolist(), drawn.ys.tolist()) == (RECORDS, FRAME["kind"].tolist())


def test_a_model_predicts_for_it(convert):
    learner = Learner(LogisticRegression(), Standardise())
    fitted = learner.fit(list(zip(RECORDS, FRAME["kind"], strict=True)), 0)
    assert np.array_equal(fitted.probabilities(convert(PLAIN)), fitted.probabilities(PLAIN))
    with pytest.raises(InputError, match="lacks 'size'"):
        fitted.predict(convert(PLAIN.rename(columns={"size": "width"})))
    numbers = FRAME[["size"]]
    fitted = learner.fit(list(zip(numbers.to_numpy(), FRAME["kind"], strict=True)), 0)
    assert np.array_equal(fitted.predict(convert(numbers)), fitted.predict(numbers))
