"""Nothing leaks into the held-out rows."""

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import InputError
from poolstream.scenarios import Study
from poolstream.scenarios.builtin.labelling.holdout import Holdout
from poolstream.scenarios.builtin.labelling.rows import TableRows
from tests.problems import is_near
from tests.readers.reading import load

RNG = np.random.default_rng(0)
JOB = {"target": "y", "model": "tree", "agents": "first", "jobs": 1}


def holdout(frame, *, in_time=False):
    labelled = frame.astype(float).assign(kind=np.arange(len(frame)) % 2)
    rows = TableRows(load(labelled, features=list(map(str, frame))), None, None)
    return Holdout(len(frame), 1 / 3, rows.items, None, in_time=in_time)


@pytest.mark.parametrize("replay", [False, True])
@pytest.mark.parametrize("kind", ["continuous", "text"])
@pytest.mark.slow
def test_repeated_rows_with_random_labels_score_a_half(kind, replay):
    rng = np.random.default_rng(1)
    xs = rng.random(300) if kind == "continuous" else [f"a note about item{i}" for i in range(300)]
    once = pd.DataFrame({"x": xs, "y": rng.choice(["u", "v"], 300)})
    frame = pd.concat([once, once]).sample(frac=1, random_state=0)
    settings = JOB | {"features": "x", "budget": 150, "replay": replay}
    (cell,) = Study(data=frame, **settings).results(runs=8).cells
    assert 0.4 < cell.agents["first"].values("accuracy").mean() < 0.6  # A leak gives 0.75.
    assert cell.record.data["repeated_rows"] == 300
    assert any("300 repeated rows" in line for line in cell.record.about)


def test_every_repeated_row_is_as_likely_to_be_held_out_as_any_other():
    frame = pd.DataFrame({"x": np.repeat(np.arange(200) + 0.5, np.arange(200) % 2 * 3 + 1)})
    splits = [holdout(frame).split(np.random.default_rng(seed)) for seed in range(200)]
    assert all(set(frame["x"][held]).isdisjoint(frame["x"][rest]) for held, rest in splits)
    assert is_near([frame["x"][held].nunique() / len(held) for held, _ in splits], 200 / 500)


def test_a_coarse_tables_repeats_are_real_and_stay():
    frame = pd.DataFrame({"age": RNG.integers(18, 90, 900), "level": RNG.choice([0, 0.5, 1], 900)})
    held, streamed = holdout(frame).split(RNG)
    assert (len(holdout(frame).originals), len(held), len(streamed)) == (900, 300, 600)


def test_one_very_common_value_is_real_and_falls_on_both_sides():
    frame = pd.DataFrame({"x": np.r_[np.zeros(100), RNG.random(200)]})
    assert "100 other rows" in holdout(frame).remarks[0]
    shares = [np.mean(frame["x"][holdout(frame).split(RNG).held] == 0) for _ in range(20)]
    assert 0.2 < min(shares) < max(shares) < 0.5


def test_one_text_stays_on_one_side_though_the_columns_beside_it_differ():
    once = pd.DataFrame({"x": [f"a note about item{i}" for i in range(300)]})
    once["y"] = np.random.default_rng(1).choice(["u", "v"], 300)
    frame = pd.concat([once.assign(desk="north"), once.assign(desk="south")])
    runs = Study(data=frame, **JOB | {"budget": 300, "model": "logistic"}).run(runs=6)
    assert 0.4 < runs["accuracy"].mean() < 0.6


def test_each_side_gets_its_share_of_a_rare_class():
    rare = np.arange(300) < 6
    for seed in range(20):
        split = Holdout(300, 1 / 3, None, rare, in_time=False).split(np.random.default_rng(seed))
        assert (rare[split.held].sum(), len(split.held)) == (2, 100)


def test_a_table_that_is_all_copies_of_what_is_streamed_is_refused():
    frame = pd.DataFrame({"x": np.tile(np.arange(12) + 0.5, 30)})
    with pytest.raises(InputError, match="repeat so much"):
        holdout(frame, in_time=True).split(RNG)


def test_a_replay_holds_out_stretches_with_a_gap_on_each_side():
    table, judged = holdout(pd.DataFrame({"x": RNG.random(1200)}), in_time=True), np.zeros(1200)
    for seed in range(300):
        held, streamed = table.split(np.random.default_rng(seed))
        assert (len(held), len(streamed)) == (320, 800)
        assert np.abs(held[:, None] - streamed).min() > 10
        judged[held] += 1
    assert judged.min() > 40


def test_labels_that_only_follow_time_cannot_be_learned_from_a_replay():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        {"x": np.arange(2400) + 0.5, "y": np.repeat(rng.integers(2, size=240), 10)}
    )
    settings = JOB | {"pool_size": 1500, "budget": 1500, "replay": True}
    assert 0.4 < Study(data=frame, **settings).run(runs=4)["accuracy"].mean() < 0.6


def test_held_out_stretches_take_no_time():
    frame = pd.DataFrame({"x": RNG.random(300), "y": np.arange(300) % 2})
    frame["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(300), "min")
    runs = Study(data=frame, **JOB | {"budget": 100, "replay": True}).run(runs=3)
    assert set(runs["duration"] / 60) <= {99, 100}


def test_many_coarse_columns_together_tell_items_apart():
    once = pd.DataFrame(RNG.integers(9, size=(100, 20)))
    assert len(holdout(pd.concat([once] * 4, ignore_index=True)).originals) == 100
