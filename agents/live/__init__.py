"""Running an agent on a real stream, with a journal that survives crashes.

`Live` is what users call. Each call is one of its `Transactions` on the `LiveRun`, which owns the
`RunState` and steps the agent with a `Stepper`. After each, the `Journal` writes what has changed.
"""

from poolstream.agents.ledger import State, Ticket
from poolstream.agents.live.announcer import DriftWarning, LiveWarning
from poolstream.agents.live.driver import Live
from poolstream.agents.live.journal.read import read_journal
from poolstream.agents.live.progress import Progress
from poolstream.agents.live.state import RunState

__all__ = [
    "DriftWarning",
    "Live",
    "LiveWarning",
    "Progress",
    "RunState",
    "State",
    "Ticket",
    "read_journal",
]
