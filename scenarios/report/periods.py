"""Quality by period, as the spot checks of all runs measured it: in words, and as a figure."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from poolstream.scenarios.report.wording import percent, quality
from poolstream.scenarios.studies.runs import AgentRuns, CellRuns


def checked(cell: CellRuns) -> list[AgentRuns]:
    """List the agents that made spot checks in several periods."""
    return [own for own in cell.agents.values() if own.by_period["quality"].count() > 1]


def sentences(own: AgentRuns) -> Iterator[str]:
    """Say how an agent's model did in its first, worst and last periods, and how often it rang."""
    table = own.by_period.dropna().set_index("period")
    if len(table) < 2:
        return
    is_error = _measure(own) != "accuracy"
    later = table["quality"].iloc[1:]
    worst = later.idxmax() if is_error else later.idxmin()
    parts = []
    for period in dict.fromkeys([table.index[0], worst, table.index[-1]]):
        value = quality(_measure(own), table["quality"][period])
        which = ", the worst after the first" if period == worst else ""
        parts.append(f"{value} in period {period}{which}")
    rang = fmean([any(point.alarms for point in run.periods) for run in own.runs])
    yield (
        f"By about {table['checks'].median():,.0f} spot checks a period in all runs together,"
        f" {own.agent}'s {_measure(own)} was {'; '.join(parts)}."
        f" The alarm rang in {percent(rang)} of runs."
    )
    if rang and own.record.drift:
        yield (
            f"Its final {own.headline.name} is judged on rows from before an alarm too, and so may"
            " understate how well it has adapted. The spot checks show that."
        )


def draw(agents: list[AgentRuns], ax: Any) -> None:
    """Draw a line for each agent, in a band for its 95% interval."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    from poolstream.sim.plots import style

    style.axes(ax).set(xlabel="period", ylabel=_measure(agents[0]))
    is_share = _measure(agents[0]) == "accuracy"
    for own in agents:
        table = own.by_period
        upper = table["upper"].clip(upper=1 if is_share else None)
        shade = style.colour(own.agent)
        ax.fill_between(table["period"], table["lower"], upper, color=shade, alpha=0.15, lw=0)
        ax.plot(table["period"], table["quality"], label=own.agent, **style.look(own.agent))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if is_share:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.legend(ax)


def _measure(own: AgentRuns) -> str:
    return "mean error" if own.record.data.get("task") == "regression" else "accuracy"
