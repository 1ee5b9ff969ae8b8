"""The user's cache folder, which holds installed agents and built environments."""

import os
from pathlib import Path


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("FAIRTRIAL_CACHE_DIR") or platformdirs.user_cache_dir("fairtrial")).absolute()
