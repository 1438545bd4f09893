"""What a study records of a cell's agents and world, before any run."""

import math

from poolstream.agents.agent import Agent, Guarantee, Setting
from poolstream.scenarios.options import Use
from poolstream.scenarios.report.wording import counted_in, number, time
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.grid import storable
from poolstream.scenarios.studies.records import AgentRecord
from poolstream.scenarios.studies.world_summary import WorldSummary
from poolstream.scenarios.values import counted, with_unit
from poolstream.sim import Poisson, Regular, Words
from poolstream.sim.agent.exactness import LIMITED
from poolstream.sim.oracle.queue import Queue
from poolstream.sim.study.summary import Metric, Unit
from poolstream.sim.times import Times

_CLIP_FACTOR = 10
"""Costs are clipped at this many times their predicted mean, for the two-sided interval."""

_ANY_WAIT = 1e15
"""A range that holds every wait, so that its interval is for the plain mean and starts at 0."""

_SPANS = {"s": "a second", "min": "a minute", "h": "an hour", "d": "a day"}


def describe_agent(
    agent: Agent,
    settings: Settings,
    world: WorldSummary,
    *,
    sharing: int,
    caveats: list[str],
    drift: str | None,
) -> AgentRecord:
    """Describe an agent in a world with `sharing` agents in all. `caveats` are its port's."""
    caveats = [why for why in caveats if why != LIMITED]
    guarantee = Guarantee.NONE if drift or caveats else agent.guarantee
    if drift or agent.guarantee is Guarantee.NONE:
        caveats = []  # They cost it nothing more.
    options = settings.declared()
    took = {}
    for name in settings.meant_for(Use.AGENT, Use.LAW):
        took[name] = getattr(agent, name, options[name].parsed())
    took["reach"] = None
    if agent.setting is Setting.PRECOGNITIVE:
        took["reach"] = settings.reach if agent.reach is None else agent.reach
    took["reference"] = agent.reference_size or None
    theory = agent.cost_with_hold(world.held)
    has_other_budget = settings.count_acceptances or settings.period or settings.spot_checks
    sees_less = agent.setting is Setting.PRECOGNITIVE and took["reach"] != agent.reach
    watches_to_the_end = agent.meets_horizon and (settings.horizon or settings.deadline)
    is_beyond_theory = has_other_budget or world.is_exclusive or sees_less or watches_to_the_end
    if is_beyond_theory or not (theory and math.isfinite(theory.observed)):
        theory = None
    seconds = None
    if theory and world.is_simple and not (settings.shared or settings.deadline or settings.think):
        hold = world.hold.fixed or 0
        seconds = agent.seconds(world.rate, world.seconds_a_label, world.staff, hold)
    return AgentRecord(
        role=agent.role,
        guarantee=guarantee,
        setting=agent.setting,
        settings=storable(took),
        theory=theory,
        metrics=_cost_metrics(agent, settings, world, sharing=sharing),
        seconds=seconds,
        caveats=caveats,
    )


def _cost_metrics(
    agent: Agent, settings: Settings, world: WorldSummary, *, sharing: int
) -> list[Metric]:
    """Each is clipped at a multiple of its mean, as roughly predicted for `sharing` agents."""
    cost = agent.cost()
    periods = settings.periods or 1
    labels = periods * (cost.selected if cost else settings.budget)
    elements: float = periods * settings.pool_size * (settings.budget + 1)
    if cost and cost.kind != "at most":
        elements = periods * cost.observed
    waiting = labels * world.seconds_a_label * sharing + (settings.period or 0) * periods

    def clipped(name: str, mean: float, unit: Unit = Unit.PLAIN) -> Metric:
        limit = float(f"{_CLIP_FACTOR * mean or 1:.3g}")
        return Metric(name, limit, bounded=False, higher_is_better=False, unit=unit)

    seconds = elements / world.rate + waiting
    metrics = [
        clipped("selected", labels),
        clipped("money", labels * world.price + world.wages(0, max(seconds, 1)), Unit.MONEY),
        clipped("observed", elements),
        clipped("missed", waiting * world.rate),
        clipped("duration", seconds, Unit.SECONDS),
        Metric("wait", _ANY_WAIT, higher_is_better=False, unit=Unit.SECONDS),
        Metric("annotator_use", limit=1, unit=Unit.SHARE),
    ]
    if settings.answer_within:
        metrics.append(Metric("service_level", limit=1, unit=Unit.SHARE))
    return metrics


def describe_world(world: WorldSummary, settings: Settings, words: Words) -> list[str]:
    """Return a phrase for each part of it."""
    parts = []
    if all(isinstance(feed.arrivals, Poisson | Regular) for feed in world.feeds):
        parts.append(_rate(world.rate, words))
    if settings.horizon:
        parts.append(f"a horizon of {counted_in(words, settings.horizon, 'element')}")
    if world.hold.mean:
        parts.append(f"each held for {_about(world.hold)}")
    parts.append(", then ".join(_oracle(queue, words) for queue in world.queues))
    if settings.shared:
        parts[-1] += ", shared"
    if settings.count_acceptances:
        parts.append("the budget counts acceptances")
    if settings.period and settings.periods:
        periods = counted(settings.periods, "period")
        parts.append(f"the budget renews for {periods} of {time(settings.period)}")
    return parts


def _oracle(queue: Queue, words: Words) -> str:
    oracle = queue.oracle
    teams = queue.teams
    means = [team.times.mean or 0 for team in teams]
    speed = " to ".join(dict.fromkeys([time(min(means)), time(max(means))]))
    staff = counted_in(words, oracle.size, "annotator")
    if not all(team.shifts.is_always for team in teams):
        staff += " on shifts"
    text = words.format("instant {labels}")
    if any(means):
        text = f"{staff} at {speed} {words.format('{a_label}')}"
    if queue.needs is not None:
        text += f", with a resource for {queue.needs.capacity:,} at a time"
    if callable(oracle.decline):
        text += ", some decline"
    elif oracle.decline:
        text += f", {oracle.decline:.0%} decline"
    if loss := max(team.loss for team in teams):
        text += f", {'' if len(teams) == 1 else 'up to '}{loss:.0%} lost"
    if oracle.patience and oracle.patience.mean is not None:
        text += f", leaving the queue after {_about(oracle.patience)}"
    if oracle.expiry:
        text += f", given up after {time(oracle.expiry)}"
    return text


def _about(times: Times) -> str:
    mean = time(times.mean or 0)
    return f"about {mean}" if times.fixed is None else mean


def _rate(rate: float, words: Words) -> str:
    arrivals, unit = with_unit(rate)
    count = number(arrivals)
    noun = words.format("{element}" if count == "1" else "{elements}")
    return f"{count} {noun} {_SPANS[unit]}"
