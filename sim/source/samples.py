"""Samples of a source's feeds, which say what to expect of a run and nothing of its stream."""

from collections.abc import Sequence

import numpy as np

from poolstream.agents.elements import Elements, join
from poolstream.sim.source.chunks import Feed
from poolstream.sim.source.streams import Table
from poolstream.sim.times import Times

_SAMPLE = 200


def sample_of(
    feeds: Sequence[Feed], size: int, rng: np.random.Generator, weights: Sequence[float] = ()
) -> Elements:
    """Independent draws from the feeds' streams, mixed by any weights or else by their mean rates.

    A table that is replayed gives its rows at random, and so tells nothing of their order.
    """
    rates = np.array(weights if any(weights) else [feed.mean_rate for feed in feeds])
    parts = []
    for feed, count in zip(feeds, rng.multinomial(size, rates / rates.sum()), strict=True):
        stream = feed.stream
        if isinstance(stream, Table):
            stream = stream.subset(np.arange(len(stream)))
        if count:
            values, ys, rows = stream.take(rng, 0, int(count))
            parts.append(Elements(values, np.zeros(len(ys)), np.arange(len(ys)), rows))
    sample = join(parts)
    return sample[rng.permutation(len(sample))]


def typical(times: Times, feeds: Sequence[Feed]) -> Times:
    """The same times, or a sample of them if they depend on the element."""
    if not times.is_by_element:
        return times
    rng = np.random.default_rng(0)
    sample = sample_of(feeds, _SAMPLE, rng)
    drawn = [times.draw(rng, sample.x(offset)) for offset in range(len(sample))]
    return Times("sample", drawn, may_be_endless=True)
