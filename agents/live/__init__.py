"""Running an agent on a real stream, with a journal that survives crashes."""

from poolstream.agents.live.driver import DriftWarning, Live, Progress

__all__ = ["DriftWarning", "Live", "Progress"]
