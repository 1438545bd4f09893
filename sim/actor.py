"""What the simulator's processes share: the clock's precision, and how their errors get out."""

from collections.abc import Generator
from typing import Any

import simpy

Behaviour = Generator[simpy.Event, Any, Any]

SLACK = 1e-12
"""Times this close, relatively, are the same instant: 0.1 + 0.2 seconds is not later than 0.3."""


class ActorFailure(Exception):
    """Carries an error out of a process whole. SimPy would rebuild it from its `args`."""


def spawn(env: simpy.Environment, behaviour: Behaviour) -> simpy.Process:
    def guarded() -> Behaviour:
        try:
            yield from behaviour
        except Exception as error:
            raise ActorFailure(error) from error

    return env.process(guarded())
