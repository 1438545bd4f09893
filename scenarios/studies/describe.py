"""What a study records of a cell's agents and world, before any run."""

import math
from collections.abc import Iterator

from poolstream.agents.agent import Agent, Cost, LaggingAgent
from poolstream.agents.theory import Bounds
from poolstream.scenarios.options import Use
from poolstream.scenarios.report.wording import number, time
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.grid import storable
from poolstream.scenarios.studies.records import AgentRecord
from poolstream.scenarios.studies.world_summary import Stage
from poolstream.scenarios.values import counted
from poolstream.sim import Oracle, Poisson, Regular, Words
from poolstream.sim.oracle.staff import Team
from poolstream.sim.study.summary import Metric, Unit
from poolstream.sim.times import Times

CLIP_FACTOR = 10
"""Costs are clipped at this many times their predicted mean, for the two-sided interval."""


def describe_agent(agent: Agent, s: Settings, stage: Stage, agents: int) -> AgentRecord:
    cost = agent.cost()
    usual = cost is not None and cost.kind != "at most"
    elements = cost.observed if cost and usual else s.pool_size * (s.budget + 1)
    labels = cost.selected if cost else s.budget
    elements, labels = elements * (s.periods or 1), labels * (s.periods or 1)
    waiting = labels * stage.seconds_a_label * (agents if s.shared else 1)
    waiting += (s.period or 0) * (s.periods or 0)

    def clipped(name: str, mean: float, unit: Unit = Unit.PLAIN) -> Metric:
        limit = float(f"{CLIP_FACTOR * mean or 1:.3g}")
        return Metric(name, limit, bounded=False, higher_is_better=False, unit=unit)

    options, meant = s.declared(), s.meant_for(Use.AGENT, Use.LAW)
    took = {name: getattr(agent, name, options[name].parsed_default) for name in meant}
    return AgentRecord(
        role=agent.role,
        guarantee=agent.guarantee,
        setting=agent.setting,
        settings=storable(took | {"reference": agent.reference_size or None}),
        theory=_theory(agent, s, stage),
        metrics=[
            clipped("selected", labels),
            clipped("money", labels * stage.price, Unit.MONEY),
            clipped("observed", elements),
            clipped("missed", waiting * stage.rate),
            clipped("duration", elements / stage.rate + waiting, Unit.SECONDS),
            Metric("annotator_use", limit=1, unit=Unit.SHARE),
        ],
        seconds=_seconds(agent, s, stage),
    )


def _theory(agent: Agent, s: Settings, stage: Stage) -> Cost | None:
    cost = agent.cost_with_hold(stage.held)
    is_covered = not (s.count_acceptances or stage.is_exclusive or s.period)
    return cost if cost and is_covered and math.isfinite(cost.observed) else None


def _seconds(agent: Agent, s: Settings, stage: Stage) -> Bounds | None:
    is_covered = stage.is_simple and not (s.shared or s.deadline or s.think)
    if not (is_covered and isinstance(agent, LaggingAgent) and _theory(agent, s, stage)):
        return None
    return agent.seconds(stage.rate, stage.seconds_a_label, stage.staff, stage.hold.fixed or 0)


def describe_world(stage: Stage, s: Settings, words: Words) -> list[str]:
    """A phrase for each part of it."""
    parts = []
    if all(isinstance(feed.arrivals, Poisson | Regular) for feed in stage.feeds):
        parts.append(words(f"{_rate(stage.rate)}"))
    if stage.hold.mean:
        parts.append(f"each held for {_about(stage.hold)}")
    desks = zip(stage.oracles, stage.teams, strict=True)
    stages = (", ".join(_oracle(oracle, teams, words)) for oracle, teams in desks)
    parts.append(", then ".join(stages) + (", shared" if s.shared else ""))
    if s.count_acceptances:
        parts.append("the budget counts acceptances")
    if s.period and s.periods:
        parts.append(f"the budget renews for {counted(s.periods, 'period')} of {time(s.period)}")
    return parts


def _oracle(oracle: Oracle, teams: list[Team], words: Words) -> Iterator[str]:
    means = sorted({team.times.mean or 0 for team in teams})
    speed = " to ".join(dict.fromkeys(map(time, (means[0], means[-1]))))
    is_on_shifts = not all(team.shifts.is_always for team in teams)
    staff = counted(oracle.size, "annotator") + (" on shifts" if is_on_shifts else "")
    yield words(f"{staff} at {speed} a label" if means[-1] else "instant labels")
    if oracle.decline:
        yield "some decline" if callable(oracle.decline) else f"{oracle.decline:.0%} decline"
    if oracle.patience is not None and oracle.patience.mean is not None:
        yield f"leaving the queue after {_about(oracle.patience)}"


def _about(times: Times) -> str:
    return f"{'about ' if times.fixed is None else ''}{time(times.mean or 0)}"


def _rate(rate: float) -> str:
    spans = ((1, "a second"), (60, "a minute"), (3600, "an hour"))
    seconds, name = next((span for span in spans if rate * span[0] >= 1), (86400, "a day"))
    count = number(rate * seconds)
    return f"{count} element{'' if count == '1' else 's'} {name}"
