"""The figures of a study or a trace, for the report and for `poolstream plot`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from poolstream.scenarios.scenario import Scenario
from poolstream.scenarios.studies.claims import best_cell
from poolstream.scenarios.studies.random_baseline import random_curve
from poolstream.scenarios.studies.results import CellResults, Results
from poolstream.sim import Run, Trace, plots
from poolstream.sim.estimate import Betting
from poolstream.sim.plots.labels import label_axis
from poolstream.sim.plots.style import colour, plain
from poolstream.sim.trace.analysis import people_of

_MOST_PANELS = 8


class Picture(NamedTuple):
    name: str
    title: str
    draw: Callable[..., object]
    height: float = 4.0
    caption: str = ""

    def figure(self) -> Figure:
        figure = Figure((9, self.height), dpi=110, layout="constrained")
        self.draw(ax=figure.add_subplot())
        figure.suptitle(plain(self.title), x=0.01, ha="left", fontsize=11, fontweight="bold")
        return figure


def of_trace(trace: Trace, title: str = "One run") -> Iterator[Picture]:
    desks = (1 + min(len(people_of(trace, desk.actor)), 8) for desk in trace.of("oracle"))
    height = max(1.5 + 0.5 * (len(trace.agents) + sum(desks)), 3.8)
    yield Picture("timeline", title, partial(plots.timeline, trace), height)
    scored = dict.fromkeys(e.actor for e in trace.of("select") if e.bar is not None)
    for number, agent in enumerate(scored, 1):
        caption = trace.words(
            "An element is taken if it beats the bar. One above the bar can still pass, if it would"
            " have changed an earlier pick. Each pick has scores of its own."
        )
        draw = partial(plots.scores, trace, agent)
        yield Picture(f"scores-{number}", f"Why {agent} took what it did", draw, caption=caption)
    yield Picture("actors", "Actors and channels", partial(plots.actor_graph, trace), 3)
    for number, name in enumerate(dict.fromkeys(e.actor for e in trace.of("estimate")), 1):
        draw = partial(plots.monitored, trace, name)
        yield Picture(f"monitor-{number}", f"What {name} measured during the run", draw)


def of_scenario(scenario: Scenario, run: Run) -> Iterator[Picture]:
    if type(scenario).picture is not Scenario.picture:
        title = f"What {run.agent} selected in one run"
        yield Picture("scenario", title, partial(scenario.picture, run), 5)


def without_lucky_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """A plan's runs, without those that won its finalists the search."""
    is_confirmation = runs["stage"] == "confirmation"
    is_finalist = runs["cell"].isin(runs["cell"][is_confirmation])
    return runs[is_confirmation | ~is_finalist]


def of_study(results: Results) -> tuple[list[Picture], list[Picture]]:
    """The few that show why, and the rest. Those of one cell are of the recommended one."""
    everything, cell = results.frame(), best_cell(results)
    if results.manifest.is_plan:
        everything = without_lucky_runs(everything)
    runs = everything[everything["cell"] == results.cells.index(cell)]
    names = {number: each.label for number, each in enumerate(results.cells) if each.label}
    better = "Up" if cell.headline.higher_is_better else "Down"
    caption = f"{better} and to the left is better. The table says how sure these means are."
    if cell.record.data.get("scores_new_copy"):
        caption += " All scores are those of a new copy of the model, not of the trained one."
    if names:
        caption += " Numbers mark the options that are worth a look."
    if results.manifest.is_plan:
        names = {number: results.cells[number].levels["variant"] for number in names}
    draw = partial(plots.frontier, everything, names=names)
    frontier = Picture("frontier", "Outcome against time", draw, caption=caption)
    curves, rest = list(_curves(cell, runs)), [*_tails(cell, runs), *_interval(cell, runs)]
    if not results.swept or results.manifest.is_plan:
        return [frontier, *curves[:1]], [*curves[1:], *rest]
    outcomes, times = (
        list(_sweeps(results, everything, m)) for m in (cell.headline.name, "duration")
    )
    return [frontier, outcomes[0], times[0]], [*outcomes[1:], *times[1:], *curves, *rest]


