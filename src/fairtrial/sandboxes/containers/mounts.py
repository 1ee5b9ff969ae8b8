"""Which mounts of a Compose file must see each other's writes. Every other writable mount is a copy."""

from collections.abc import Mapping
from pathlib import Path

from fairtrial.sandboxes.containers.spec import Spec, Volume


def shared_sources(specs: Mapping[str, Spec]) -> dict[Path, Volume]:
    """For each such file or folder of the host, the outermost mount that holds it, which may be its own."""
    mounts = [
        (service, volume, volume.source)
        for service, spec in specs.items()
        for volume in spec.volumes
        if isinstance(volume.source, Path)
    ]
    shared: dict[Path, Volume] = {}
    for _, outer, top in sorted(mounts, key=lambda mount: len(mount[2].parts)):
        within = [(service, volume, source) for service, volume, source in mounts if source.is_relative_to(top)]
        services = {service for service, _, _ in within}
        is_written = not all(volume.is_read_only for _, volume, _ in within)
        is_repeated = sum(source == top for _, _, source in within) > 1
        if top not in shared and is_written and (len(services) > 1 or is_repeated):
            shared |= {source: outer for _, _, source in within}
    return shared
