"""A file for each algorithm, and the names by which commands and scenario files know them."""

from typing import Any

from poolstream.agents.agent import Agent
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

AGENTS: dict[str, tuple[type[Agent], dict[str, Any]]] = {
    "pool": (Pool, {}),
    "swap": (Swap, {}),
    "secretary": (Secretary, {}),
    "secretary-last": (Secretary, {"strategy": "last"}),
    "secretary-precog": (Secretary, {"strategy": "precog"}),
    "lookahead": (Lookahead, {}),
    "general": (General, {}),
    "wait": (Wait, {}),
    "nowait": (NoWait, {}),
    "first": (First, {}),
    "quantile": (QuantileFilter, {}),
    "paced": (Paced, {}),
    "rolling": (Rolling, {}),
    "dynamic": (Dynamic, {}),
    "kleinberg": (Kleinberg, {}),
}
"""Each agent's class, and the arguments that its name fixes. The contract suite runs them all."""
