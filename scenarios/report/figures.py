"""The figures of a study or a trace, for the page and for `poolstream plot`.

matplotlib is slow to load, so a report imports this file only when its figures are wanted.
"""

import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from poolstream.scenarios.report import periods
from poolstream.scenarios.report.phrases import with_levels
from poolstream.scenarios.scenario import Scenario
from poolstream.scenarios.studies.ranking import is_notable
from poolstream.scenarios.studies.runs import CellRuns, setting_column
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.sim import Run, Trace, plots
from poolstream.sim.plots.actors import graph_height
from poolstream.sim.plots.lanes import lanes_of
from poolstream.sim.plots.style import Printable, plain
from poolstream.sim.plots.sweeps import in_order
from poolstream.sim.plots.timeline import timeline_height

_TITLES = {"duration": "Time", "money": "Money", "service_level": "Service level"}
_MOST_PANELS = 5


class Picture(NamedTuple):
    """A figure that is yet to be drawn, by `draw(ax=...)`. Its `name` is also its file's."""

    name: str
    title: str
    draw: Callable[..., object]
    height: float = 4.0
    caption: str = ""

    def figure(self) -> Figure:
        """Draw it on a new matplotlib figure."""
        figure = Printable((9, self.height), dpi=110, layout="constrained")
        self.draw(ax=figure.add_subplot())
        figure.suptitle(plain(self.title), x=0.01, ha="left", fontsize=11, fontweight="bold")
        return figure

    def file(self, format: str = "png") -> bytes:
        """Draw it as a PNG, a PDF or an SVG."""
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            self.figure().savefig(buffer, format=format)
        return buffer.getvalue()


def of_trace(trace: Trace, title: str = "One run") -> Iterator[Picture]:
    """Yield the figures of one run, its timeline first."""
    height = timeline_height(lanes_of([trace]))
    yield Picture("timeline", title, partial(plots.timeline, trace), height)
    caption = trace.words.format(
        "{An_element} is taken if it beats the bar, or the rest of a pool. One above the bar can"
        " still pass, if it would have changed an earlier {pick}. Each {pick} has its own scores."
    )
    scored = dict.fromkeys(event.actor for event in trace.of("select") if event.bar is not None)
    for number, agent in enumerate(scored, 1):
        draw = partial(plots.scores, trace, agent)
        yield Picture(f"scores-{number}", f"Why {agent} took what it did", draw, caption=caption)
    draw = partial(plots.actor_graph, trace)
    yield Picture("actors", "Actors and channels", draw, graph_height(trace))
    monitors = dict.fromkeys(event.actor for event in trace.of("estimate"))
    for number, name in enumerate(monitors, 1):
        draw = partial(plots.monitored, trace, name)
        yield Picture(f"monitor-{number}", f"What {name} measured during the run", draw)


def of_scenario(scenario: Scenario, run: Run) -> Iterator[Picture]:
    """Yield the scenario's own picture of a run, if it draws one."""
    if type(scenario).picture is not Scenario.picture:
        title = f"What {run.agent} selected in a typical run"
        yield Picture("scenario", title, partial(scenario.picture, run), height=5)


def frontier(runs: pd.DataFrame, names: dict[Any, str], cost: str = "duration") -> Picture:
    """Show outcome against a cost. `names` describes some points, as in `plots.frontier`."""
    if "stage" in runs:  # The runs that won a plan's finalists the search may have been lucky.
        is_confirmation = runs["stage"] == "confirmation"
        runs = runs[is_confirmation | ~runs["cell"].isin(runs["cell"][is_confirmation])]
    return Picture(
        "frontier" if cost == "duration" else f"frontier-{cost}",
        f"Outcome against {_TITLES[cost].lower()}",
        partial(plots.frontier, runs, cost=cost, names=names),
        caption="Each point is an agent with one choice of settings. Bars are 95% intervals.",
    )


