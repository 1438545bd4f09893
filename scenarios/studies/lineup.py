"""From the `agents` option to agents, and which settings each of them takes."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from poolstream.agents import Agent, Decider, InputError, Role, Secretary, Setting
from poolstream.agents.algorithms import AGENTS
from poolstream.agents.episodes.chain import require_period
from poolstream.agents.rule import Rule
from poolstream.scenarios.options import Use
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.values import mean_rate, suggestion
from poolstream.sim import Process

_MOST_PACED = 1_000_000
"""Paced reads on to the end, so it joins a default line-up only for so many elements a run."""

HINDSIGHT = "hindsight, from the distribution of rows that are yet to be replayed"


@dataclass(frozen=True)
class Entrant:
    """An agent that lacks only its rule.

    Attributes:
        takes: The names of the settings that it can be given.
        took: Those that are set, with their values.
        place: Its place in the `agents` option.
        is_users: Whether it was given as code, rather than by name.
    """

    name: str
    make: Callable[..., Agent]
    takes: Collection[str]
    took: Mapping[str, Any]
    place: int
    is_users: bool

    def agent(self, rule: Rule, settings: Settings) -> Agent:
        """Make the agent, with the settings' pool size and budget, as far as a horizon has room."""
        agent = self.make(
            rule=rule, pool_size=settings.pool_size, budget=settings.budget, **self.took
        )
        return _within(agent, settings.horizon) if settings.horizon else agent


