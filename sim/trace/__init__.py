"""The record of a simulation: its events, and how they are written, analysed and exported."""
