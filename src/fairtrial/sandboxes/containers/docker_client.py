"""What the Docker client's own settings, in ~/.docker/config.json, mean for us."""

import json
import os
from pathlib import Path
from typing import Any

_KINDS = {"httpproxy": "http", "httpsproxy": "https", "ftpproxy": "ftp", "allproxy": "all", "noproxy": "no"}


def proxy_settings() -> dict[str, str]:
    """Those that it would put into every container and build, by kind."""
    by_engine = _settings().get("proxies")
    if not isinstance(by_engine, dict):
        return {}
    own = by_engine.get(os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock"), by_engine.get("default"))
    if not isinstance(own, dict):
        return {}
    return {_KINDS[key.lower()]: str(value) for key, value in own.items() if key.lower() in _KINDS}


def chosen_engine() -> str:
    """The address or the context that it was pointed at. Empty for the machine's usual engine."""
    chosen = os.environ.get("DOCKER_HOST") or os.environ.get("DOCKER_CONTEXT") or _settings().get("currentContext")
    return "" if chosen in (None, "default") else str(chosen)


def _settings() -> dict[str, Any]:
    folder = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    try:
        settings = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}
