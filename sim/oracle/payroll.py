"""Who pays an oracle's hourly wages."""

from itertools import pairwise

from poolstream.sim.oracle.shifts import WEEK
from poolstream.sim.oracle.staff import Oracle
from poolstream.sim.trace.events import Event, Trace

_LONGEST_ITEMISED = 20 * WEEK
"""A longer stretch is one event, and not one for each shift, so that traces stay small."""


class Payroll:
    """At each moment, the wages are split equally among the agents whose runs are going on.

    So the shares add up to the wages for the time in which any agent ran, and nobody pays for time
    before its start or after its end. Each charge is an event in the trace.
    """

    def __init__(self, name: str, oracle: Oracle, trace: Trace):
        self._name = name
        self._oracle = oracle
        self._trace = trace
        self._charges: dict[str, list[float]] = {}
        self._charged_until = 0.0

    def join(self, agent: str, now: float) -> None:
        """Charge an agent from now on."""
        self._charge_until(now)
        self._charges[agent] = []

    def leave(self, agent: str, now: float) -> list[float]:
        """Stop charging an agent, and return the amounts that it was charged."""
        self._charge_until(now)
        return self._charges.pop(agent)

    def _charge_until(self, now: float) -> None:
        if self._charges and now > self._charged_until:
            for start, end in pairwise(self._changes(self._charged_until, now)):
                self._charge(start, end)
        self._charged_until = now

    def _changes(self, start: float, end: float) -> list[float]:
        """Two moments, and those between them at which someone with a wage comes or goes."""
        moments = {start, end}
        if end - start <= _LONGEST_ITEMISED:
            for team in self._oracle.teams:
                if team.hourly_wage:
                    moments.update(*team.shifts.between(start, end))
        return sorted(map(float, moments))

    def _charge(self, start: float, end: float) -> None:
        share = self._oracle.wages(start, end) / len(self._charges)
        if share:
            for agent, charges in self._charges.items():
                charges.append(share)
                event = Event(start, end, self._name, "wages", peer=agent, value=share)
                self._trace.events.append(event)
