"""What paired runs show, in plain words. Each claim rests on an anytime interval."""

import numpy as np

from poolstream.scenarios.report.wording import difference, number, time
from poolstream.scenarios.results import Cell
from poolstream.sim.study.summary import Metric

MARGIN = 0.02
"""A baseline does as well if it loses at most this share of the outcome's range."""

_BOTTLENECKS = {
    "watching": "waiting for elements; a smaller pool, batches or a faster stream would help",
    "queueing": "the queue for annotators; more annotators would help",
    "labelling": "waiting for labels; batches would let several annotators work at once",
}


def verdict(cell: Cell) -> list[str]:
    exact = [name for name, agent in cell.agents.items() if agent["exact"]]
    streaming = [name for name in exact if cell.agents[name]["setting"] != "pool"]
    lines = []
    if cell.entry["drift"]:
        lines.append(f"Exactness is not promised here: {cell.entry['drift']}.")
    if f"control_{cell.outcome.name}" in cell.rows[0]:
        lines += [_drift(cell, agent) for agent in cell.agents]
    rule = next(iter(exact), "quantile" if "quantile" in cell.agents else None)
    if rule and "first" in cell.agents:
        lines.append(_against_random(cell, "pool" if "pool" in exact else rule))
    main = next(iter(streaming or [a for a in cell.agents if a != "pool"] or cell.agents))
    rivals = [name for name in ("quantile", "first") if name in cell.agents and name != main]
    lines += [line for rival in rivals if (line := _against_baseline(cell, main, rival))]
    return [*lines, *_bottleneck(cell, main)]


def _gain(cell: Cell, first: str, second: str) -> tuple[float, float, str]:
    outcome = cell.outcome
    gain = outcome.gain(*(cell.column(a, outcome.name) for a in (first, second)))
    return *gain.interval, f"gain of {first} over {second}: {difference(outcome.name, gain)}"


def _against_random(cell: Cell, agent: str) -> str:
    lower, upper, figures = _gain(cell, agent, "first")
    if lower > 0:
        answer = "The rule beats random picks"
    elif upper < 0:
        answer = "The rule does worse than random picks"
    elif upper < MARGIN * cell.outcome.limit:
        answer = "The rule is no better than random picks, to within " + _margin(cell.outcome)
    else:
        answer = "It is not yet clear whether the rule beats random picks"
    return f"{answer} ({figures})."


def _against_baseline(cell: Cell, agent: str, baseline: str) -> str | None:
    lower, upper, figures = _gain(cell, baseline, agent)
    theirs, ours = (float(np.median(cell.column(a, "duration"))) for a in (baseline, agent))
    if lower > 0:
        answer = f"The baseline {baseline} does better than {agent}"
    elif lower > -MARGIN * cell.outcome.limit:
        answer = (
            f"The baseline {baseline} does as well as {agent}, to within {_margin(cell.outcome)}"
        )
    elif baseline == "first":
        return None  # The line on random picks has said it.
    elif upper < 0:
        answer = f"The baseline {baseline} does worse than {agent}"
    else:
        answer = f"It is not yet clear whether the baseline {baseline} does as well as {agent}"
    return f"{answer} ({figures}). Its median run took {time(theirs)}, against {time(ours)}."


def _margin(outcome: Metric) -> str:
    return f"{100 * MARGIN:g} points" if outcome.limit == 1 else number(MARGIN * outcome.limit)


def _bottleneck(cell: Cell, agent: str) -> list[str]:
    durations = np.maximum(cell.column(agent, "duration"), 1e-300)
    shares = {part: np.clip(cell.column(agent, part) / durations, 0, 1) for part in _BOTTLENECKS}
    first, second = sorted(shares, key=lambda part: -shares[part].mean())[:2]
    split = ", ".join(f"{share.mean():.0%} {part}" for part, share in shares.items())
    if Metric("share").gain(shares[first], shares[second]).interval.lower > 0:
        return [f"The bottleneck of {agent} is {_BOTTLENECKS[first]} (a run's time: {split})."]
    return [f"The bottleneck of {agent} is not yet clear (a run's time: {split})."]


def _drift(cell: Cell, agent: str) -> str:
    name = cell.outcome.name
    gain = cell.outcome.gain(cell.column(agent, name), cell.column(agent, f"control_{name}"))
    seen, usual = (np.median(cell.column(agent, key)) for key in ("observed", "control_observed"))
    ended, control = (cell.column(agent, key).mean() for key in ("finished", "control_finished"))
    return (
        f"Drift, against the same rows drawn i.i.d.: {agent}'s {name} moved by"
        f" {difference(name, gain)}; it observed a median of {number(seen)} elements"
        f" against {number(usual)}, and finished {ended:.0%} of runs against {control:.0%}."
    )
