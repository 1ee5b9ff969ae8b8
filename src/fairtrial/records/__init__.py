"""The stored form of a run: its plan, its journal and its artifacts."""
