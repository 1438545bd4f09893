"""The far part of an endless stream, in chunks that can be drawn without those before them.

Elements that go by while nobody can see them then cost nothing. A chunk depends on the seed and its
position alone, so every agent still gets the same stream.
"""

from collections.abc import Callable, Iterator

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.seeds import Tape
from poolstream.sim.source.arrivals import Poisson, Regular, Schedule

_ENDS_AT_ONCE = 1024


def far_times(
    arrivals: Poisson | Regular,
    clock: Callable[[], np.random.Generator],
    first: int,
    size: int,
    last: float,
    past: Callable[[], float],
) -> Iterator[tuple[int, Array]]:
    """The start and the times of each chunk from position `first`, but for those before `past()`.

    `last` is the time of the element before. The work is done in mean arrivals, in which a Poisson
    chunk lasts a gamma time, and its elements split that as uniform points do.
    """
    rate = arrivals.rate

    def mean_by(time: float) -> float:
        return rate.count_by(max(time, 0)) if isinstance(rate, Schedule) else time * rate

    if isinstance(arrivals, Regular):
        start = first
        while True:
            start += size * max(int((mean_by(past()) - start) // size) - 1, 0)
            yield start, arrivals.times(clock, start, size, 0.0)
            start += size
    lengths, inner = clock().spawn(2)
    tape, ends, number = Tape(inner), np.array([mean_by(last)]), 0
    while True:
        ends = ends[-1] + np.append(0, lengths.standard_gamma(size, _ENDS_AT_ONCE).cumsum())
        place = 0
        while (
            place := max(place, int(ends.searchsorted(mean_by(past()) - 1)) - 1)
        ) < _ENDS_AT_ONCE:
            counts = tape.track(number + place).standard_exponential(size).cumsum()
            counts *= (ends[place + 1] - ends[place]) / counts[-1]
            counts += ends[place]
            times = rate.time_of(counts) if isinstance(rate, Schedule) else counts / rate
            yield first + (number + place) * size, times
            place += 1
        number += _ENDS_AT_ONCE
