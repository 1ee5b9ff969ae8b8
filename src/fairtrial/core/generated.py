"""Folders that tools fill, which are no part of what a reviewer would call an agent's work."""

DEPENDENCY_FOLDERS = frozenset({"node_modules", "site-packages", "bower_components", "__pypackages__"})
DEPENDENCY_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
"""A folder that holds one of these is a virtual environment, whatever its name."""

CACHE_FOLDERS = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".cache"})
CACHE_MARKS = frozenset({"CACHEDIR.TAG"})
"""Cargo, for one, puts this into `target`."""
