"""Checking that an agent does not use the future.

A predicate is shown blocks of elements, some of which have not arrived yet. Nothing can stop it
from using them, but then its run changes when blocks hold one element.
"""

from itertools import zip_longest
from typing import Any

from poolstream.agents.agent import Agent
from poolstream.agents.errors import ProtocolError
from poolstream.sim.simulate import simulate
from poolstream.sim.source.streams import Stream
from poolstream.sim.trace.events import Trace


def check_causality(agent: Agent, stream: Stream, *, runs: int = 3, **options: Any) -> None:
    """Raise `ProtocolError` if the scan block changes a run. `options` go to `simulate`."""
    for seed in range(runs):
        usual = simulate(agent, stream, seed=seed, **options)
        single = simulate(agent, stream, seed=seed, scan_block=1, **options)
        require_same(agent.name, usual.trace, single.trace)


def require_same(name: str, usual: Trace, single: Trace) -> None:
    """Raise unless a run has the same trace when its blocks hold a `single` element."""
    for first, second in zip_longest(usual.steps(), single.steps()):
        if first != second:
            raise ProtocolError(
                f"agent {name!r} acts differently at time {(first or second).time:g} when shown"
                " one element at a time. Its predicates use later elements or keep state, or"
                " it has randomness that does not come from its rng"
            )