def _within(agent: Agent, horizon: int) -> Agent:
    """A reference counts against the horizon. One that the user did not size gets at most half."""
    if agent.reference_size + agent.pool_size <= horizon:
        return agent
    if agent.reference is None and agent.reference_size:
        room = min(horizon // 2, horizon - agent.budget)
        agent = replace(agent, reference=min(agent.reference_size, room))
    left = horizon - agent.reference_size
    if left < agent.budget:
        raise InputError(
            f"a reference of {agent.reference_size:,} leaves too little of the horizon of"
            f" {horizon:,} for a budget of {agent.budget:,}"
        )
    return replace(agent, pool_size=min(agent.pool_size, left))


def suited_to_end(settings: Settings, given: Mapping[str, Any]) -> Settings:
    """Make the pool and the line-up suit the run's end, unless the user has `given` them."""
    if given.get("agents") is None:
        more = [name for name in _made_for(settings) if name not in settings.agents]
        settings = replace(settings, agents=[*settings.agents, *more])
    if not settings.horizon:
        return settings
    if given.get("pool_size") is None:
        settings = replace(settings, pool_size=settings.horizon)
    for name in ("budget", "pool_size"):
        if getattr(settings, name) > (settings.horizon or 0):
            raise InputError(
                f"{name} {getattr(settings, name):,} is more than the horizon of"
                f" {settings.horizon:,}"
            )
    return settings


def _made_for(settings: Settings) -> list[str]:
    """The agents that are built for a run's kind of end."""
    if settings.horizon:
        return ["paced", "rolling", "dynamic", "kleinberg"]
    if settings.shared or settings.max_elements:  # It would slow the others, or meet the cap.
        return []
    seconds = settings.deadline or (settings.period or 0) * (settings.periods or 0)
    return ["paced"] if 0 < seconds * mean_rate(settings.rate) <= _MOST_PACED else []


def lineup(settings: Settings, extra: Mapping[str, type[Agent]]) -> list[Entrant]:
    """Find the agents that the settings list, among the built-in ones and a scenario's `extra`.

    An agent takes each setting that is meant for agents, and that its class has a field for. One
    that is listed again runs again, under a numbered name.
    """
    offered = settings.meant_for(Use.AGENT, Use.LAW)
    if isinstance(offered["reach"], str):  # Only the channel counts in time.
        del offered["reach"]
    names = []
    entrants = []
    for place, spec in enumerate(settings.agents):
        is_users = not isinstance(spec, str)
        name, make = _given(spec) if is_users else _named(spec, extra)
        takes = ["lag"] if make.func is Decider else []
        if not is_users or (isinstance(spec, type) and issubclass(spec, Agent)):
            takes = [field.name for field in fields(make.func)]
        took = {key: offered[key] for key in takes if offered.get(key) is not None}
        names.append(name)
        if names.count(name) > 1:
            name += f"#{names.count(name)}"
        entrants.append(Entrant(name, make, takes, took, place, is_users))
    return entrants


def suitable(
    entrants: list[Entrant], rule: Rule, settings: Settings, held: float
) -> tuple[list[Entrant], list[str]]:
    """Keep the agents that suit a world whose hold spans `held` elements. Say why the rest do not.

    All are kept if the settings are at fault, so that making or running them shows how.
    """
    if _objection(entrants[0], rule, settings):
        return entrants, []
    by_objection = defaultdict(list)
    for entrant in entrants:
        why = _objection(entrant, rule, settings)
        by_objection[why or _misfit(entrant.agent(rule, settings), settings, held)].append(entrant)
    kept = by_objection.pop(None, None)
    if not kept:
        return entrants, []
    reasons = []
    for why, dropped in by_objection.items():
        if why and len(dropped) > 1:
            why = re.sub("^it ", "each ", why)
        reasons.append(f"Not run: {', '.join(each.name for each in dropped)}, as {why}.")
    return kept, reasons


def _objection(entrant: Entrant, rule: Rule, settings: Settings) -> str | None:
    """Why an agent cannot take the settings, if it cannot."""
    try:
        agent = entrant.agent(rule, settings)
        if settings.period:
            require_period(agent, settings.period)
    except InputError as error:
        return str(error)
    for name in settings.changed(Use.LAW):
        if name not in entrant.took and agent.role is not Role.RANDOM:
            return f"it cannot take {name}"
    return None


def _misfit(agent: Agent, settings: Settings, held: float) -> str | None:
    """Why an agent does not suit the world, if it does not."""
    may_see_ahead = not settings.shared or (settings.allow_leak and not settings.exclusive)
    if agent.setting is Setting.PRECOGNITIVE and not may_see_ahead:
        return "it would see ahead on a shared source"
    if has_hindsight(agent, settings):
        return f"it would have {HINDSIGHT}"
    cost = agent.cost_with_hold(held) or agent.cost()
    if not (settings.horizon and cost):
        return None
    needed = cost.observed
    if agent.has_loose_bound:
        needed = agent.pool_size * (agent.budget + 1)
    if settings.exclusive and agent.setting is Setting.POOL:
        needed += settings.budget * (len(settings.agents) - 1)  # What its rivals take is gone.
    return "it cannot finish within the horizon" if needed > settings.horizon else None


def has_hindsight(agent: Agent, settings: Settings) -> bool:
    """Whether the distribution that an agent is given is that of the very rows that will come."""
    return agent.needs_sample and getattr(settings, "replay", False)


def require_taken(
    settings: Settings, entrants: list[Entrant], agents: Iterable[Agent] = ()
) -> None:
    """Refuse a setting that nobody takes. Any of the `agents` that sees ahead takes reach."""
    taken = {name for entrant in entrants for name in entrant.took}
    if any(agent.setting is Setting.PRECOGNITIVE for agent in agents):
        taken.add("reach")
    for name in settings.changed(Use.AGENT, Use.LAW):
        if name not in taken:
            names = ", ".join(dict.fromkeys(entrant.name for entrant in entrants))
            raise InputError(f"{name} is set, but none of these agents takes it: {names}")
    changed = settings.changed(Use.WORLD)
    if settings.staff and "staff" not in changed:
        for name in changed:
            if all(name in entry for entry in settings.staff):
                raise InputError(f"{name} has no effect, as all staff have their own; give staff")


def _named(spec: str, extra: Mapping[str, type[Agent]]) -> tuple[str, Any]:
    """Its name, and a `partial` of its class."""
    name = spec.lower().replace("_", "-")
    cutoff = name.removeprefix("secretary-")
    if name in extra:
        return name, partial(extra[name])
    if name in AGENTS:
        kind, fixed = AGENTS[name]
        return name, partial(kind, **fixed)
    if cutoff != name and cutoff.isdecimal():
        return name, partial(Secretary, strategy=int(cutoff))
    raise InputError(f"unknown agent {spec!r}; {suggestion(spec, [*AGENTS, *extra])}")


def _given(spec: Any) -> tuple[str, Any]:
    """Its name, and a `partial` that makes it."""
    if isinstance(spec, Agent):
        return spec.name, partial(replace, spec)
    name = getattr(spec, "__name__", type(spec).__name__)
    if isinstance(spec, type) and issubclass(spec, Agent):
        return name, partial(spec)
    if inspect.isgeneratorfunction(spec):
        return name, partial(Process, behaviour=spec)
    if hasattr(spec, "decide"):
        return name, partial(Decider, policy=spec)
    raise InputError(
        f"{spec!r:.60} is no agent: give an Agent subclass, an object with decide and learn,"
        " or a SimPy process function(env, port)"
    )
