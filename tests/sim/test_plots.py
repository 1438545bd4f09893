"""What figures show. Each is checked by the data that it draws."""

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import First, Paced, Secretary, Swap, UtilityRule
from poolstream.sim import (
    HOUR,
    Feed,
    Oracle,
    Poisson,
    Schedule,
    Staff,
    Table,
    Timestamps,
    World,
    plots,
    simulate,
)
from poolstream.sim.demo import highest, uniform
from poolstream.sim.plots.activities import pieces_of
from poolstream.sim.plots.style import colour
from poolstream.sim.trace.arrival_rates import arrived
from tests.sim.test_traces import new_axes


def key_of(ax):
    return {" ".join(text.get_text().split()) for text in ax.get_legend().get_texts()}


def test_study_plots_show_the_means_in_each_agents_colour():
    rows = [("swap", 1, 0.6, 10), ("swap", 1, 0.8, 30), ("swap", 2, 0.9, 50), ("swap", 2, 0.9, 70)]
    runs = pd.DataFrame(rows, columns=["agent", "cell", "accuracy", "duration"])
    runs["curve"] = [[[5, time, value]] for *_, value, time in rows]
    drawn = [
        (plots.sweep(runs, "cell", ax=new_axes()), [0.7, 0.9]),
        (plots.learning_curves(runs, ax=new_axes()), [0.8]),
        (plots.frontier(runs, ax=new_axes()), [0.9]),
        (plots.distribution(runs, "duration", ax=new_axes()), [1, 0.75, 0.5, 0.25, 0.125]),
    ]
    for ax, heights in drawn:
        assert list(ax.lines[-1].get_ydata()) == pytest.approx(heights)
        assert ax.lines[-1].get_color() == colour("swap")


def test_runs_that_were_cut_short_count_and_are_marked():
    runs = pd.DataFrame(
        {
            "agent": "swap",
            "finished": [True, False, False],
            "kept": [4, 3, 0],
            "duration": [50, 60, 60],
            "gap": [12, 6, 0],
            "gap_all_labels": 0,
            "curve": [[[2, 20, 5], [4, 50, 12]], [[2, 30, 4]], []],
        }
    )
    ax = plots.learning_curves(runs, ax=new_axes())
    assert ax.lines[0].get_ydata().tolist() == [3, 6]
    tail = plots.distribution(runs, "duration", ax=new_axes())
    frontier = plots.frontier(runs, ax=new_axes())
    assert tail.lines[0].get_ydata().tolist() == pytest.approx([1, 2 / 3, 2 / 3, 2 / 3])
    assert (len(frontier.lines), frontier.get_ylabel()) == (1, "mean gap")
    assert all("some runs were cut short" in key_of(each) for each in (ax, tail, frontier))


def test_two_settings_get_panels_and_a_heat_map_and_averaging_is_said():
    grid = [(a, b) for a in (1, 2, 3) for b in (10, 20)]
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(
        {"agent": "swap", "cell": cell, "run": run, "a": a, "b": b, "y": a * b + rng.normal()}
        for cell, (a, b) in enumerate(grid)
        for run in range(40)
    )
    first, second = plots.sweep(runs, "a", "y", new_axes(), by="b").figure.axes
    assert second.lines[0].get_ydata() == pytest.approx([20, 40, 60], abs=0.6)
    ends = np.array([bar.get_segments()[0][:, 1] for bar in first.collections])
    assert ((ends[:, 0] < [10, 20, 30]) & (ends[:, 1] > [10, 20, 30])).all()
    assert "averaged" not in first.get_xlabel()
    assert "averaged over 2 cells" in plots.sweep(runs, "a", "y", new_axes()).get_xlabel()
    (image,) = plots.heat_map(runs, "a", "b", "y", new_axes()).images
    assert np.allclose(image.get_array(), [[10, 20, 30], [20, 40, 60]], atol=0.6)


