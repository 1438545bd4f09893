"""The estimators. They are defined in `poolstream.agents.estimate`, as live runs use them too."""

from poolstream.agents.estimate import *  # noqa: F403