def _sweeps(results: Results, runs: pd.DataFrame, metric: str) -> Iterator[Picture]:
    columns = {k: f"setting_{k}" if f"setting_{k}" in runs else k for k in results.swept}
    swept = pd.DataFrame([cell.levels for cell in results.cells])
    # An agent's row has the value that it took, which for a baseline may be none.
    for key, column in columns.items():
        own = runs["cell"].map(lambda n, key=key: results.cells[n].record.parameters[key])
        is_number = pd.api.types.is_numeric_dtype(own)
        runs = runs.assign(**{column: own if is_number else runs["cell"].map(swept[key])})
    sizes = swept.nunique().sort_values(ascending=False, kind="stable")
    what, agent = "Time" if metric == "duration" else "Outcome", results.cells[0].main_agent
    if len(sizes) > 1:
        first, second = sizes.index[:2]
        own_runs = runs[runs["agent"] == agent]
        draw = partial(plots.heat_map, own_runs, columns[first], columns[second], metric)
        title = f"{what} of {agent} by {first} and {second}"
        yield Picture(f"heat-{metric}", title, draw, 3.5, "Darker is better.")
    for key in sizes.index:
        by = next((other for other in sizes.index if other != key), None)
        panels = 1 if by is None or sizes[by] > _MOST_PANELS else sizes[by]
        lines = partial(
            plots.sweep, runs, columns[key], metric, by=columns[by] if by and panels > 1 else None
        )
        yield Picture(f"sweep-{key}-{metric}", f"{what} by {key}", lines, 4 if panels <= 4 else 6)


def _where(cell: CellResults) -> str:
    return f" ({cell.label})" if cell.label else ""


def _curves(cell: CellResults, runs: pd.DataFrame) -> Iterator[Picture]:
    if not any(run.curve for run in cell.runs):
        return
    words, random = cell.record.words, [(p.labels, p.headline) for p in random_curve(cell)]
    random = [point for point in random if point[0] >= runs["kept"].max()]
    caption = words("Where the dotted line reaches an agent's last point, random picks match it.")
    draw = partial(plots.learning_curves, runs, random=random)
    title = words("Outcome as picks add up") + _where(cell)
    yield Picture("learning-labels", title, draw, caption=caption if random else "")
    draw = partial(plots.learning_curves, runs, against="time")
    yield Picture("learning-time", f"Outcome over time{_where(cell)}", draw)


def _tails(cell: CellResults, runs: pd.DataFrame) -> Iterator[Picture]:
    theories = {name: summary.theory for name, summary in cell.summaries.items()}
    means = {name: t.observed for name, t in theories.items() if t and t.kind != "at most"}
    caption = "A line that falls straight down is a steady cost; one that slopes has slow runs."
    title = cell.record.words("How many elements a run needs") + _where(cell)
    draw = partial(plots.distribution, runs, "observed", means)
    yield Picture("elements", title, draw, caption=caption)
    draw = partial(plots.distribution, runs, "duration")
    yield Picture("time", f"How long a run takes{_where(cell)}", draw)


def _interval(cell: CellResults, runs: pd.DataFrame) -> Iterator[Picture]:
    agent, outcome = cell.main_agent, cell.headline
    clipped = outcome.within_pilot(cell.values(agent, outcome.name))
    if clipped is None:
        return

    def narrowing(ax: Axes) -> None:
        plots.narrowing(
            clipped.values, Betting(clipped.low, clipped.high), ax, colour=colour(agent)
        )
        ax.set_xlabel("runs after those that fixed the limits")
        label_axis(ax, "y", runs, outcome.name)

    caption = f"Runs are clipped to the limits {clipped.low:.4g} and {clipped.high:.4g}."
    title = f"How the interval of {agent} narrowed{_where(cell)}"
    yield Picture("interval", title, narrowing, caption=caption)