@pytest.mark.parametrize(
    "arrivals",
    [Poisson(Schedule([(1, 100), (0, 900)])), Timestamps([*range(100), *range(1000, 9000)])],
    ids=["schedule", "timestamps"],
)
def test_arrivals_stand_still_while_the_source_is_shut(arrivals):
    trace = simulate(Swap(highest, 150, 1), uniform, arrivals=arrivals, hold=1e6).trace
    early, late = np.interp([110, 990], *arrived(trace, "source"))
    assert early == pytest.approx(late, abs=1)
    assert 70 < early < 130


def test_the_timeline_shows_the_reference_the_pool_attempts_shifts_and_holds():
    def near(history, reference):
        return lambda xs: -np.abs(xs - reference.mean())

    world = World()
    source = world.source(Feed(uniform, Poisson(1 / 60)), hold=HOUR)
    desk = world.oracle(Oracle(label_time=1, staff=[Staff("early", "06:00-09:00")]))
    world.agent(Swap(UtilityRule(near), 20, 3, reference=10), source, desk)
    world.agent(Secretary(highest, 20, 2), source, desk)
    world.run()
    ax = plots.timeline(world.trace, new_axes())
    shown = {"taking the reference", "filling the pool", "a new attempt", "on duty"}
    assert key_of(ax) >= {*shown, "held until selected", "working for swap"}
    widths = [
        np.ptp(path.vertices[:, 0]) for bars in ax.collections[-2:] for path in bars.get_paths()
    ]
    assert min(widths) > ax.get_xlim()[1] / 600  # A label of one second can still be seen.


def test_a_trace_says_why_each_pick_was_taken_without_the_elements():
    scores = np.array([0.5, 0.9, 0.8, 0.1, 0.3, 0.4, 0.7, 0.2, 0.15, 0.6])
    stream = Table(scores, np.where(scores > 0.65, "big", "small"), in_order=True)
    trace = simulate(Swap(highest, 3, 2, batch=2), stream, scores=True).trace
    picks = [(e.score, e.bar, e.age) for e in trace.of("select")]
    assert (picks, [e.response for e in trace.of("label")]) == (
        [(0.7, 0.5, 0), (0.6, 0.5, 0)],
        ["big", "small"],
    )
    passed, bar, taken = plots.scores(trace, ax=new_axes()).lines[:3]
    assert (list(passed.get_ydata()), bar.get_ydata()[0], taken.get_ydata()[0]) == (
        [0.1, 0.3, 0.4],
        0.5,
        0.7,
    )
    assert not simulate(Swap(highest, 3, 2), stream).trace.of("score")


def test_a_long_wait_leaves_a_bounded_sample_of_scores():
    run = simulate(Swap(highest, 20_000, 1), uniform, scores=True)
    assert run.observed > 25_000
    assert 100 <= len(run.trace.of("score")) <= 201


def test_the_scores_of_a_long_run_thin_out_and_do_not_stop():
    run = simulate(Paced(highest, 500, 5), uniform, period=500, periods=120, scores=True)
    times = np.array([event.time for event in run.trace.of("score")])
    assert len(times) < 12_000
    assert np.histogram(times, bins=10, range=(0, 60_000))[0].min() > 100


def test_no_passing_score_is_drawn_above_a_bar_that_moves():
    trace = simulate(Paced(highest, 100, 8), uniform, horizon=100, scores=True, seed=1).trace
    lines = plots.scores(trace, ax=new_axes()).lines
    moves = []
    for passed, bar in zip(lines[::3], lines[1::3], strict=True):
        heights = bar.get_ydata()[:-1]
        assert not (passed.get_ydata() > heights).any()
        moves.append(np.nanmax(heights) - np.nanmin(heights))
    assert len(moves) > 2
    assert max(moves) > 0


def test_the_actor_graph_stacks_agents_in_their_order_and_not_by_a_hash():
    world = World()
    source = world.source(Feed(uniform))
    desk = world.oracle()
    for name in "abcdefgh":
        world.agent(First(highest, 1, 1), source, desk, name=name)
    world.run()
    texts = plots.actor_graph(world.trace, new_axes()).texts
    heights = {text.get_text(): text.get_position()[1] for text in texts}
    assert sorted("abcdefgh", key=heights.get) == list("abcdefgh")


