"""The monitor actor: an anytime estimate of some quantity, written to the trace as it changes."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import simpy

from poolstream.agents.elements import Pair
from poolstream.sim.actor import Behaviour
from poolstream.sim.channel import Channel
from poolstream.sim.oracle.actor import Desk
from poolstream.sim.trace.events import Event, Trace

if TYPE_CHECKING:
    from poolstream.sim.estimate import Estimator


class Monitor:
    """Values inside a run are seldom i.i.d., since each pick depends on the last.

    So the default estimator is `DriftingMean`, for values from 0 to 1, which does not need that.
    """

    def __init__(
        self,
        env: simpy.Environment,
        name: str,
        measure: Callable[..., float],
        estimator: "Estimator | None",
        trace: Trace,
    ):
        from poolstream.sim.estimate import DriftingMean

        self.name = name
        self.estimator = DriftingMean() if estimator is None else estimator
        self._env, self._measure, self._trace = env, measure, trace

    def __repr__(self) -> str:
        return f"<Monitor {self.name!r}: {self.estimator!r}>"

    def listen(self, desk: Desk) -> Behaviour:
        inbox: Channel[Pair] = Channel(self._env)
        desk.listeners.append(inbox)
        while True:
            self._record(self._measure(*(yield inbox.get())))

    def poll(self, every: float, running: Callable[[], bool]) -> Behaviour:
        yield self._env.timeout(every)
        while running():
            self._record(self._measure())
            yield self._env.timeout(every)

    def _record(self, value: float) -> None:
        estimator, now = self.estimator, self._env.now
        estimator.update(value)
        lower, upper = estimator.interval
        self._trace.add(
            Event(
                now,
                now,
                self.name,
                "estimate",
                count=estimator.count,
                value=estimator.estimate,
                lower=lower,
                upper=upper,
                detail=estimator.estimand,
            )
        )
