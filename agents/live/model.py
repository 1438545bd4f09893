"""See `poolstream.agents.episodes.model`."""

from poolstream.agents.episodes.model import fit_model

__all__ = ["fit_model"]
