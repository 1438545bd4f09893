"""Figures of a sweep show a setting on the agents that take it."""

import numpy as np
import pandas as pd
import pytest

from poolstream.scenarios import Study
from poolstream.sim import plots
from poolstream.sim.plots.style import colour
from tests.conftest import ROOT
from tests.sim.test_traces import new_axes


def swept(values, others):
    """Only lookahead takes the setting. `others` is what swap's rows have for it."""
    rows = []
    for cell, value in enumerate(values):
        for run in range(3):
            shared = {"cell": cell, "run": run}
            rows.append(shared | {"agent": "lookahead", "reach": value, "y": 5 + cell + run})
            rows.append(shared | {"agent": "swap", "reach": others, "y": run})
    return pd.DataFrame(rows)


@pytest.mark.parametrize("others", [None, 1])
@pytest.mark.parametrize(("values", "ticks"), [([0, 9], ["0", "9"]), ([0, None], ["0", "none"])])
def test_an_agent_that_lacks_the_setting_is_a_level_line(values, ticks, others):
    ax = plots.sweep(swept(values, others), "reach", "y", new_axes())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ticks
    assert "averaged" not in ax.get_xlabel()
    assert [list(line.get_ydata()) for line in ax.lines] == [[6, 7], [1, 1]]


def line_styles(ax):
    """The agents whose lines are dashed, and those whose lines are not."""
    names = {colour(agent): agent for agent in ("paced", "rolling", "first")}
    dashed = {names[line.get_color()] for line in ax.lines if line.get_linestyle() == "--"}
    return dashed, {names[line.get_color()] for line in ax.lines} - dashed


def test_an_agent_that_only_some_variants_have_does_not_thereby_take_the_setting():
    variants = {"both": {"agents": "paced,rolling"}, "alone": {"agents": "rolling"}}
    study = Study("offers", horizon=50, budget=4, variants=variants, sweep={"reach": [2, 20]})
    results = study.results(runs=3, jobs=1)
    in_report = results.figures()["sweep-reach-value"].axes[0]
    from_frame = plots.sweep(results.frame(), "reach", ax=new_axes())
    assert line_styles(in_report) == line_styles(from_frame) == ({"paced"}, {"rolling"})


def test_a_studys_frame_shows_an_agent_that_a_setting_of_the_world_leaves_alone_as_level():
    sweep = {"forecast_error": [0, 1]}
    runs = Study("offers", agents="rolling,paced", sweep=sweep).run(runs=3, jobs=1)
    ax = plots.sweep(runs, "forecast_error", ax=new_axes())
    assert line_styles(ax) == ({"paced"}, {"rolling"})


def test_a_panel_in_which_no_agent_takes_the_setting_has_the_same_ticks():
    runs = swept([0, 9], others=None).assign(team=lambda runs: runs["agent"])
    ax = plots.sweep(runs, "reach", "y", new_axes(), by="team")
    for panel in ax.figure.axes:
        assert [tick.get_text() for tick in panel.get_xticklabels()] == ["0", "9"]


def test_an_agent_that_the_variants_do_not_change_is_a_level_line():
    variants = {"near": {"reach": 2}, "far": {"reach": 20}}
    study = Study("offers", horizon=50, budget=4, agents="rolling,first", variants=variants)
    (ax,) = study.results(runs=3, jobs=1).figures()["sweep-variant-value"].axes
    assert line_styles(ax) == ({"first"}, {"rolling"})


def test_a_heat_map_does_not_spread_its_colours_over_cells_that_read_the_same():
    def spread(step):
        grid = [(a, b) for a in (1, 2) for b in (1, 2)]
        rows = [{"agent": "swap", "a": a, "b": b, "y": 12.3 + step * a * b} for a, b in grid]
        (image,) = plots.heat_map(pd.DataFrame(rows), "a", "b", "y", new_axes()).images
        return np.ptp(image.norm(image.get_array()))

    assert spread(0.001) < 0.02
    assert spread(1) == pytest.approx(1)


def test_the_manual_shows_the_script_that_draws_its_figure():
    script = (ROOT / "docs" / "foresight.py").read_text("utf-8")
    assert script in (ROOT / "docs" / "foresight.md").read_text("utf-8")


def test_numbers_stand_in_rising_order_whatever_the_order_of_the_sweep():
    runs = swept([9, 0, 3], others=None)
    ax = plots.sweep(runs, "reach", "y", new_axes())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["0", "3", "9"]
    assert list(ax.lines[0].get_ydata()) == [7, 8, 6]
    rows = [{"agent": "swap", "a": a, "b": b, "y": 10 * a + b} for a in (2, 1) for b in (4, 3)]
    (image,) = plots.heat_map(pd.DataFrame(rows), "a", "b", "y", new_axes()).images
    assert image.get_array().tolist() == [[13, 23], [14, 24]]


@pytest.mark.parametrize(
    ("values", "places"), [([0, 10, 25, 100], [0, 0.3, 0.75, 3]), ([1, 10, 1000], [0, 1, 2])]
)
def test_numbers_stand_to_scale_unless_that_would_crowd_them(values, places):
    ax = plots.sweep(swept(values, others=None), "reach", "y", new_axes())
    assert list(ax.get_xticks()) == list(ax.lines[0].get_xdata()) == pytest.approx(places)


@pytest.mark.parametrize(
    ("values", "line"),
    [([0, 5, 10], "-"), (["0", "1h", "2h"], "-"), (["5", "1h"], "None"), (["1 a", "1 b"], "None")],
)
def test_lines_join_only_the_values_of_one_scale(values, line):
    ax = plots.sweep(swept(values, None), "reach", "y", new_axes())
    assert ax.lines[0].get_linestyle() == line


def test_long_names_are_slanted_in_narrow_panels():
    runs = swept(["1 day", "2 day", "1 day + 1 night"], None)
    runs = pd.concat(runs.assign(hold=hold) for hold in range(4))
    for by, is_slanted in [(None, False), ("hold", True)]:
        ax = plots.sweep(runs, "reach", "y", new_axes(), by=by)
        assert bool(ax.get_xticklabels()[0].get_rotation()) == is_slanted


def test_figures_of_one_cell_show_foresight_at_its_best_reach():
    study = Study("offers", agents="paced,rolling", sweep={"reach": [0, 50]})
    figures = study.results(runs=20, jobs=1).figures()
    assert figures["outcomes"].get_suptitle().endswith("reach=50")
    assert figures["sweep-reach-value"].axes[0].get_xlabel() == "reach (offers)"


def test_a_mean_that_rests_on_runs_that_were_cut_short_is_marked():
    runs = swept([0, 9], others=1).query("agent == 'lookahead'")
    runs = runs.assign(finished=(runs["reach"] == 0) | (runs["run"] > 0))
    ax = plots.sweep(runs, "reach", "y", new_axes())
    (hollow,) = (line for line in ax.lines if line.get_markerfacecolor() == "white")
    assert list(hollow.get_ydata()) == [7]
    assert "cut short" in ax.get_legend().get_texts()[-1].get_text()

    ax = plots.heat_map(runs, "reach", "run", "y", new_axes())
    assert [text.get_text() for text in ax.texts] == ["5", "6*", "6", "7", "7", "8"]
