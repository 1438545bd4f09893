"""Replication: running many runs, keeping them, and saying what they show."""

from poolstream.sim.study.audit import Audit, audit

__all__ = ["Audit", "audit"]
