"""The figures of a study or a trace, for the page and for `poolstream plot`.

matplotlib is slow to load, so a report imports this file only when its figures are wanted.
"""

import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from poolstream.scenarios.report.findings import is_notable, named
from poolstream.scenarios.report.phrases import label, with_levels
from poolstream.scenarios.scenario import Scenario
from poolstream.scenarios.studies.records import COMPARED
from poolstream.scenarios.studies.runs import CellRuns, StudyRuns
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.sim import Run, Trace, plots
from poolstream.sim.plots.style import plain
from poolstream.sim.trace.analysis import people_of

_TITLES = {"duration": "Time", "money": "Money", "wait": "Wait", "service_level": "Service level"}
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

    def file(self, format: str = "png") -> bytes:
        """Draw it as a PNG, a PDF or an SVG."""
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            self.figure().savefig(buffer, format=format)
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


def of_study(results: StudyRuns, sweep: Sweep) -> list[Picture]:
    """List a study's figures, the main one first. Those of one cell are of the recommended one."""
    ranking = sweep.ranking
    cell = sweep.cell_of[ranking.choice]
    runs = _fair_runs(results)
    is_sweep = bool(sweep.settings) and not results.manifest.is_plan
    pictures = _of_sweep(results, sweep, runs) if is_sweep else []
    has_room = sum(picture.is_leading for picture in pictures) <= 2
    pictures += _against_costs(results, sweep, runs, may_lead=has_room)
    own = runs[runs["cell"] == results.cells.index(cell)]
    where = with_levels(cell.levels)
    in_order = own.sort_values("agent", key=lambda names: names.map(sweep.agents.index))
    draw = partial(plots.sweep, in_order, "agent")
    is_leading = not any(picture.is_leading for picture in pictures)
    outcomes = Picture("outcomes", f"Each agent's outcome{where}", draw, is_leading=is_leading)
    pictures.insert(0 if is_leading else len(pictures), outcomes)
    return pictures + list(_of_cell(cell, own, where, is_leading=not is_sweep))


def _against_costs(
    results: StudyRuns, sweep: Sweep, runs: pd.DataFrame, *, may_lead: bool
) -> list[Picture]:
    """Outcome against time, and against money if that differs. An agent's repeats are left out."""
    ranking = sweep.ranking
    numbers = {cell: number for number, cell in enumerate(results.cells)}
    points = {own: (own.agent, numbers[sweep.cell_of[own]]) for own in sweep.options}
    worth_a_name = sweep.options if len(points) <= _MOST_PANELS else named(ranking)
    names = {points[own]: label(sweep.levels[own]) for own in worth_a_name if sweep.levels[own]}
    if not results.manifest.is_plan:
        runs = runs[runs.set_index(["agent", "cell"]).index.isin(points.values())]
    better = "Up" if ranking.outcome.higher_is_better else "Down"
    caption = f"{better} and to the left is better. Bars are 95% intervals."
    if ranking.choice.record.data.get("scores_new_copy"):
        caption += " All scores are those of a new copy of the model, not of the trained one."
    draw = partial(plots.frontier, runs, names=names)
    is_leading = may_lead and "duration" in ranking.costs
    shared = sweep.cells[0].levels.items()
    where = with_levels({name: level for name, level in shared if name not in sweep.settings})
    pictures = [Picture("frontier", f"Outcome against time{where}", draw, 4, caption, is_leading)]
    money = [own.mean("money") for own in sweep.options]
    if is_notable("money", min(money), max(money)):
        draw = partial(draw, cost="money")
        pictures.append(Picture("frontier-money", "Outcome against money", draw, 4, caption))
    return pictures


def _fair_runs(results: StudyRuns) -> pd.DataFrame:
    """All runs, but for those that won a plan's finalists the search and may have been lucky."""
    runs = results.frame()
    if not results.manifest.is_plan:
        return runs
    is_confirmation = runs["stage"] == "confirmation"
    is_finalist = runs["cell"].isin(runs["cell"][is_confirmation])
    return runs[is_confirmation | ~is_finalist]


def _of_sweep(results: StudyRuns, sweep: Sweep, runs: pd.DataFrame) -> list[Picture]:
    """Each setting against the outcome, and against each cost that some setting changes."""
    runs = runs.copy()
    columns = {}
    for name in sweep.settings:
        values = pd.Series([cell.record.parameters[name] for cell in results.cells])
        if not pd.api.types.is_numeric_dtype(values) or values.isna().any():
            values = pd.Series([cell.levels[name] for cell in results.cells])
        columns[name] = f"setting_{name}" if f"setting_{name}" in runs else name
        takes_it = runs["agent"].isin(sweep.takers(name) or sweep.agents)
        runs[columns[name]] = runs["cell"].map(values).astype(object).where(takes_it, None)
    changed = {"duration"}
    for effect in (effect for name in sweep.settings for effect in sweep.effects(name)):
        for cost, means in effect.means.items():
            if is_notable(cost, min(means.values()), max(means.values())):
                changed.add(cost)
    if "duration" not in sweep.ranking.costs:
        changed.discard("duration")
    metrics = {sweep.ranking.outcome.name: "Outcome"}
    metrics |= {cost: _TITLES[cost] for cost in COMPARED if cost in changed}
    pictures = []
    for metric, what in metrics.items():
        first, *others = _of_metric(sweep, runs, columns, metric, what)
        pictures += [first._replace(is_leading=metric != "wait"), *others]
    return pictures


def _of_metric(
    sweep: Sweep, runs: pd.DataFrame, columns: dict[str, str], metric: str, what: str
) -> Iterator[Picture]:
    """Lines for each setting; and first a heat map, if an agent takes the two largest."""
    sizes = {name: runs[column].nunique() for name, column in columns.items()}
    names = sorted(sizes, key=lambda name: -sizes[name])
    if len(names) > 1:
        across, up = names[:2]
        for agent in [agent for agent in sweep.takers(across) if agent in sweep.takers(up)][:1]:
            own = runs[runs["agent"] == agent]
            draw = partial(plots.heat_map, own, columns[across], columns[up], metric)
            title = f"{what} of {agent} by {across} and {up}"
            yield Picture(f"heat-{metric}", title, draw, height=3.5, caption="Darker is better.")
    for name in names:
        others = [other for other in names if other != name and sizes[other] <= _MOST_PANELS]
        by = columns[others[0]] if others else None
        height = 6 if others and sizes[others[0]] > 4 else 4
        lines = partial(plots.sweep, runs, columns[name], metric, by=by)
        yield Picture(f"sweep-{name}-{metric}", f"{what} by {name}", lines, height)


def _of_cell(
    cell: CellRuns, runs: pd.DataFrame, where: str, *, is_leading: bool
) -> Iterator[Picture]:
    words = cell.record.words
    if any(run.curve for run in cell.runs):
        most = runs["kept"].max()
        random = [(each.labels, each.headline) for each in cell.random_curve if each.labels >= most]
        best = max(own.merit for own in cell.agents.values())
        sign = 1 if cell.headline.higher_is_better else -1
        del random[2 + sum(sign * outcome < best for _, outcome in random[1:]) :]  # It got there.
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


def of_run(scenario: Scenario, run: Run) -> Iterator[Picture]:
    """Yield the figures of a study's typical run: the scenario's own, and those of its trace."""
    if type(scenario).picture is not Scenario.picture:
        title = f"What {run.agent} selected in a typical run"
        yield Picture("scenario", title, partial(scenario.picture, run), height=5, is_leading=True)
    yield from of_trace(run.trace, f"A typical run of {run.agent}")
