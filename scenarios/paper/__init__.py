"""Checks of the claims of two papers, and Sabato and Hess's constructions as scenarios.

`claims.py` lists the checks. As in the papers, m is the pool's size, q is the budget, and the "law"
of something is its probability distribution.
"""

from poolstream.sim.study.summary import Metric, Unit

SUCCESS = Metric("success", limit=1, unit=Unit.SHARE)
"""The outcome of each of the paper's constructions."""
