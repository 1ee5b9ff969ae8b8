"""Evaluations in Python. They load and run in the engine's own process."""
