"""The figures of a study or a trace, for the page and for `poolstream plot`.

matplotlib is slow to load, so a report imports this file only when its figures are wanted.
"""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from poolstream.scenarios.report.phrases import in_cell
from poolstream.scenarios.scenario import Scenario
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.claims import best_cell
from poolstream.scenarios.studies.runs import CellRuns, StudyRuns
from poolstream.sim import Trace, plots
from poolstream.sim.plots.style import plain
from poolstream.sim.trace.analysis import people_of

_MOST_PANELS = 8


class Picture(NamedTuple):
    """A figure that is yet to be drawn, by `draw(ax=...)`.

    Its `name` is also its file's. A page folds it away unless it `is_leading`.
    """

    name: str
    title: str
    draw: Callable[..., object]
    height: float = 4.0
    caption: str = ""
    is_leading: bool = False

    def figure(self) -> Figure:
        """Draw it on a new matplotlib figure."""
        figure = Figure((9, self.height), dpi=110, layout="constrained")
        self.draw(ax=figure.add_subplot())
        figure.suptitle(plain(self.title), x=0.01, ha="left", fontsize=11, fontweight="bold")
        return figure

    def png(self) -> bytes:
        """Draw it as a PNG."""
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            self.figure().savefig(buffer, format="png")
        return buffer.getvalue()


def of_trace(trace: Trace, title: str = "One run") -> Iterator[Picture]:
    """Yield the figures of one run, its timeline first."""
    lanes = len(trace.agents)
    for oracle in trace.of("oracle"):
        lanes += 1 + min(len(people_of(trace, oracle.actor)), 8)
    yield Picture("timeline", title, partial(plots.timeline, trace), max(1.5 + lanes / 2, 3.8))
    caption = trace.words.format(
        "{An_element} is taken if it beats the bar. One above the bar can still pass, if it would"
        " have changed an earlier {pick}. Each {pick} has scores of its own."
    )
    scored = dict.fromkeys(event.actor for event in trace.of("select") if event.bar is not None)
    for number, agent in enumerate(scored, 1):
        draw = partial(plots.scores, trace, agent)
        yield Picture(f"scores-{number}", f"Why {agent} took what it did", draw, caption=caption)
    yield Picture("actors", "Actors and channels", partial(plots.actor_graph, trace), height=3)
    monitors = dict.fromkeys(event.actor for event in trace.of("estimate"))
    for number, name in enumerate(monitors, 1):
        draw = partial(plots.monitored, trace, name)
        yield Picture(f"monitor-{number}", f"What {name} measured during the run", draw)


def frontier(results: StudyRuns, title: str, names: dict[int, str], caption: str = "") -> Picture:
    """Show outcome against time, for each agent in each cell. `names` describes some cells."""
    draw = partial(plots.frontier, _fair_runs(results), names=names)
    return Picture("frontier", title, draw, caption=caption, is_leading=True)


def of_study(results: StudyRuns, live_cells: Sequence[Cell] = ()) -> list[Picture]:
    """List a study's figures. Those of one cell are of the recommended one.

    With the study's `live_cells`, its first run is made again and drawn too.
    """
    cell = best_cell(results)
    number = results.cells.index(cell)
    is_sweep = results.swept and not results.manifest.is_plan
    names = {}
    for place, record in enumerate(results.manifest.cells):
        if results.swept:
            names[place] = record.label if is_sweep else record.levels["variant"]
    better = "Up" if cell.headline.higher_is_better else "Down"
    caption = f"{better} and to the left is better. The table says how sure these means are."
    if cell.record.data.get("scores_new_copy"):
        caption += " All scores are those of a new copy of the model, not of the trained one."
    if names:
        caption += " Numbers mark the options that are worth a look."
    pictures = [frontier(results, "Outcome against time", names, caption)]
    runs = _fair_runs(results)
    if is_sweep:
        for metric in (cell.headline.name, "duration"):
            first, *others = _sweeps(results, runs, metric)
            pictures += [first._replace(is_leading=True), *others]
    pictures += _of_cell(cell, runs[runs["cell"] == number], is_leading=not is_sweep)
    if live_cells:
        pictures += _of_first_run(live_cells[number], in_cell(cell.main))
    return pictures


