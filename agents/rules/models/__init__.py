"""Fitting a user's model to a history, and preparing elements for it."""
