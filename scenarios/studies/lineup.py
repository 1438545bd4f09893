"""From the `agents` option to agents, and which settings each of them takes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from poolstream.agents import Agent, Decider, InputError, Role, Secretary
from poolstream.agents.algorithms import AGENTS
from poolstream.agents.episodes.chain import require_period
from poolstream.agents.rule import Rule
from poolstream.scenarios.options import Use
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.values import suggestion
from poolstream.sim import Process


@dataclass(frozen=True)
class Entrant:
    """An agent that lacks only its rule.

    Attributes:
        took: The settings that are passed on to it by name.
        place: Its place in the `agents` option.
        is_users: Whether it was given as code, rather than by name.
    """

    name: str
    make: Callable[..., Agent]
    took: Mapping[str, Any]
    place: int
    is_users: bool

    def agent(self, rule: Rule, settings: Settings) -> Agent:
        """Make the agent, with the settings' pool size and budget."""
        return self.make(
            rule=rule, pool_size=settings.pool_size, budget=settings.budget, **self.took
        )


def lineup(settings: Settings, extra: Mapping[str, type[Agent]]) -> list[Entrant]:
    """Find the agents that the settings list, among the built-in ones and a scenario's `extra`.

    An agent takes each setting that is meant for agents, and that its class has a field for. One
    that is listed again runs again, under a numbered name.
    """
    offered = settings.meant_for(Use.AGENT, Use.LAW)
    names = []
    entrants = []
    for place, spec in enumerate(settings.agents):
        is_users = not isinstance(spec, str)
        name, make = _given(spec) if is_users else _named(spec, extra)
        took = {}
        if not is_users or (isinstance(spec, type) and issubclass(spec, Agent)):
            for field in fields(make.func):
                if offered.get(field.name) is not None:
                    took[field.name] = offered[field.name]
        names.append(name)
        if names.count(name) > 1:
            name += f"#{names.count(name)}"
        entrants.append(Entrant(name, make, took, place, is_users))
    return entrants


def objection(entrant: Entrant, rule: Rule, settings: Settings) -> str | None:
    """Say why an agent cannot be set beside the others, if it cannot."""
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


def require_taken(settings: Settings, entrants: list[Entrant]) -> None:
    """Refuse a setting for agents that none of these takes."""
    for name in settings.changed(Use.AGENT, Use.LAW):
        if not any(name in entrant.took for entrant in entrants):
            names = ", ".join(dict.fromkeys(entrant.name for entrant in entrants))
            raise InputError(f"{name} is set, but none of these agents takes it: {names}")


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
        return name, partial(_decider, spec)
    raise InputError(
        f"{spec!r:.60} is no agent: give an Agent subclass, an object with decide and learn,"
        " or a SimPy process function(env, port)"
    )


def _decider(policy: Any, **basics: Any) -> Agent:
    if isinstance(policy, type):
        wanted = inspect.signature(policy).parameters
        policy = policy(**{name: basics[name] for name in basics if name in wanted})
    return Decider(**basics, policy=policy)
