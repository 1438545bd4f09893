"""The monitor actor: an anytime estimate of some quantity, written to the trace as it changes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import simpy

from poolstream.agents.elements import Pair
from poolstream.agents.errors import InputError
from poolstream.sim.actor import Behaviour, Channel
from poolstream.sim.agent.port import Port
from poolstream.sim.oracle.actor import Desk
from poolstream.sim.run import Ending
from poolstream.sim.trace.events import Trace

if TYPE_CHECKING:
    from poolstream.sim.estimate import Estimator

_MAY_STOP = "a monitor can stop the run early, so the output need not have the pool's law"


@dataclass(eq=False)
class Monitor:
    """Gives each value of `measure` to its `estimator`; see `World.monitor`."""

    env: simpy.Environment
    name: str
    measure: Callable[..., float]
    estimator: "Estimator"
    trace: Trace
    on: Desk | None = None
    until: Callable[["Estimator"], bool] | None = None
    _ports: list[Port] = field(default_factory=list, init=False)
    """The agents that it will stop."""
    _has_stopped: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        if self.until is not None and not callable(self.until):
            raise InputError(
                "until must be a function of the estimator, such as"
                f" `lambda estimator: estimator.relative_error <= 0.1`, not {self.until!r}"
            )

    def __repr__(self) -> str:
        return f"<Monitor {self.name!r}: {self.estimator!r}>"

    def oversee(self, port: Port) -> None:
        """Take note of an agent, if this monitor is one that stops it.

        Even a run that ends before the monitor acts loses its guarantee, since the runs that do so
        are not a fair sample.
        """
        if self.until is not None and (self.on is None or self.on in port.desks):
            self._ports.append(port)
            if _MAY_STOP not in port.doubts:
                port.doubts.append(_MAY_STOP)
            if self._has_stopped:
                port.finish(reason=Ending.PRECISE)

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
        if self.until is not None and self.until(estimator):
            self._has_stopped = True
            for port in self._ports:
                port.finish(reason=Ending.PRECISE)
