"""Arrival times for the later chunks of an endless stream, each drawn without those before it.

Elements that go by while nobody can see them then cost nothing. A chunk depends on the seed and its
position alone, so every agent still gets the same stream.
"""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.seeds import Tape
from poolstream.sim.source.arrivals import AtRate, LazyGenerator, Regular

_BATCH = 1024
"""The lengths of this many Poisson chunks are drawn at once."""


def times_after(
    arrivals: AtRate,
    rng: LazyGenerator,
    start: int,
    size: int,
    last: float,
    past: Callable[[], float],
) -> Iterator[tuple[int, Array]]:
    """The start and the times of each chunk from position `start`, but for those before `past()`.

    `last` is the time of the element before. Time is measured in mean arrivals, in which a Poisson
    chunk lasts a gamma time, and its elements split that as uniform points do.
    """
    while isinstance(arrivals, Regular):
        skipped = int((arrivals.count_by(past()) - start) // size) - 1
        start += size * max(skipped, 0)
        yield start, arrivals.times(rng, start, size, last)
        start += size
    length_rng, gap_rng = rng().spawn(2)
    gaps = Tape(gap_rng)
    ends = np.array([arrivals.count_by(last)])
    for first in count(step=_BATCH):
        ends = ends[-1] + np.append(0, length_rng.standard_gamma(size, _BATCH).cumsum())
        index = -1
        while True:
            first_needed = int(ends.searchsorted(arrivals.count_by(past()) - 1)) - 1
            index = max(index + 1, first_needed)
            if index >= _BATCH:
                break
            counts = gaps.track(first + index).standard_exponential(size).cumsum()
            counts *= (ends[index + 1] - ends[index]) / counts[-1]
            counts += ends[index]
            yield start + (first + index) * size, arrivals.time_of(counts)
