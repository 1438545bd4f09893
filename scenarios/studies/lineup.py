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
from poolstream.sim.agent.process import Process


@dataclass(frozen=True)
class Entrant:
    """An agent that lacks only its rule. `took` holds the settings passed on to it by name."""

    name: str
    make: Callable[..., Agent]
    took: Mapping[str, Any]
    is_users: bool = False
    place: int = 0
    """Its place in the `agents` option."""

    def agent(self, rule: Rule, settings: Settings) -> Agent:
        sizes = {"pool_size": settings.pool_size, "budget": settings.budget}
        return self.make(rule=rule, **sizes, **self.took)


def lineup(settings: Settings, extra: Mapping[str, type[Agent]]) -> list[Entrant]:
    """An agent that is listed again runs again, under a numbered name.

    An agent takes each setting that is meant for agents, and that its class has a field for.
    """
    known = AGENTS | {name: (kind, dict[str, Any]()) for name, kind in extra.items()}
    offered = {k: v for k, v in settings.meant_for(Use.AGENT, Use.LAW).items() if v is not None}
    entrants: list[Entrant] = []
    for place, spec in enumerate(settings.agents):
        entrant = replace(_entrant(spec, known, offered), place=place)
        if earlier := sum(e.name.partition("#")[0] == entrant.name for e in entrants):
            entrant = replace(entrant, name=f"{entrant.name}#{earlier + 1}")
        entrants.append(entrant)
    return entrants


def objection(entrant: Entrant, rule: Rule, settings: Settings) -> str | None:
    """Why an agent cannot be set beside the others, if it cannot."""
    try:
        agent = entrant.agent(rule, settings)
        if settings.period is not None:
            require_period(agent, settings.period)
    except InputError as error:
        return str(error)
    missed = [name for name in settings.changed(Use.LAW) if name not in entrant.took]
    if missed and agent.role is not Role.RANDOM:
        return f"it cannot take {missed[0]}"
    return None


def require_taken(settings: Settings, entrants: list[Entrant]) -> None:
    for name in settings.changed(Use.AGENT, Use.LAW):
        if not any(name in entrant.took for entrant in entrants):
            names = ", ".join(dict.fromkeys(entrant.name for entrant in entrants))
            raise InputError(f"{name} is set, but none of these agents takes it: {names}")


def _entrant(
    spec: Any, known: Mapping[str, tuple[type[Agent], dict[str, Any]]], offered: Mapping[str, Any]
) -> Entrant:
    def of_class(name: str, kind: type[Agent], fixed: Mapping[str, Any]) -> Entrant:
        took = {f.name: offered[f.name] for f in fields(kind) if f.name in offered}
        return Entrant(name, partial(kind, **fixed), took, is_users=not isinstance(spec, str))

    if isinstance(spec, str):
        name = spec.lower().replace("_", "-")
        cutoff = name.removeprefix("secretary-")
        if name in known:
            return of_class(name, *known[name])
        if cutoff != name and cutoff.isdecimal():
            return of_class(name, Secretary, {"strategy": int(cutoff)})
        raise InputError(f"unknown agent {spec!r}; {suggestion(spec, known)}")
    if isinstance(spec, Agent):
        return Entrant(spec.name, partial(replace, spec), {}, is_users=True)
    name = getattr(spec, "__name__", type(spec).__name__)
    if isinstance(spec, type) and issubclass(spec, Agent):
        return of_class(name, spec, {})
    if inspect.isgeneratorfunction(spec):
        return Entrant(name, partial(Process, behaviour=spec), {}, is_users=True)
    if hasattr(spec, "decide"):
        return Entrant(name, partial(_decider, spec), {}, is_users=True)
    raise InputError(
        f"{spec!r:.60} is no agent: give an Agent subclass, an object with decide and learn,"
        " or a SimPy process function(env, port)"
    )


def _decider(policy: Any, **basics: Any) -> Agent:
    if isinstance(policy, type):
        wanted = inspect.signature(policy).parameters
        policy = policy(**{key: value for key, value in basics.items() if key in wanted})
    return Decider(**basics, policy=policy)
