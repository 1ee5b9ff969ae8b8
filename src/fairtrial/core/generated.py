"""Folders that tools fill, which are no part of what a reviewer would call an agent's work."""

DEPENDENCY_FOLDERS = frozenset({"node_modules", "site-packages", "bower_components", "__pypackages__", ".venv"})
DEPENDENCY_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
"""A folder that holds one of these is a virtual environment, whatever its name."""

CACHE_FOLDERS = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".cache", ".vite", ".vite-temp"}
)
CACHE_MARKS = frozenset({"CACHEDIR.TAG"})
"""Cargo, for one, puts this into `target`."""
CACHE_FILES = frozenset({".coverage", ".eslintcache", "tsconfig.tsbuildinfo"})
OPENCODE_FILES = frozenset({".gitignore", "package.json", "package-lock.json", "bun.lock"})
"""OpenCode makes these in a repository's `.opencode` folder as it starts, to install its plugin package there."""

OUTPUT_FOLDERS = frozenset(
    {"build", "coverage", "dist", "htmlcov", "out", "target", "venv", ".gradle", ".next", ".nox", ".nuxt", ".tox"}
)
"""The usual names of what is built. Any of them may hold source, so the name alone leaves nothing out."""

PROJECT_FILES = frozenset(
    {"package.json", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "tox.ini", "Cargo.toml", "go.mod"}
    | {"Makefile", "CMakeLists.txt", "meson.build", "pom.xml", "build.gradle", "build.gradle.kts", "tsconfig.json"}
)
"""Tools make their folders beside one of these, or at the top of the workspace."""
