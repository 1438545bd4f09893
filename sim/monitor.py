"""The monitor actor: an anytime estimate of some quantity, written to the trace as it changes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import simpy

from poolstream.agents.elements import Pair
from poolstream.sim.actor import Behaviour, Channel
from poolstream.sim.trace.events import Trace

if TYPE_CHECKING:
    from poolstream.sim.estimate import Estimator


@dataclass(eq=False)
class Monitor:
    """Gives each value of `measure` to its `estimator`; see `World.monitor`."""

    env: simpy.Environment
    name: str
    measure: Callable[..., float]
    estimator: "Estimator"
    trace: Trace

    def __repr__(self) -> str:
        return f"<Monitor {self.name!r}: {self.estimator!r}>"

    def listen(self, inbox: Channel[Pair]) -> Behaviour:
        """Measure each element and response that an oracle reports."""
        while True:
            x, y = yield inbox.get()
            self._record(self.measure(x, y))

    def poll(self, every: float, is_running: Callable[[], bool]) -> Behaviour:
        """Measure at fixed intervals, for as long as the agents run."""
        yield self.env.timeout(every)
        while is_running():
            self._record(self.measure())
            yield self.env.timeout(every)

    def _record(self, value: float) -> None:
        estimator = self.estimator
        estimator.update(value)
        lower, upper = estimator.interval
        self.trace.log(
            self.env.now,
            self.name,
            "estimate",
            count=estimator.count,
            value=estimator.estimate,
            lower=lower,
            upper=upper,
            detail=estimator.estimand,
        )
