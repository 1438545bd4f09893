"""Running an agent on a real stream, with a journal that survives crashes."""

from poolstream.agents.live.driver import Live
from poolstream.agents.live.progress import DriftWarning, Progress

__all__ = ["DriftWarning", "Live", "Progress"]
