"""What, in a world, keeps an exact agent from having the pool's law."""

from collections.abc import Iterator, Sequence

from poolstream.agents.agent import Agent, Guarantee, Setting
from poolstream.agents.algorithms.swap import Swap
from poolstream.sim.oracle.staff import LabelNoise, Oracle, Team
from poolstream.sim.source.actor import Source
from poolstream.sim.source.arrivals import Poisson, Schedule
from poolstream.sim.source.chunks import Feed

WITHIN = "within P(unfinished) of the pool's law"
"""A run with a limit equals the run without it unless it is cut short, which bounds the total
variation distance between their laws. Finished runs alone are no better: finishing selects them."""

LIMITED = f"a limit can cut runs short, so the output is at best {WITHIN}"


def claim(guarantee: Guarantee, *, is_limited: bool) -> str:
    """What may be said of an agent's law, given whether a limit can cut its runs short."""
    if guarantee is Guarantee.NONE or not is_limited:
        return guarantee.value
    return guarantee.replace("exact", WITHIN)


def caveats(agent: Agent, source: Source, oracles: Sequence[Oracle]) -> Iterator[str]:
    """The proofs need an i.i.d. stream, and responses that depend only on their element."""
    if any(getattr(feed.stream, "in_order", False) for feed in source.feeds):
        yield "the stream comes in a fixed order"
    if len(source.feeds) > 1 and not all(map(is_steady, source.feeds)):
        yield "the mix of feeds changes over time"
    if source.is_exclusive and source.agents > 1:
        yield "other agents take elements from the same source"
    if isinstance(agent, Swap) and source.hold is not None and source.hold.is_by_element:
        yield "how long an element stays depends on the element"
    teams = [team for oracle in oracles for team in oracle.teams]
    if _uses_hold(agent, source) and any(team.times.is_by_element for team in teams):
        yield "how long a label takes depends on the element, and decides what is still held"
    if any(map(_is_uneven, oracles)):
        yield "annotators differ in skill, so a response depends on who is free"
    if any(oracle.max_wait is not None or oracle.expiry is not None for oracle in oracles):
        yield "a selection can wait too long, so whether it is answered depends on the queue"


def caveat_beside(agent: Agent, other: Agent, source: Source) -> str | None:
    """What it costs an agent that `other` watches the same source and can delay its labels.

    The delay depends on the elements that `other` has seen. That does no harm to an agent that
    selects only what arrives afterwards, unless `other` has seen those elements too.
    """
    if other.setting is Setting.PRECOGNITIVE:
        return "it shares a queue with an agent that sees ahead"
    if agent.setting is Setting.PRECOGNITIVE:
        return "it shares a source and a queue, so what is still ahead depends on the elements"
    if _uses_hold(agent, source):
        return "it shares a source and a queue, so what is still held depends on the elements"
    return None


def _uses_hold(agent: Agent, source: Source) -> bool:
    return isinstance(agent, Swap) and source.hold is not None


def _is_uneven(oracle: Oracle) -> bool:
    first, *others = oracle.teams
    return any(_skill(team) != _skill(first) for team in others)


def _skill(team: Team) -> tuple[object, float]:
    is_flawless = isinstance(team.respond, LabelNoise) and not team.respond.rate
    return None if is_flawless else team.respond, team.loss


def is_steady(feed: Feed) -> bool:
    return isinstance(feed.arrivals, Poisson) and not isinstance(feed.arrivals.rate, Schedule)
