"""Running an agent to its end on either driver, with the same elements and tags."""

import heapq
from itertools import accumulate

import numpy as np

from poolstream.agents import Live
from poolstream.sim import Feed, Oracle, Poisson, simulate
from poolstream.sim.source.chunks import chunks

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
    return feed(
        Live(agent, seed, wait_forever=True, on_drift=None), elements(stream, seed), every=3
    ).output


def held(agent, stream, seed, hold):
    world = {"arrivals": Poisson(1), "oracle": SLOW, "hold": hold, "max_elements": 50_000}
    return simulate(agent, stream, seed=seed, **world).output


def feed_timed(live, arrivals, delay):
    """Offer each (time, (x, y)), and answer each ticket `delay()` after it was issued."""
    ys, due, issued = [], [], 0

    def catch_up(now, until):
        nonlocal issued
        while True:
            for selection in live.selections_after(issued):
                issued += 1
                heapq.heappush(due, (now + delay(), issued, ys[selection.position]))
            if not due or due[0][0] > until:
                return
            now, ticket, y = heapq.heappop(due)
            live.respond(ticket, y, time=now)

    last = 0
    for time, (x, y) in arrivals:
        catch_up(last, time)
        if live.done:
            break
        ys.append(y)
        live.offer(x, time=time)
        last = time
    return live


def live_held(agent, stream, seed, hold):
    rng = np.random.default_rng(seed)
    times = accumulate(iter(rng.exponential, None))
    live = Live(agent, seed, hold=hold, wait_forever=True, on_drift=None)
    arrivals = zip(times, elements(stream, seed), strict=False)
    return feed_timed(live, arrivals, lambda: rng.exponential(3)).output