def test_a_monitors_axis_says_what_it_estimates():
    world = World()
    desk = world.oracle()
    world.agent(First(highest, 5, 5), world.source(Feed(uniform)), desk)
    monitor = world.monitor(lambda x, y: y, on=desk)
    world.run()
    label = plots.monitored(world.trace, ax=new_axes()).get_ylabel()
    assert label.split() == monitor.estimator.estimand.split()
    assert " at 0x" not in repr([world, desk, monitor, Table([1], [1]), Timestamps([1])])


def test_the_actor_graph_shows_stages_in_turn():
    world = World()
    stages = [world.oracle(name=name) for name in ("screen", "clinic")]
    source = world.source(Feed(uniform))
    world.agent(Swap(highest, 5, 2), source, stages)
    world.agent(First(highest, 5, 2), source, stages[1])
    assert world.graph.has_edge("screen", "clinic", "referrals")
    texts = plots.actor_graph(world.trace, new_axes()).texts
    places = {text.get_text(): tuple(text.get_position()) for text in texts}
    assert places["swap"][0] < places["screen"][0] < places["clinic"][0]
    arrows = [text for text in texts if not text.get_text()]
    senders = [tuple(arrow.xyann) for arrow in arrows if tuple(arrow.xy) == places["clinic"]]
    assert sorted(senders) == [places["first"], places["screen"]]


def test_the_timeline_leaves_no_gap_in_unbroken_work_and_no_mark_hides_another_kind():
    oracle = Oracle(label_time=10, decline=0.3)
    ax = plots.timeline(
        simulate(First(highest, 300, 300), uniform, oracle=oracle).trace, new_axes()
    )
    jobs = np.array([path.get_extents().intervalx for path in ax.collections[-1].get_paths()])
    assert len(jobs) > 150
    assert jobs[1:, 0] == pytest.approx(jobs[:-1, 1])
    kept, unanswered = (line.get_ydata()[0] for line in ax.lines)
    assert kept != unanswered


def test_the_wait_for_a_lost_label_is_not_drawn_as_a_queue():
    oracle = Oracle(label_time=10, loss=0.5, expiry=HOUR)
    run = simulate(Swap(highest, 10, 6), uniform, oracle=oracle)
    pieces = pieces_of(run.trace, "swap")
    assert not pieces["queueing"]
    assert max(piece.stop - piece.start for piece in pieces["labelling"]) > HOUR / 2


def test_a_learning_curve_ends_at_the_mean_number_of_picks():
    """Each pick is worth 1, so every point lies on the diagonal."""
    curves = [[[count, count, count] for count in range(1, kept + 1)] for kept in (2, 4)]
    runs = pd.DataFrame({"agent": "pool", "curve": curves, "y": [2, 4], "duration": [2, 4]})
    (line,) = plots.learning_curves(runs, "y", ax=new_axes()).lines
    assert list(line.get_xdata()) == list(line.get_ydata()) == [1, 2, 2.5, 3]


@pytest.mark.parametrize(("kind", "has_bar"), [(Swap, False), (Secretary, True)])
def test_scores_show_a_bar_only_where_passing_elements_had_one(kind, has_bar):
    trace = simulate(kind(highest, 20, 6), uniform, scores=True).trace
    assert ("the bar" in key_of(plots.scores(trace, ax=new_axes()))) == has_bar


def test_the_boxes_of_many_agents_do_not_cover_each_other():
    world = World()
    actors = world.source(Feed(uniform)), world.oracle()
    for number in range(12):
        world.agent(First(highest, 1, 1), *actors, name=f"regional screening team {number}")
    world.run()
    ax = plots.actor_graph(world.trace)
    ax.figure.draw_without_rendering()
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts if text.get_text()]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 14
