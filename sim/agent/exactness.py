"""Every reason why a run's output may not have the pool's law.

The proofs need an i.i.d. stream, responses that depend only on their element, and a run that goes
on to its end. Some reasons follow from an agent's own source and oracles. Its `doubts` follow from
its options and from the other agents, so the world adds them to the agent's port.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Protocol

from poolstream.agents.agent import Agent, Guarantee, Role, Setting
from poolstream.agents.errors import InputError
from poolstream.agents.protocol import Notes
from poolstream.sim.oracle.actor import Desk
from poolstream.sim.oracle.staff import LabelNoise, Oracle, Team
from poolstream.sim.source.actor import Source
from poolstream.sim.source.arrivals import Poisson, Schedule, Timestamps
from poolstream.sim.source.chunks import Feed

_WITHIN = "within P(unfinished) of the pool's law"
"""A run with a limit equals the run without it unless it is cut short, which bounds the total
variation distance between their laws. Finished runs alone are no better: finishing selects them."""

LIMITED = f"a limit can cut runs short, so the output is at best {_WITHIN}"


class _Connected(Protocol):
    """An agent in a world, as its port has it."""

    agent: Agent
    source: Source
    desks: Sequence[Desk]
    doubts: list[str]


def claim(guarantee: Guarantee, *, is_limited: bool) -> str:
    """What may be said of an agent's law, given whether a limit can cut its runs short."""
    if guarantee is Guarantee.NONE or not is_limited:
        return guarantee.value
    return guarantee.replace("exact", _WITHIN)


def why_not_exact(port: _Connected, notes: Sequence[str], *, is_finished: bool) -> list[str]:
    """All reasons against a run that has ended with these notes."""
    reasons = []
    if Notes.RELAXED in notes:
        reasons.append("patience ran out")
    elif not port.agent.exact:
        reasons.append(f"the agent is {port.agent.guarantee}")
    reasons += caveats_of(port)
    if Notes.UNSPENT in notes:
        reasons.append(Notes.UNSPENT.value)
    if not is_finished:
        reasons.append("the run is unfinished")
    return reasons


def caveats_of(port: _Connected) -> list[str]:
    """What in its world keeps even an exact agent from the pool's law, in that world's words."""
    oracles = [desk.oracle for desk in port.desks]
    own = [_in_words(port, why) for why in _own_caveats(port.agent, port.source, oracles)]
    return own + port.doubts


def _own_caveats(agent: Agent, source: Source, oracles: Sequence[Oracle]) -> Iterator[str]:
    if any(getattr(feed.stream, "in_order", False) for feed in source.feeds):
        yield "the stream is not i.i.d., as each row comes once"
    if len(source.feeds) > 1 and not all(map(is_steady, source.feeds)):
        yield "the mix of feeds changes over time"
    if source.is_exclusive and source.agents > 1:
        yield "other agents take {elements} from the same source"
    if source.hold and _emulates_with_hold(agent):
        if source.hold.is_by_element:
            yield "how long {an_element} stays depends on the {element}"
        if any(team.times.is_by_element for oracle in oracles for team in oracle.teams):
            yield (
                "how long {a_label} takes depends on the {element}, and decides what is still held"
            )
        if any(oracle.priority for oracle in oracles):
            yield "the queue's order depends on the {elements}, and decides what is still held"
    if any(map(_is_uneven, oracles)):
        yield "{annotators} differ in skill, so a response depends on who is free"
    if any(oracle.patience or oracle.expiry for oracle in oracles):
        yield "a selection can wait too long, so whether it is answered depends on the queue"


def is_steady(feed: Feed) -> bool:
    """Whether its arrivals are a Poisson process with one rate."""
    return isinstance(feed.arrivals, Poisson) and not isinstance(feed.arrivals.rate, Schedule)


def doubt(port: _Connected, why: str) -> None:
    """Note a reason once, if the agent has a guarantee to lose."""
    why = _in_words(port, why)
    if why not in port.doubts and port.agent.guarantee is not Guarantee.NONE:
        port.doubts.append(why)


def doubt_early_ends(port: _Connected, count_acceptances: bool, has_limit: bool) -> None:
    """Note what can stop an agent before its end."""
    agent = port.agent
    if count_acceptances and agent.role is Role.EMULATOR and not agent.keeps_order:
        why = "a budget of acceptances stops it before it orders its {picks}"
        port.doubts.append(_in_words(port, why))
    if has_limit or any(isinstance(feed.arrivals, Timestamps) for feed in port.source.feeds):
        doubt(port, LIMITED)


def doubt_shared_queues(ports: Collection[_Connected]) -> None:
    """Note what it costs agents that another watches their source and can delay their labels.

    Agents delay each other through a queue, or through a chain of agents and queues. The delay
    depends on the elements that the other has seen. That does no harm to an agent that selects
    only what arrives afterwards, unless the other has seen those elements too.
    """
    from networkx.utils import UnionFind

    groups = UnionFind()
    for port in ports:
        for desk in port.desks:
            if desk.needs or any(team.times.fixed != 0 for team in desk.oracle.teams):
                groups.union(port, desk.needs or desk)
    shares = "it shares a source and a queue, so what is still {} depends on the {{elements}}"
    sharing = defaultdict(list)
    for port in ports:
        sharing[port.source, groups[port]].append(port)
    for together in sharing.values():
        seers = sum(_sees_ahead(port.agent) for port in together)
        for port in together:
            other_seers = seers - _sees_ahead(port.agent)
            if other_seers:
                doubt(port, "it shares a queue with an agent that sees ahead")
            if other_seers == len(together) - 1:
                continue
            if _sees_ahead(port.agent):
                doubt(port, shares.format("ahead"))
            elif port.source.hold and _emulates_with_hold(port.agent):
                doubt(port, shares.format("held"))


def require_no_leak(
    agent: Agent, name: str, source: Source, desks: Sequence[Desk], others: Mapping[str, _Connected]
) -> None:
    """Refuse a new agent if the future could reach it, or leave it, through a shared queue."""
    for other, port in others.items():
        shares_both = port.source is source and set(port.desks) & set(desks)
        if shares_both and _sees_ahead(agent) != _sees_ahead(port.agent):
            seer, blind = (name, other) if _sees_ahead(agent) else (other, name)
            raise InputError(
                f"the precognitive agent {seer!r} shares both source and oracle with {blind!r}, so"
                " the queue would leak the future to it and bias its picks. Give it an oracle of"
                " its own, or set allow_leak"
            )


def _in_words(port: _Connected, template: str) -> str:
    return port.desks[0].trace.words.format(template)


def _emulates_with_hold(agent: Agent) -> bool:
    return agent.uses_hold and agent.role is Role.EMULATOR


def _sees_ahead(agent: Agent) -> bool:
    return agent.setting is Setting.PRECOGNITIVE


def _is_uneven(oracle: Oracle) -> bool:
    first, *others = oracle.teams
    return any(_skill(team) != _skill(first) for team in others)


def _skill(team: Team) -> tuple[object, float]:
    if isinstance(team.respond, LabelNoise) and not team.respond.rate:
        return None, team.loss
    return team.respond, team.loss
