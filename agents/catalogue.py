"""The agents by the names that commands and scenario files use."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from poolstream.agents.agent import Agent
from poolstream.agents.first import First
from poolstream.agents.general import General
from poolstream.agents.lookahead import Lookahead
from poolstream.agents.nowait import NoWait
from poolstream.agents.pool import Pool
from poolstream.agents.quantile import QuantileFilter
from poolstream.agents.secretary import Secretary
from poolstream.agents.swap import Swap
from poolstream.agents.wait import Wait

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
}


def build(kind: type[Agent], settings: Mapping[str, Any]) -> Agent:
    """An agent from those of the settings that it takes."""
    return kind(**{f.name: settings[f.name] for f in fields(kind) if f.name in settings})
