"""One HTML file that holds a run, the plotting library and the script that plays it."""

import base64
import gzip
import html
import json
from dataclasses import dataclass, field, replace
from importlib.resources import files
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any

from poolstream.agents.errors import InputError
from poolstream.agents.text import visible
from poolstream.sim.plots.activities import time_span
from poolstream.sim.plots.lanes import Lane, actor_lanes, source_lanes
from poolstream.sim.plots.player.script import agent_script, desk_scripts
from poolstream.sim.plots.style import time_unit
from poolstream.sim.trace.events import Event, Trace

_SELECTIONS_IN_VIEW = 6
"""At the usual speed, about so many of an agent's selections are in view at once."""

_SYMBOLS = {
    "bar": "■",
    "inverted_triangle": "▼",
    "x": "✕",
    "diamond": "◆",
    "y": "Y",
    "triangle": "▲",
}


@dataclass(frozen=True)
class TracePage:
    """A web page that needs no server and no network. A notebook shows it in a frame."""

    html: str = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        """Write it to a file, which any browser opens."""
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 900px; border: 0"
        content = html.escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{content}"></iframe>'


def page(trace: Trace, *others: Trace, title: str = "One run") -> TracePage:
    """Make a page on which a run can be played, and its timeline explored.

    Args:
        trace: The run.
        others: Runs of other agents on the same stream, to stand beside it.
        title: The page's heading.
    """
    import jinja2
    from bokeh.resources import Resources

    traces = list({id(each): each for each in (trace, *others)}.values())
    if not all(isinstance(each, Trace) for each in traces):
        raise InputError("a page is made from traces, such as run.trace")
    if not all(each.agents for each in traces):
        raise InputError("the trace has no agent, so there is nothing to show")
    lanes = _lanes(traces)
    run = _script(traces, lanes)
    agents = [agent for world in run["worlds"] for agent in world["agents"]]
    key = {layer.label: layer for lane in lanes for layer in lane.layers}
    text = json.dumps(run, separators=(",", ":"), default=lambda number: number.item())
    folder = files(__package__)
    template = jinja2.Template(
        (folder / "page.html").read_text("utf-8"), autoescape=True, trim_blocks=True
    )
    content = template.render(
        title=title,
        say=trace.words.format,
        visible=visible,
        worlds=run["worlds"],
        agents=agents,
        key=[(label, layer.colour, _SYMBOLS[layer.shape]) for label, layer in key.items()],
        has_passing=any(each.of("score") for each in traces),
        run=base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode(),
        scripts=[
            *Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw,
            (folder / "page.js").read_text("utf-8"),
        ],
    )
    return TracePage(content)


def _lanes(traces: list[Trace]) -> list[Lane]:
    """The sources of the longest run, and then the other actors of each run."""
    lanes = list(source_lanes(max(traces, key=lambda trace: time_span(trace)[1])))
    for trace in traces:
        own = list(actor_lanes(trace))
        if len(traces) > 1:
            whose = ", ".join(trace.agents)
            for number in range(len(trace.agents), len(own)):
                own[number] = replace(own[number], name=f"{whose}: {own[number].name}")
        lanes += own
    return lanes


def _script(traces: list[Trace], lanes: list[Lane]) -> dict[str, Any]:
    """All that the page's script is given."""
    from poolstream.sim.plots.player import charts

    start = min(time_span(trace)[0] for trace in traces)
    end = max(time_span(trace)[1] for trace in traces)
    worlds: list[dict[str, Any]] = []
    monitors: dict[tuple[int, str], list[Event]] = {}
    for number, trace in enumerate(traces):
        agents = [agent_script(trace, agent) for agent in trace.agents]
        worlds.append({"agents": agents, "desks": list(desk_scripts(trace))})
        for estimate in trace.of("estimate"):
            monitors.setdefault((number, estimate.actor), []).append(estimate)
    agents = [agent for world in worlds for agent in world["agents"]]
    # One scale for all, so that agents side by side can be compared.
    scores = [score for agent in agents for score in _scores(agent)]
    past, ahead = _view(agents, start, end)
    # The page opens at the first selection that has a full view behind it.
    times = [time for agent in agents for time in agent["selections"]["stop"]]
    opening = min((time for time in times if time >= start + past), default=end)
    return {
        "start": start,
        "end": end,
        "opening": opening,
        "past": past,
        "ahead": ahead,
        "unit": time_unit(end)[0],
        "has_weekdays": any(trace.of("shift") for trace in traces),
        "worlds": worlds,
        "stage": charts.stage(scores, end),
        "timeline": charts.timeline(lanes, list(monitors.values()), start, end),
    }


def _scores(agent: dict[str, Any]) -> list[float]:
    selected = [score for score in agent["selections"]["score"] if score is not None]
    return [*selected, *agent["passing"]["score"], *agent["bars"]["bar"]]


def _view(agents: list[dict[str, Any]], start: float, end: float) -> tuple[float, float]:
    """The seconds of the past that are in view at the usual speed, and the future's as a share."""
    length = end - start or 1.0
    longest = max(agents, key=lambda agent: agent["stop"])
    selections = len(longest["selections"]["stop"])
    past = length * min(_SELECTIONS_IN_VIEW / max(selections, 1), 1 / 3)
    lead = 0.0
    age = 0.0
    for agent in agents:
        peeks = zip(agent["peeks"]["start"], agent["peeks"]["stop"], strict=True)
        lead = max(lead, median([stop - start for start, stop in peeks] or [0.0]))
        holds = zip(agent["selections"]["start"], agent["selections"]["stop"], strict=True)
        age = max(age, median([stop - start for start, stop in holds] or [0.0]))
    past = max(past, min(max(lead, 3 * age), length / 3))
    return past, min(max(1.4 * lead / past, 0.5 if lead else 0.05), 1.2)
