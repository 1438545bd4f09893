"""From the `agents` option to agents."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from poolstream.agents.agent import Agent
from poolstream.agents.catalogue import AGENTS, build
from poolstream.agents.decider import Decider
from poolstream.agents.errors import InputError
from poolstream.agents.secretary import Secretary
from poolstream.scenarios.scenario import Context
from poolstream.scenarios.values import suggestion
from poolstream.sim.process import Process


@dataclass(frozen=True)
class Entrant:
    """A way to make an agent for any rule and sizes. `own` marks a user's code."""

    name: str
    kind: Any
    fixed: Mapping[str, Any]
    own: bool = False

    def make(self, settings: Mapping[str, Any]) -> Agent:
        kind = self.kind
        basics = {key: settings[key] for key in ("rule", "pool_size", "budget")}
        if isinstance(kind, Agent):
            return replace(kind, **basics)
        if isinstance(kind, type) and issubclass(kind, Agent):
            return build(kind, {**settings, **self.fixed})
        if inspect.isgeneratorfunction(kind):
            return Process(**basics, behaviour=kind)
        if isinstance(kind, type):
            wanted = inspect.signature(kind).parameters
            kind = kind(**{key: value for key, value in basics.items() if key in wanted})
        return Decider(**basics, policy=kind)


def lineup(specs: list[Any], extra: Mapping[str, type[Agent]], context: Context) -> list[Entrant]:
    """An agent that is listed again runs again, under a numbered name."""
    known = AGENTS | {name: (kind, dict[str, Any]()) for name, kind in extra.items()}
    entrants = [_entrant(context.load(spec), known) for spec in specs]
    names = [entrant.name for entrant in entrants]
    return [
        replace(entrant, name=f"{entrant.name}#{earlier + 1}") if earlier else entrant
        for i, entrant in enumerate(entrants)
        for earlier in [names[:i].count(entrant.name)]
    ]


def _entrant(spec: Any, known: Mapping[str, tuple[type[Agent], dict[str, Any]]]) -> Entrant:
    if isinstance(spec, str):
        name = spec.lower().replace("_", "-")
        if name in known:
            return Entrant(name, *known[name])
        if (
            name.startswith("secretary-")
            and (cutoff := name.removeprefix("secretary-")).isdecimal()
        ):
            return Entrant(name, Secretary, {"strategy": int(cutoff)})
        raise InputError(f"unknown agent {spec!r}; {suggestion(spec, known)}")
    is_agent = isinstance(spec, Agent) or (isinstance(spec, type) and issubclass(spec, Agent))
    if not (is_agent or inspect.isgeneratorfunction(spec) or hasattr(spec, "decide")):
        raise InputError(
            f"{spec!r:.60} is no agent: give an Agent subclass, an object with decide and learn,"
            " or a SimPy process function(env, port)"
        )
    name = spec.name if isinstance(spec, Agent) else getattr(spec, "__name__", type(spec).__name__)
    return Entrant(name, spec, {}, own=True)
