"""Selection algorithms, the rules that they emulate, and the driver for live streams."""

if __name__ != "poolstream.agents":
    raise ImportError("import this package as poolstream.agents, after `pip install .`")

from poolstream.agents import theory
from poolstream.agents.agent import Agent, Cost, Role, Setting
from poolstream.agents.algorithms.decider import Decider
from poolstream.agents.algorithms.dynamic import Dynamic
from poolstream.agents.algorithms.first import First
from poolstream.agents.algorithms.general import General
from poolstream.agents.algorithms.kleinberg import Kleinberg
from poolstream.agents.algorithms.lookahead import Lookahead
from poolstream.agents.algorithms.nowait import NoWait
from poolstream.agents.algorithms.paced import Paced
from poolstream.agents.algorithms.pool import Pool
from poolstream.agents.algorithms.quantile import QuantileFilter
from poolstream.agents.algorithms.rolling import Rolling
from poolstream.agents.algorithms.secretary import Secretary
from poolstream.agents.algorithms.swap import Swap
from poolstream.agents.algorithms.wait import Wait
from poolstream.agents.elements import NO_LABEL, Elements
from poolstream.agents.episodes.spot_checks import SpotChecks
from poolstream.agents.errors import (
    InputError,
    JournalError,
    PoolstreamError,
    ProtocolError,
    RuleError,
)
from poolstream.agents.live import DriftWarning, Live, LiveWarning, read_journal
from poolstream.agents.protocol import (
    Attempt,
    Await,
    Held,
    Keep,
    Note,
    Notes,
    Observe,
    Peek,
    Recall,
    Remaining,
    Select,
    Unanswered,
)
from poolstream.agents.rule import STOP, BlackBox, BlackBoxRule, Knowledge, Utility, UtilityRule

__all__ = [
    "NO_LABEL",
    "STOP",
    "Agent",
    "Attempt",
    "Await",
    "BlackBox",
    "BlackBoxRule",
    "Cost",
    "Decider",
    "DriftWarning",
    "Dynamic",
    "Elements",
    "First",
    "General",
    "Held",
    "InputError",
    "JournalError",
    "Keep",
    "Kleinberg",
    "Knowledge",
    "Live",
    "LiveWarning",
    "Lookahead",
    "NoWait",
    "Note",
    "Notes",
    "Observe",
    "Paced",
    "Peek",
    "Pool",
    "PoolstreamError",
    "ProtocolError",
    "QuantileFilter",
    "Recall",
    "Remaining",
    "Role",
    "Rolling",
    "RuleError",
    "Secretary",
    "Select",
    "Setting",
    "SpotChecks",
    "Swap",
    "Unanswered",
    "Utility",
    "UtilityRule",
    "Wait",
    "read_journal",
    "theory",
]
