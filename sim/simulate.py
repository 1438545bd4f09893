"""One agent on one stream, in one call."""

from collections.abc import Sequence
from typing import Any

from poolstream.agents.agent import Agent
from poolstream.sim.oracle.staff import Oracle
from poolstream.sim.run import Run
from poolstream.sim.source.arrivals import ONE_A_SECOND, Arrivals
from poolstream.sim.source.chunks import Feed
from poolstream.sim.source.streams import Stream
from poolstream.sim.times import Law
from poolstream.sim.world import INSTANT, World


def simulate(
    agent: Agent,
    stream: Stream,
    *,
    seed: int = 0,
    arrivals: Arrivals = ONE_A_SECOND,
    oracle: Oracle | Sequence[Oracle] = INSTANT,
    hold: Law = 0,
    horizon: int | None = None,
    scan_block: int | None = None,
    scores: bool = False,
    **options: Any,
) -> Run:
    """Run one agent on one stream: by default an element a second, and instant responses.

    Args:
        agent: The algorithm.
        stream: A `Sampler` or a `Table`.
        seed: The seed of everything.
        arrivals: When elements come: `Regular`, `Poisson` or `Timestamps`.
        oracle: Who answers, how fast and at what price. Several are stages.
        hold: The seconds for which an element stays selectable; see `World.source`.
        horizon: Exactly so many elements come, and the agent knows it.
        scan_block: How many elements a predicate gets at once. It changes no result.
        scores: Put in the trace a sample of the scores that pass, for `plots.scores`.
        options: `foresight`, `deadline`, `max_elements`, `think`, `count_acceptances`, `period`,
            `periods` and `spot_checks`, as for `World.agent`.

    >>> from poolstream.agents import First
    >>> from poolstream.sim.demo import highest, uniform
    >>> run = simulate(First(highest, 5, 2), uniform, oracle=Oracle(label_time=10))
    >>> run.observed, run.missed, run.duration
    (2, 18, 21.0)
    """
    world = World(seed)
    world.trace.wants_scores = scores
    source = world.source(Feed(stream, arrivals), hold=hold, horizon=horizon, scan_block=scan_block)
    first, *later = [oracle] if isinstance(oracle, Oracle) else oracle
    desks = [world.oracle(first)]
    for number, stage in enumerate(later, start=2):
        desks.append(world.oracle(stage, name=f"oracle {number}"))
    world.agent(agent, source, desks, **options)
    (run,) = world.run().values()
    source.buffer.close()
    return run
