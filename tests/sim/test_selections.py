"""The record of each selection."""

import math
from pathlib import Path

import numpy as np
import pytest

from poolstream.agents import First, InputError, Secretary, Swap, UtilityRule
from poolstream.sim import (
    Feed,
    Oracle,
    Poisson,
    Staff,
    Table,
    Trace,
    World,
    plots,
    queue_length,
    simulate,
)
from poolstream.sim.demo import highest, uniform

STORED = Path(__file__).parents[1] / "stored"


def test_an_infinite_score_is_read_from_its_events_detail(tmp_path):
    trace = simulate(First(highest, 3, 3), uniform).trace
    texts = {1: "inf", 2: "-inf"}
    for place, event in enumerate(trace):
        if event.kind == "select":
            trace.events[place] = event._replace(detail=texts.get(event.ticket))
    trace.save(tmp_path / "run.jsonl")
    scores = Trace.load(tmp_path / "run.jsonl").selections()["score"]
    np.testing.assert_array_equal(scores, [math.inf, -math.inf, math.nan])


@pytest.mark.parametrize("score", [math.inf, -math.inf])
def test_an_infinite_score_is_not_missing(score):
    rule = UtilityRule(lambda history: lambda xs: np.full(len(xs), score))
    trace = simulate(Swap(rule, 3, 2), uniform, scores=True).trace
    assert trace.selections()["score"].tolist() == [score, score]
    assert plots.page(trace).html


def test_records_worked_out_by_hand():
    """Selections at 1, 2 and 3; one annotator would answer at 11, 21 and 31."""
    oracle = Oracle(label_time=10.0, price=2, staff=[Staff("Ada")])
    found = simulate(First(highest, 3, 3), uniform, oracle=oracle, deadline=15).trace.selections()
    assert found[["ticket", "position", "arrived", "selected", "price"]].values.tolist() == [
        [1, 0, 1, 1, 2],
        [2, 1, 2, 2, 2],
        [3, 2, 3, 3, 2],
    ]
    np.testing.assert_equal(found["started"].tolist(), [1, 11, math.nan])
    np.testing.assert_equal(found["answered"].tolist(), [11, math.nan, math.nan])
    assert found["staff"].fillna("").tolist() == ["Ada", "Ada", ""]
    assert found["fate"].tolist() == ["answered", "open", "open"]


def test_a_held_element_arrives_before_it_is_selected():
    stream = Table([0.2, 0.9, 0.5], ["a", "b", "c"], in_order=True)
    (row,) = simulate(Swap(highest, 3, 1), stream, hold=10).trace.selections().itertuples()
    assert (row.arrived, row.selected, row.score, row.bar, row.response) == (2, 3, 0.9, 0.5, "b")


def test_records_agree_with_the_runs_of_two_agents_through_two_oracles():
    world = World(seed=3)
    source = world.source(Feed(uniform, Poisson(1)), hold=20)
    screen = world.oracle(Oracle(label_time=1, price=1, decline=0.2), name="screen")
    clinic = world.oracle(Oracle(label_time=15, spread=1, price=7, max_wait=20), name="clinic")
    world.agent(Swap(highest, 30, 15, batch=5), source, [screen, clinic])
    world.agent(Secretary(highest, 20, 6), source, [screen, clinic])
    runs = world.run()
    found = world.trace.selections()
    assert {"answered", "declined", "left the queue"} <= set(found["fate"])
    assert not found["kept"].all()
    for name, own in found.groupby("agent"):
        run = runs[name]
        answered = own.query("fate == 'answered'")
        assert (len(own), own["price"].sum()) == (run.selected, run.money)
        assert sorted(answered.query("kept")["score"]) == sorted(x for x, _ in run.output)
        assert len(answered) == len(run.bought)
        assert set(answered["oracle"]) == {"clinic"}
        failed = own.query("fate not in ('answered', 'open')")
        assert dict(zip(failed["ticket"], failed["fate"], strict=True)) == run.fates


def test_work_in_a_world_that_is_still_running_is_not_answered():
    world = World()
    desk = world.oracle(Oracle(label_time=10))
    world.agent(First(highest, 3, 3), world.source(Feed(uniform)), desk)
    world.env.run(until=15)
    assert world.trace.selections()["fate"].tolist() == ["answered", "open", "open"]


def test_a_run_with_no_selection_has_the_columns_and_no_row():
    found = simulate(Swap(highest, 50, 1), uniform, deadline=5).trace.selections()
    assert found.empty
    assert {"item", "feed", "answered"} <= set(found)


@pytest.mark.parametrize("path", ["trace-1.jsonl", "ca87eb6/trace.jsonl"])
def test_older_traces_have_records_without_items(path):
    trace = Trace.load(STORED / path)
    found = trace.selections()
    assert len(found) == len(trace.of("select")) > 0
    assert found["item"].isna().all()


def test_the_queue_of_an_oracle_with_a_name_is_found():
    world = World()
    desk = world.oracle(Oracle(label_time=10), name="clinic")
    world.agent(First(highest, 3, 3), world.source(Feed(uniform)), desk)
    world.run()
    assert queue_length(world.trace)[1].tolist() == [0, 1, 2, 1, 0]
    with pytest.raises(InputError, match=r"one of \['clinic'\]"):
        queue_length(world.trace, "clinc")


@pytest.mark.parametrize(("deadline", "fate"), [(50, "open"), (200, "expired")])
def test_a_lost_response_is_never_shown_as_answered(deadline, fate):
    oracle = Oracle(label_time=10, loss=1, expiry=100)
    run = simulate(First(highest, 5, 1), uniform, oracle=oracle, deadline=deadline)
    (row,) = run.trace.selections().itertuples()
    assert (row.fate, row.response) == (fate, None)
    assert math.isnan(row.answered)


def test_large_ids_stay_whole_beside_a_feed_that_has_none():
    ids = [2**60 + 1, 2**60 + 3]
    world = World()
    source = world.source(Feed(uniform), Feed(Table([0.1, 0.2], [0, 1], names=ids)))
    world.agent(First(highest, 30, 30), source, world.oracle())
    world.run()
    assert set(world.trace.selections()["item"]) == {None, *ids}
