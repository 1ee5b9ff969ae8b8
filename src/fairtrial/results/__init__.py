"""Verdicts, statistics and remarks, computed from a record."""
