"""Replication: making many runs on many workers, and saying what they show."""

from poolstream.sim.study.audit import Audit, audit

__all__ = ["Audit", "audit"]
