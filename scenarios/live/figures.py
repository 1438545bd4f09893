"""The pictures of a live run's periods."""

from functools import partial
from typing import Any

from matplotlib.axes import Axes

from poolstream.agents import InputError
from poolstream.agents.live import RunState
from poolstream.scenarios.live.periods import moment, period_records, positive_class
from poolstream.scenarios.report.figures import Picture
from poolstream.sim.plots.style import BLUE, GREY, plain

_PERIODS = 365
_RED = "#D55E00"


def journal_figures(state: RunState) -> list[Picture]:
    """The counts of the last periods, and before them the model's quality if it was checked."""
    periods = period_records(state, last=_PERIODS)
    if not periods:
        raise InputError("this run has no periods to draw; `poolstream status` shows its counts")
    pictures = [Picture("periods", "Picks and labels", partial(_counts, state, periods))]
    if any(period["quality"]["count"] for period in periods):
        title = "The model's quality on the spot checks"
        pictures.insert(0, Picture("quality", title, partial(_quality, state, periods)))
    return pictures


def _counts(state: RunState, periods: list[dict[str, Any]], ax: Axes) -> None:
    places = range(len(periods))
    ax.bar(places, [period["picks"] for period in periods], color="#CCCCCC", label="picks")
    ax.bar(places, [period["labels"] for period in periods], color=BLUE, label="labels back")
    positive = positive_class(state)
    if positive is not None:
        counts = [period["positives"] for period in periods]
        ax.bar(places, counts, width=0.4, color="#E69F00", label=plain(f"positives ({positive})"))
    ax.axhline(state.settings["budget"], color=GREY, linestyle=":", label="budget")
    ax.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    _finish(state, periods, ax)


def _quality(state: RunState, periods: list[dict[str, Any]], ax: Axes) -> None:
    means = [period["quality"]["mean"] for period in periods]
    ax.plot(means, "o", color=BLUE, label="each period's checks")
    quality = state.quality
    if quality.mean is not None:
        since = state.alarms[-1].time if state.alarms else periods[0]["start"]
        span = [max(_place(state, periods, since), -0.5), len(periods) - 0.5]
        label = f"mean of the last {quality.count:,} checks, and its interval"
        ax.plot(span, [quality.mean] * 2, color=BLUE, label=label)
        upper = min(quality.upper, max(*ax.get_ylim(), 1))
        ax.fill_between(span, quality.lower, upper, color=BLUE, alpha=0.15, linewidth=0)
        if upper < quality.upper:  # The band runs off the top, and so shows no false end.
            ax.set_ylim(top=upper)
    ax.set_ylabel(quality.measure)
    ax.set_ylim(bottom=-0.02 * ax.get_ylim()[1])
    _finish(state, periods, ax)


def _finish(state: RunState, periods: list[dict[str, Any]], ax: Axes) -> None:
    """Add the alarms, the axis of periods and the legend."""
    places = [_place(state, periods, alarm.time) for alarm in state.alarms]
    if places:
        ax.vlines(places, 0, 1, transform=ax.get_xaxis_transform(), color=_RED, label="alarm")
    ax.set_xlim(-0.5, len(periods) - 0.5)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set_xlabel(f"periods since {moment(periods[0]['start'])}")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False)


def _place(state: RunState, periods: list[dict[str, Any]], time: Any) -> float:
    """Where a time lies on the axis, on which each period is centred on its number."""
    return float((time - periods[0]["start"]) / state.settings["period"] - 0.5)
