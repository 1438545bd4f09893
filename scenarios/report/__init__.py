"""Results in words, tables and pages."""

from poolstream.scenarios.report.export import export

__all__ = ["export"]
