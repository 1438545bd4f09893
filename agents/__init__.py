"""Selection algorithms, the rules that they emulate, and the driver for live streams."""

if __name__ != "poolstream.agents":
    raise ImportError("import this package as poolstream.agents, after `pip install .`")

from poolstream.agents import theory
from poolstream.agents.agent import Agent, Cost, Setting
from poolstream.agents.decider import Decider
from poolstream.agents.elements import Elements
from poolstream.agents.errors import (
    InputError,
    JournalError,
    PoolstreamError,
    ProtocolError,
    RuleError,
)
from poolstream.agents.first import First
from poolstream.agents.general import General
from poolstream.agents.live import DriftWarning, Live
from poolstream.agents.lookahead import Lookahead
from poolstream.agents.nowait import NoWait
from poolstream.agents.pool import Pool
from poolstream.agents.protocol import Attempt, Await, Keep, Note, Observe, Peek, Select
from poolstream.agents.quantile import QuantileFilter
from poolstream.agents.rule import STOP, BlackBox, BlackBoxRule, Utility, UtilityRule
from poolstream.agents.secretary import Secretary
from poolstream.agents.swap import Swap
from poolstream.agents.wait import Wait

__all__ = [
    "STOP",
    "Agent",
    "Attempt",
    "Await",
    "BlackBox",
    "BlackBoxRule",
    "Cost",
    "Decider",
    "DriftWarning",
    "Elements",
    "First",
    "General",
    "InputError",
    "JournalError",
    "Keep",
    "Live",
    "Lookahead",
    "NoWait",
    "Note",
    "Observe",
    "Peek",
    "Pool",
    "PoolstreamError",
    "ProtocolError",
    "QuantileFilter",
    "RuleError",
    "Secretary",
    "Select",
    "Setting",
    "Swap",
    "Utility",
    "UtilityRule",
    "Wait",
    "theory",
]
