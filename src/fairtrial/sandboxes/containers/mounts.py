"""Which mounts of a Compose file must see each other's writes. Every other writable mount is a copy."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from fairtrial.core.errors import UsageError
from fairtrial.sandboxes.containers.spec import MAIN, Spec, Volume


def is_shared_and_written(source: Path, specs: Mapping[str, Spec]) -> bool:
    volumes = [each for spec in specs.values() for each in spec.volumes if each.source == source]
    if len(volumes) > 1 and not all(each.is_read_only for each in volumes):
        return True
    return any(holder_of(each, service, specs) == source for service, spec in specs.items() for each in spec.volumes)


def holder_of(volume: Volume, service: str, specs: Mapping[str, Spec]) -> Path | None:
    """Of a sidecar's mount: the outermost folder around it that another service may write."""
    holders = [source for source, outer in _around(volume, service, specs) if not outer.is_read_only]
    return min(holders, key=lambda folder: len(folder.parts)) if holders and service != MAIN else None


def check_sharing(specs: Mapping[str, Spec]) -> None:
    for volume in specs[MAIN].volumes:
        for source, _ in () if volume.is_read_only else _around(volume, MAIN, specs):
            raise UsageError(
                f"it may write {volume.target}, which is a part of {source.name}/, and the service that mounts that "
                "folder would not see the changes. Mount the same folder in both, or make this mount read-only"
            )


def _around(volume: Volume, service: str, specs: Mapping[str, Spec]) -> Iterator[tuple[Path, Volume]]:
    """The mounts of other services that hold this one."""
    if isinstance(volume.source, Path):
        for outer in (each for name, spec in specs.items() if name != service for each in spec.volumes):
            if isinstance(outer.source, Path) and outer.source in volume.source.parents:
                yield outer.source, outer
