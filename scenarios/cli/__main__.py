"""Runs the command line as `python -m poolstream.scenarios.cli`."""

from poolstream.scenarios.cli import main

main(prog_name="poolstream")
