"""Scenario scripts and files to copy from."""
