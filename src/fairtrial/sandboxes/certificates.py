"""The host's extra certificate authorities, which a package mirror or a company proxy needs."""

import os
import shutil
from pathlib import Path

INSIDE = "/etc/fairtrial"
_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
)


def host_certificates() -> dict[str, str]:
    return {name: os.environ[name] for name in _VARIABLES if os.path.isfile(os.environ.get(name, ""))}


def stage_certificates(folder: Path) -> dict[str, str]:
    """Copy the bundles into a folder that will be at INSIDE, and return the variables that name them."""
    folder.mkdir(parents=True)
    copies: dict[str, str] = {}
    bundles = host_certificates()
    for bundle in dict.fromkeys(bundles.values()):
        copies[bundle] = f"ca-{len(copies)}.pem"
        shutil.copyfile(bundle, folder / copies[bundle])
    return {name: f"{INSIDE}/{copies[bundle]}" for name, bundle in bundles.items()}
