"""Saving, analysing and drawing traces."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from poolstream.agents import First, InputError, Lookahead, Secretary, Wait
from poolstream.sim import (
    Event,
    Feed,
    Oracle,
    Process,
    Staff,
    Trace,
    World,
    analyse,
    plots,
    queue_length,
    save_chrome_trace,
    simulate,
)
from poolstream.sim.demo import highest, uniform
from poolstream.sim.estimate import Betting


@pytest.fixture
def trace():
    world = World(allow_leak=True)
    source, oracle = world.source(Feed(uniform)), world.oracle(Oracle(2, 5.0, 0.5, 0.25))
    world.agent(Secretary(highest, 20, 6), source, oracle)
    world.agent(Lookahead(highest, 20, 6), source, oracle, name="$\\cost$ _seer")
    world.monitor(lambda x, y: y, on=oracle)
    world.run()
    return world.trace


def new_axes():
    return Figure().add_subplot()


def test_a_run_worked_out_by_hand():
    """Selections at 1, 2 and 3; one annotator answers at 11, 21 and 31."""
    trace = simulate(First(highest, 3, 3), uniform, oracle=Oracle(1, 10.0, price=2)).trace
    found = analyse(trace)
    assert found.rounds == [(1, 1, 0, 1, 0), (2, 1, 0, 1, 0), (3, 1, 27, 1, 0)]
    assert (found.watching, found.queueing, found.labelling, found.money) == (3, 18, 10, 6)
    assert (found.annotator_use, found.learned_at) == (30 / 31, [11, 21, 31])
    assert [column.tolist() for column in queue_length(trace)] == [
        [1, 2, 3, 11, 21],
        [0, 1, 2, 1, 0],
    ]


def test_discarded_selections_are_counted_in_their_round(trace):
    found = analyse(trace, "secretary")
    assert [r.selected - r.discarded for r in found.rounds] == [1] * 6
    assert found.discarded > 0
    with pytest.raises(InputError, match="name one of the trace's agents"):
        analyse(trace)


def test_a_saved_trace_loads_equal_and_pandas_reads_it(trace, tmp_path):
    trace.save(path := tmp_path / "run.jsonl")
    assert Trace.load(path).events == trace.events
    frame = pd.read_json(path, lines=True)
    watched = frame.query("kind == 'watch' and actor == 'secretary'")["count"].sum()
    assert watched == analyse(trace, "secretary").observed
    assert len(trace.to_frame()) == len(frame) - 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "", "not a poolstream trace"),
        (lambda text: text.replace('"version": 3', '"version": 9'), "format 9"),
        (lambda text: text[: len(text) // 2], "holds .* of its"),
        (lambda text: text.replace('"time": 0.0', '"time": "noon"', 1), "line 2"),
    ],
)
def test_a_spoiled_trace_is_refused(trace, tmp_path, spoil, message):
    trace.save(path := tmp_path / "run.jsonl")
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=message):
        Trace.load(path)


def test_a_trace_of_format_1_opens_and_plots():
    old = Trace.load(Path(__file__).parents[1] / "stored" / "trace-1.jsonl")
    found = analyse(old)
    assert (found.observed, found.missed, found.duration) == (3, 27, 31)
    assert [visit.wait for visit in found.visits] == [0, 9, 18]
    assert len(plots.timeline(old, new_axes()).get_yticklabels()) == 4


def test_an_endless_interval_is_saved_as_strict_json(tmp_path):
    trace = Trace([Event(0.0, 0.0, "m", "estimate", value=2.0, lower=1.0, upper=np.inf)])
    trace.save(path := tmp_path / "run.jsonl")
    assert "Infinity" not in path.read_text()
    assert Trace.load(path) == trace


def chrome_events(trace, path):
    """Them and their tracks' names. No two spans on one track may overlap."""
    save_chrome_trace(trace, path)
    events = pd.DataFrame(json.loads(path.read_text())["traceEvents"])
    for _, spans in events.query("ph == 'X'").sort_values("ts").groupby("tid"):
        assert ((spans["ts"] + spans["dur"]).to_numpy()[:-1] <= spans["ts"].to_numpy()[1:]).all()
    return events, sorted(args["name"] for args in events.query("ph == 'M'")["args"])


def test_chrome_events_name_their_tracks_and_never_overlap(trace, tmp_path):
    events, names = chrome_events(trace, tmp_path / "run.json")
    assert names == sorted([*trace.agents, "annotator 1", "annotator 2"])
    assert set(events.query("ph == 'C'")["name"]) == {"oracle queue", "monitor"}


def test_an_agent_that_thinks_while_a_wait_is_open_gets_a_second_chrome_track(tmp_path):
    def impatient(env, port):
        yield port.observe()
        yield port.wait([port.select()]) | env.timeout(5)
        yield port.think(8)

    oracle = Oracle(staff=[Staff("senior", label_time=10)])
    run = simulate(Process(highest, 1, 1, impatient), uniform, oracle=oracle)
    _, names = chrome_events(run.trace, tmp_path / "run.json")
    assert names == ["impatient", "impatient", "senior"]


def test_the_timeline_has_a_lane_for_each_actor_and_keeps_names_as_text(trace):
    ax = new_axes()
    assert plots.timeline(trace, ax) is ax
    ax.figure.draw_without_rendering()  # As mathematics, the name would raise here.
    assert len(ax.get_yticklabels()) == 5
    key = {text.get_text() for text in ax.get_legend().get_texts()}
    assert {"selection kept", "selection discarded", "lookahead window"} <= key
    assert ax.get_xlabel() == "time (minutes)"
    colours = [to_hex(patch.get_facecolor()) for patch in ax.get_legend().get_patches()]
    assert len(set(colours)) == len(colours)
    assert len(key) <= 9


def test_ten_million_elements_make_a_handful_of_shapes():
    ax = plots.timeline(
        simulate(Wait(highest, 5, 1), uniform, max_elements=10**7).trace, new_axes()
    )
    assert sum(len(collection.get_paths()) for collection in ax.collections) == 2


def test_the_actor_graph_and_the_intervals_draw(trace):
    ax = plots.actor_graph(trace, new_axes())
    ax.figure.draw_without_rendering()
    assert {"source", "oracle", "secretary", "monitor"} <= {text.get_text() for text in ax.texts}
    (line,) = plots.monitored(trace, ax=new_axes()).lines
    assert len(line.get_xdata()) == len(trace.of("estimate"))
    (line,) = plots.narrowing([0.2, 0.4] * 50, Betting(), new_axes()).lines
    assert (line.get_xdata()[-1], line.get_ydata()[-1]) == (100, pytest.approx(0.3))


@pytest.mark.parametrize(
    "reader",
    [analyse, queue_length, plots.timeline, plots.scores, plots.actor_graph, plots.page],
)
def test_a_run_in_the_place_of_its_trace_is_told_so(reader):
    with pytest.raises(InputError, match=r"run\.trace, not a Run"):
        reader(simulate(First(highest, 5, 2), uniform))
