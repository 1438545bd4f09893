"""Telling a wrong clock reading from real downtime.

A time far ahead is believed, since the run may have been down. If it was wrong, the readings
after it say so, and the clock is set back to them.
"""

import math
from collections.abc import Iterable

MOST_SUPPORT = 3
"""So many readings in a row set the clock back, however many agreed with it before."""


class ClockCheck:
    """Counts the readings that agree with a run's clock, less those that lie far behind it.

    Args:
        spans: The run's hold, period and expiry, of which the shortest says what is far.
    """

    def __init__(self, spans: Iterable[float | None]):
        given = [span for span in spans if span]
        self._tolerance = math.inf
        if given:
            self._tolerance = max(60.0, min(3600.0, *given))
        self._support = 1

    def overrules(self, reading: float, clock: float) -> bool:
        """Take a reading into account, and say whether the clock must be set back to it."""
        if reading > clock + self._tolerance:
            self._support = 1
        elif reading >= clock - self._tolerance:
            self._support = min(self._support + 1, MOST_SUPPORT)
        elif self._support > 1:
            self._support -= 1
        else:
            return True
        return False
