"""Running an agent on a real stream, with a journal that survives crashes.

`Live` guards a `Run` with a lock. The run owns the clock, the budget and the `Book` of tickets, and
steps one episode at a time in a `Machine`. Each call is one transaction in the `Journal`.
"""

from poolstream.agents.live.driver import Live
from poolstream.agents.live.journal.read import Contents, read_journal
from poolstream.agents.live.progress import DriftWarning, LiveWarning, Progress
from poolstream.agents.live.tickets import State, Ticket

__all__ = [
    "Contents",
    "DriftWarning",
    "Live",
    "LiveWarning",
    "Progress",
    "State",
    "Ticket",
    "read_journal",
]