def of_study(runs: pd.DataFrame, sweep: Sweep) -> list[Picture]:
    """List a study's figures, the main ones first. Those of one cell are of the recommended one."""
    if "stage" in runs:  # A stored plan does not say which of its finalists it recommended.
        return [frontier(runs, {cell.number: cell.levels["variant"] for cell in sweep.cells})]
    ranking = sweep.ranking
    names = {
        (own.agent, own.cell.number): with_levels(sweep.levels[own]).strip()
        for own in ranking.named
    }
    changed = [
        cost
        for cost in ranking.concerns
        if is_notable(cost, [own.mean(cost) for own in ranking.options])
    ]
    cell = ranking.choice.cell
    seer = ranking.alternatives.get("foresight")
    if seer and ranking.levels[ranking.choice].items() < seer.cell.levels.items():
        cell = seer.cell  # The choice is the same there, and its own cell may have a reach of 0.
    pictures = list(_of_cell(cell, runs[runs["cell"] == cell.number]))
    # Time comes first only where it counts, which it does not within a horizon.
    pictures.insert(0 if "duration" in ranking.costs else 1, frontier(runs, names))
    if "money" in changed:
        pictures.append(frontier(runs, names, "money"))
    return [*_of_sweep(runs.copy(), sweep, changed), *pictures]


def _of_sweep(runs: pd.DataFrame, sweep: Sweep, costs: list[str]) -> Iterator[Picture]:
    """The outcome and each cost by each setting, with a panel for each value of another."""
    columns = {}
    for name in sorted(sweep.settings, key=lambda name: -len(sweep.values[name])):
        columns[name] = setting_column(name, runs)
        runs = in_order(runs, columns[name])  # Text keeps this order.
        levels = {cell.number: cell.levels[name] for cell in sweep.cells}
        runs[columns[name]] = runs["cell"].map(levels)
    few = [columns[name] for name in columns if len(sweep.values[name]) <= _MOST_PANELS]
    outcome = sweep.ranking.outcome.name
    words = {name: name for name in columns}
    words["annotators"] = sweep.ranking.choice.say("{annotators}")
    for name, column in columns.items():
        by = next((other for other in few if other != column), None)
        for metric in dict.fromkeys([outcome, *costs]):
            title = f"{_TITLES.get(metric, 'Outcome')} by {words[name]}"
            draw = partial(plots.sweep, runs, column, metric, by=by)
            yield Picture(f"sweep-{name}-{metric}", title, draw)
    if len(columns) > 1:
        across, up, *_ = columns
        for agent in [agent for agent in sweep.takers(across) if agent in sweep.takers(up)][:1]:
            draw = partial(
                plots.heat_map, runs[runs["agent"] == agent], columns[across], columns[up]
            )
            title = f"Outcome of {agent} by {words[across]} and {words[up]}"
            yield Picture(f"heat-{outcome}", title, draw, caption="Darker is better.")


def _of_cell(cell: CellRuns, runs: pd.DataFrame) -> Iterator[Picture]:
    say = cell.record.words.format
    where = with_levels(cell.levels)
    yield Picture("outcomes", f"Each agent's outcome{where}", partial(plots.sweep, runs, "agent"))
    if agents := periods.checked(cell):
        yield Picture(
            "periods",
            f"Quality by period{where}",
            partial(periods.draw, agents),
            caption="By the spot checks of all runs. Bands are 95% intervals.",
        )
    if any(run.curve for run in cell.runs):
        most = runs["kept"].max() or 1
        random = [
            (labels, outcome)
            for labels, _, _, outcome in cell.random_curves.mean(axis=0)
            if most <= labels <= 2 * most
        ]
        draw = partial(plots.learning_curves, runs, random=random)
        yield Picture("learning-labels", say("Outcome as {picks} add up") + where, draw)
        draw = partial(plots.learning_curves, runs, against="time")
        yield Picture("learning-time", f"Outcome over time{where}", draw)
    means = {
        name: own.theory.observed
        for name, own in cell.agents.items()
        if own.theory and own.theory.kind != "at most"
    }
    yield Picture(
        "elements",
        say("How many {elements} a run needs") + where,
        partial(plots.distribution, runs, "observed", means),
        caption="A line that falls straight down is a steady cost; one that slopes has slow runs.",
    )
    draw = partial(plots.distribution, runs, "duration")
    yield Picture("time", f"How long a run takes{where}", draw)
