"""The kind of processor that a sandbox's programs are built for, in a container engine's words."""

import platform

_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}


def processor_name(reported: str) -> str:
    return _NAMES.get(reported.lower(), reported.lower())


def hosts_processor() -> str:
    return processor_name(platform.machine())
