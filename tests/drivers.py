"""Running an agent to its end on either driver, with the same elements and tags."""

from poolstream.agents import Live
from poolstream.sim import Feed, Oracle, simulate
from poolstream.sim.chunks import chunks

SLOW = Oracle(annotators=2, label_time=3.0, spread=0.8)


def elements(stream, seed):
    """The (x, y) that the simulator draws with this seed."""
    for chunk in chunks([Feed(stream)], seed):
        yield from zip(chunk.elements.xs.tolist(), chunk.ys.tolist(), strict=True)


def instant(agent, stream, seed):
    return simulate(agent, stream, seed=seed, max_elements=50_000).output


def slow(agent, stream, seed):
    return simulate(agent, stream, seed=seed, oracle=SLOW, max_elements=50_000).output


def feed(live, pairs, every=1):
    """Offer elements, answering the open tickets newest first after every so many."""
    owed = {}
    for count, (x, y) in enumerate(pairs, 1):
        if ticket := live.offer(x):
            owed[ticket] = y
        while owed and count % every == 0:
            live.respond(*owed.popitem())
        if live.done:
            break
    return live


def live_slow(agent, stream, seed):
    return feed(Live(agent, seed, on_drift=None), elements(stream, seed), every=3).output