def _fair_runs(results: StudyRuns) -> pd.DataFrame:
    """All runs, but for those that won a plan's finalists the search and may have been lucky."""
    runs = results.frame()
    if not results.manifest.is_plan:
        return runs
    is_confirmation = runs["stage"] == "confirmation"
    is_finalist = runs["cell"].isin(runs["cell"][is_confirmation])
    return runs[is_confirmation | ~is_finalist]


def _sweeps(results: StudyRuns, runs: pd.DataFrame, metric: str) -> Iterator[Picture]:
    records = results.manifest.cells
    levels = pd.DataFrame([record.levels for record in records])
    columns = {}
    runs = runs.copy()
    for name in results.swept:
        # An agent's row has the value that it took, which for a baseline may be none.
        values = pd.Series([record.parameters[name] for record in records])
        if not pd.api.types.is_numeric_dtype(values):
            values = levels[name]
        columns[name] = f"setting_{name}" if f"setting_{name}" in runs else name
        runs[columns[name]] = runs["cell"].map(values)
    sizes = levels.nunique().sort_values(ascending=False, kind="stable")
    what = "Time" if metric == "duration" else "Outcome"
    if len(sizes) > 1:
        first, second = sizes.index[:2]
        agent = records[0].main_agent
        own = runs[runs["agent"] == agent]
        draw = partial(plots.heat_map, own, columns[first], columns[second], metric)
        title = f"{what} of {agent} by {first} and {second}"
        yield Picture(f"heat-{metric}", title, draw, height=3.5, caption="Darker is better.")
    for name in sizes.index:
        by = None
        height = 4
        for other, panels in sizes.drop(name).head(1).items():
            if 1 < panels <= _MOST_PANELS:
                by = columns[other]
                height = 4 if panels <= 4 else 6
        lines = partial(plots.sweep, runs, columns[name], metric, by=by)
        yield Picture(f"sweep-{name}-{metric}", f"{what} by {name}", lines, height)


def _of_cell(cell: CellRuns, runs: pd.DataFrame, *, is_leading: bool) -> Iterator[Picture]:
    words = cell.record.words
    where = in_cell(cell.main)
    if any(run.curve for run in cell.runs):
        most = runs["kept"].max()
        random = [(each.labels, each.headline) for each in cell.random_curve if each.labels >= most]
        caption = "Where the dotted line reaches an agent's last point, random {picks} match it."
        yield Picture(
            "learning-labels",
            words.format("Outcome as {picks} add up") + where,
            partial(plots.learning_curves, runs, random=random),
            caption=words.format(caption) if random else "",
            is_leading=is_leading,
        )
        draw = partial(plots.learning_curves, runs, against="time")
        yield Picture("learning-time", f"Outcome over time{where}", draw)
    means = {}
    for name, own in cell.agents.items():
        if own.theory and own.theory.kind != "at most":
            means[name] = own.theory.observed
    yield Picture(
        "elements",
        words.format("How many {elements} a run needs") + where,
        partial(plots.distribution, runs, "observed", means),
        caption="A line that falls straight down is a steady cost; one that slopes has slow runs.",
    )
    draw = partial(plots.distribution, runs, "duration")
    yield Picture("time", f"How long a run takes{where}", draw)


def _of_first_run(cell: Cell, where: str) -> Iterator[Picture]:
    agent = cell.record.main_agent
    run = cell.replay(0, [agent])[agent]
    if type(cell.scenario).picture is not Scenario.picture:
        title = f"What {run.agent} selected in one run"
        draw = partial(cell.scenario.picture, run)
        yield Picture("scenario", title, draw, height=5, is_leading=True)
    yield from of_trace(run.trace, f"One run of {run.agent}{where}")
