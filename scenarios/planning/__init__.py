"""Finding the agent and the settings that do best within limits of time and money.

`search.py` holds the public `plan`. Reports are made from `plan.py`, and no other file here imports
them.
"""
