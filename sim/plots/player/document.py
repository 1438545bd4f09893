"""One HTML file that holds a run, the plotting library and the script that plays it."""

import base64
import gzip
import html
import json
from dataclasses import dataclass, field
from importlib.resources import files
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any

from poolstream.agents import InputError
from poolstream.agents.text import visible
from poolstream.sim import Trace
from poolstream.sim.plots.activities import time_span
from poolstream.sim.plots.lanes import Lane, lanes_of
from poolstream.sim.plots.player.script import agent_script, desk_scripts
from poolstream.sim.plots.style import time_unit
from poolstream.sim.trace.events import require_trace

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
    for each in traces:
        require_trace(each)
    if not all(each.agents for each in traces):
        raise InputError("the trace has no agent, so there is nothing to show")
    lanes = lanes_of(traces)
    run = _script(traces, lanes)
    key = {look.label: look for lane in lanes for look, _ in lane.layers}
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
        agents=[agent for world in run["worlds"] for agent in world["agents"]],
        key=[(label, look.colour, _SYMBOLS[look.shape]) for label, look in key.items()],
        has_passing=any(each.of("score") for each in traces),
        run=base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode(),
        scripts=[
            *Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw,
            (folder / "page.js").read_text("utf-8"),
        ],
    )
    return TracePage(content)


def _script(traces: list[Trace], lanes: list[Lane]) -> dict[str, Any]:
    """All that the page's script is given."""
    from poolstream.sim.plots.player import charts

    start = min(time_span(trace)[0] for trace in traces)
    end = max(time_span(trace)[1] for trace in traces)
    worlds: list[dict[str, Any]] = []
    for trace in traces:
        agents = [agent_script(trace, agent) for agent in trace.agents]
        worlds.append({"agents": agents, "desks": list(desk_scripts(trace))})
    agents = [agent for world in worlds for agent in world["agents"]]
    # One scale for all, so that agents side by side can be compared.
    scores = [score for agent in agents for score in _scores(agent)]
    # The seconds of the past that are in view at the usual speed, and how far agents see ahead.
    times = [time for agent in agents for time in agent["selections"]["stop"]]
    leads = [peek.end - peek.time for trace in traces for peek in trace.of("peek")]
    lead = median(leads or [0.0])
    length = end - start or 1.0
    past = min(
        max(_SELECTIONS_IN_VIEW * length * len(agents) / (len(times) or 1), lead), length / 3
    )
    # The page opens at the first selection that has a full view behind it.
    opening = min((time for time in times if time >= start + past), default=end)
    return {
        "start": start,
        "end": end,
        "opening": opening,
        "past": past,
        "ahead": min(0.5 + lead / past, 1.2) if lead else 0.05,
        "unit": time_unit(end)[0],
        "has_weekdays": any(trace.of("shift") for trace in traces),
        "worlds": worlds,
        "stage": charts.stage(scores, end),
        "timeline": charts.timeline(lanes, start, end),
    }


def _scores(agent: dict[str, Any]) -> list[float]:
    selected = [score for score in agent["selections"]["score"] if score is not None]
    return [*selected, *agent["passing"]["score"], *agent["bars"]["bar"]]
