"""A live run's clock, which tells a wrong reading from real downtime.

A time far ahead is believed, since the run may have been down. If it was wrong, the readings
after it say so, and the clock is set back to them. Otherwise the clock never runs back.
"""

from dataclasses import dataclass

RECENT_TIME = 1e9
"""Unix time in 2001. A number that is named like a time and is larger is taken for one."""

LATEST_TIME = 1e11
"""Unix time in the year 5138, or in milliseconds in 1973. A larger time is in a finer unit."""

MOST_SUPPORT = 3
"""So many readings in a row set the clock back, however many agreed with it before."""


@dataclass(slots=True)
class Clock:
    """The run's time, in seconds.

    Attributes:
        now: None before the first reading.
        is_callers: Whether offers give the time, rather than the machine.
        support: The readings that agreed with it, less those that lay far behind it.
    """

    now: float | None = None
    is_callers: bool = False
    support: int = 1

    def is_overruled(self, reading: float, tolerance: float) -> bool:
        """Take a reading into account, and say whether the clock must be set back to it."""
        if self.now is None or reading > self.now + tolerance:
            self.support = 1
        elif reading >= self.now - tolerance:
            self.support = min(self.support + 1, MOST_SUPPORT)
        elif self.support > 1:
            self.support -= 1
        else:
            return True
        return False
