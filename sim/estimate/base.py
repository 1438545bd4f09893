"""See `poolstream.agents.estimate.base`."""

from poolstream.agents.estimate.base import Bounded, require_fraction

__all__ = ["Bounded", "require_fraction"]
