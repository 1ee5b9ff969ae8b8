"""Decides what an earlier attempt is still good for."""
