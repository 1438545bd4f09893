"""Groups, columns that give labels away, and what a study says of its table."""

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import InputError
from poolstream.agents.errors import PoolstreamError
from poolstream.scenarios import Study
from poolstream.scenarios.builtin.labelling.holdout import Holdout
from poolstream.scenarios.builtin.labelling.rows import TableRows
from tests.readers.reading import load

JOB = {"target": "kind", "agents": "first", "pool_size": 10, "budget": 4, "jobs": 1}


def patients(count=60, name="patient_id"):
    """Five like rows for each, and a label that nothing predicts."""
    rng = np.random.default_rng(0)
    measured = rng.normal(size=(count, 6)).repeat(5, axis=0)
    frame = pd.DataFrame(measured + rng.normal(0, 0.05, measured.shape), columns=[*"abcdef"])
    frame[name] = np.repeat([f"P{i}" for i in range(count)], 5)
    frame["kind"] = rng.permutation(["ill", "well"] * (count // 2)).repeat(5)
    return frame.sample(frac=1, random_state=0, ignore_index=True)


def cell_of(frame, **settings):
    return Study(data=frame, **JOB | settings).cells[0]


def accuracy(frame, **settings):
    sizes = {"model": "tree", "pool_size": 150, "budget": 150}
    return Study(data=frame, **JOB | sizes | settings).run(runs=4)["accuracy"].mean()


def test_a_repeating_id_is_a_group_so_noise_scores_near_chance():
    assert 0.35 < accuracy(patients()) < 0.65
    assert accuracy(patients(), group="") > 0.75


def test_any_column_can_be_the_group_and_is_then_no_feature():
    frame = patients(name="person")
    facts = cell_of(frame, group="Person").scenario.facts
    assert (facts["features"], list(facts["left_out"])) == ([*"abcdef"], ["person"])
    assert 0.35 < accuracy(frame, group="person") < 0.65
    with pytest.raises(InputError, match="no column 'persn'; did you mean 'person'"):
        cell_of(frame, group="persn")


@pytest.mark.parametrize("in_time", [False, True])
@pytest.mark.parametrize("has_rare", [False, True])
def test_no_group_and_no_copy_is_on_both_sides(has_rare, in_time):
    frame = patients()
    frame.iloc[:40, :6] = frame.iloc[40:80, :6].to_numpy()  # Copies, in other groups.
    known = frame[-3:].assign(a=9.5)
    rows = TableRows(load(frame), load(pd.concat([known] * 4).assign(kind=[*"ab"] * 6)), None)
    rare = np.arange(300) % 25 == 0 if has_rare else None
    holdout = Holdout(300, 1 / 3, rows.items, rare, in_time=in_time, groups=rows.groups)
    judged = set()
    for seed in range(60):
        held, streamed = holdout.split(np.random.default_rng(seed))
        for column in ("patient_id", "b"):
            assert set(frame[column][held]).isdisjoint(frame[column][streamed])
        assert rare is None or (rare[held].any() and rare[streamed].any())
        assert not in_time or np.abs(held[:, None] - streamed).min() > 2
        judged.update(frame["patient_id"][held])
    assert judged == set(frame["patient_id"]) - set(known["patient_id"])


@pytest.mark.parametrize(
    ("ids", "options", "is_group"),
    [
        (np.arange(300) % 12, {}, True),
        (np.arange(300) % 12, {"features": ["x"]}, True),
        (np.arange(300) % 12, {"ignore": ["site_id"]}, True),
        (np.arange(300) % 12, {"categorical": ["site_id"]}, False),
        (np.arange(300) % 6, {}, False),
        (np.arange(300) % 290, {}, False),
        (np.arange(300) // 20, {}, False),  # It is the id of the class.
    ],
)
def test_which_ids_are_groups(ids, options, is_group):
    frame = pd.DataFrame({"x": np.sin(range(300)), "site_id": ids, "kind": np.arange(300) // 20})
    assert (TableRows(load(frame, **options), None, None).groups is not None) == is_group


@pytest.mark.parametrize("name", ["customer", "Patient No", "顧客ID", "顧客番号"])
def test_other_usual_names_of_people_are_groups(name):
    frame = patients(name=name)
    assert TableRows(load(frame, target=frame.columns[-1]), None, None).groups.column == name


def test_a_number_that_may_mark_gaps_is_named(cli):
    frame = pd.DataFrame({"pay": [-999, 470.5, 480, 455] * 10, "x": np.sin(range(40))})
    frame.assign(y=["a", "b", "b", "a", "b"] * 8).to_csv("t.csv", index=False)
    line = "compare t.csv --target y --agents first -m 10 -q 4 --runs 1 --jobs 1"
    assert "-999 repeats in pay" in " ".join(cli(line).stdout.split())
    assert "repeats in" not in cli(f"{line} --missing -999").stdout


def test_one_group_cannot_be_split():
    with pytest.raises(PoolstreamError, match="'ward' has too few groups"):
        Study(data=patients().assign(ward="east"), group="ward", **JOB).run(runs=1)


def noise(kinds):
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=len(kinds)), "desk": rng.choice([*"abc"], len(kinds))}
    return pd.DataFrame(columns).assign(kind=kinds)


@pytest.mark.parametrize(
    ("kinds", "column", "share"),
    [
        ([1] * 6 + [0] * 54, [1] * 18 + [0] * 42, 0.7),
        (["bad"] * 30 + ["fair", "good"] * 15, ["late", "rude", "lost"] * 10 + [None] * 30, 0.5),
        (
            ["bad"] * 30 + ["fair", "good"] * 15,
            [f"it came {i} days late" for i in range(30)] + [None] * 30,
            0.5,
        ),
    ],
    ids=["an earlier screening", "a reason", "a note"],
)
def test_a_column_that_settles_many_labels_is_flagged(kinds, column, share):
    cell = cell_of(noise(kinds).assign(later=column))
    assert cell.scenario.facts["settled_shares"] == {"later": share}
    assert any(f"many rows: 'later' ({share:.0%})" in line for line in cell.about)


def test_values_that_miss_a_rare_class_by_chance_are_not_flagged():
    frame = noise([1] * 3 + [0] * 97).assign(even=[1] * 50 + [0] * 50)
    assert cell_of(frame).scenario.facts["give_the_label_away"] == []


def test_rows_that_only_share_measurements_are_not_called_repeated():
    distance = np.tile(np.arange(11, 31) / 10, 3)
    columns = {"distance": distance, "fare": 2.5 * distance + 0.03, "total": 2.5 * distance + 3.33}
    frame = pd.DataFrame(columns).assign(zone=np.repeat([*"abc"], 20), kind=[*"xy"] * 30)
    cell = cell_of(frame)
    assert cell.scenario.facts["repeated_rows"] == 0
    assert not any("repeated" in line for line in cell.about)


def test_a_class_that_cannot_be_judged_is_named():
    frame = noise([*"abc"] * 13 + ["rare"])
    with pytest.raises(PoolstreamError, match="'rare' is too rare"):
        Study(data=frame, outcome="roc_auc_ovr", **JOB).run(runs=6)


def test_a_table_is_replayed_in_time_order():
    frame = noise([*"ab"] * 30).assign(time=pd.date_range("2024-03-01", periods=60, freq="h"))

    def runs(table, **settings):
        found = Study(data=table, replay=True, **JOB | settings).run(runs=2)
        return found[["accuracy", "duration"]].to_numpy().tolist()

    shuffled = frame.sample(frac=1, random_state=0)
    assert runs(frame[::-1]) == runs(shuffled, time_column="time") == runs(frame)
    with pytest.raises(InputError, match=r"earlier than the row before.*--time-column"):
        runs(shuffled)
