"""See `poolstream.agents.estimate.gavalda`."""

from poolstream.agents.estimate.gavalda import LAMBDA

__all__ = ["LAMBDA"]
