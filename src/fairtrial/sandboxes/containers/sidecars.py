"""The containers of a Compose file for one attempt, on a network of their own that leads nowhere else."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from fairtrial.core.errors import InfraError
from fairtrial.core.remains import is_within
from fairtrial.core.trees import Tree, remove_tree
from fairtrial.sandboxes.box import Box, Launch
from fairtrial.sandboxes.builds import copy_tree
from fairtrial.sandboxes.cache import new_scratch
from fairtrial.sandboxes.containers.engine import Engine, Kind, new_name
from fairtrial.sandboxes.containers.mounts import shared_sources
from fairtrial.sandboxes.containers.spec import MAIN, Spec, Volume
from fairtrial.sandboxes.containers.starting import layout_of, start_container

_FILLED = "/shared-mount"
_OWN_ADDRESS = re.compile(rb"\|-- (?!127\.)([\d.]+)\s+/32 host LOCAL")


class Sidecars:
    def __init__(self, engine: Engine, specs: Mapping[str, Spec], launch: Launch) -> None:
        self.boxes: dict[str, Box] = {}
        self._engine, self._specs = engine, specs
        self._launch = Launch(network=launch.network)
        self._network = new_name()
        self._volumes: dict[Path | str, str] = {}
        """By its source, the name of a volume, or the engine's own path to a part of one."""
        self._copies: dict[Path | str, Path] = {}
        self._shared = shared_sources(specs)
        self._made: list[tuple[Kind, str]] = []
        self._addresses: dict[str, str] = {}

    @property
    def has_network(self) -> bool:
        return len(self._specs) > 1

    async def start(self) -> None:
        """Their guests. Their own commands wait until all can be found by name."""
        self._engine.remove_all_at_exit()
        if self.has_network:
            await self._make("network", self._network, *self._engine.network_options(self._launch.network))
        for outer in dict.fromkeys(self._shared.values()):
            await self._share(outer)
        for source, volume in {each.source: each for spec in self._specs.values() for each in spec.volumes}.items():
            if isinstance(source, str):
                self._volumes[source] = new_name()
                await self._make("volume", self._volumes[source])
            elif source not in self._volumes and source.is_dir() and not volume.is_whole:
                self._copies[source] = new_scratch() / "mount"
                self._copies[source].mkdir()
                await asyncio.to_thread(copy_tree, source, self._copies[source])
        starts = [self._start(name, spec) for name, spec in self._specs.items() if name != MAIN]
        for outcome in await asyncio.gather(*starts, return_exceptions=True):
            if outcome:
                raise outcome

    async def _share(self, outer: Volume) -> None:
        """One copy in a volume, for all mounts within it. A part must exist to be mounted, so it is filled now."""
        top, name, main = Path(outer.source), new_name(), self._specs[MAIN]
        await self._make("volume", name)
        inside = "" if top.is_dir() else top.name
        async with self._helper(main.actual_user, [f"{name}:{_FILLED}"]) as box:
            await _give_to_user(box, _FILLED)
            await _copy(box, replace(outer, target=f"{_FILLED}/{inside}".rstrip("/")), top)
        # Few engines can mount a part of a volume by its name.
        place = (await self._engine.run("volume", "inspect", "--format", "{{.Mountpoint}}", name)).strip()
        # A mount of something that the copy leaves out, such as a file of keys, stays apart.
        copied = {top, *(top / item.path for item in Tree(top, is_whole=outer.is_whole).items())}
        for source in (source for source, holder in self._shared.items() if holder == outer and source in copied):
            is_whole_volume = source == top and not inside
            self._volumes[source] = name if is_whole_volume else str(Path(place, inside, source.relative_to(top)))

    async def _give_volumes_to_main(self) -> None:
        """A new volume is root's, and only another container can change that for one that has no root."""
        main = self._specs[MAIN]
        written = [each for each in main.volumes if each.source in self._volumes and not each.is_read_only]
        volumes = [each for each in written if isinstance(each.source, str) or each.source.is_dir()]
        if volumes:
            mounts = [f"{self._volumes[each.source]}:{each.target}" for each in volumes]
            async with self._helper(main.actual_user, mounts) as box:
                for volume in volumes:
                    await _give_to_user(box, volume.target)

    @asynccontextmanager
    async def _helper(self, user: str, mounts: Sequence[str]) -> AsyncIterator[Box]:
        image, name = self._specs[MAIN].image, new_name()
        spec, options = Spec(image, user=user), ["--rm", "--network=none", *(f"--volume={each}" for each in mounts)]
        layout = layout_of(self._engine, spec, name, Launch())
        box = await start_container(self._engine, spec, image.tag, name, layout, Launch(), options)
        try:
            yield box
        finally:
            await box.close()

    async def _make(self, kind: Kind, name: str, *options: str) -> None:
        self._made.append((kind, name))
        await self._engine.run(kind, "create", *self._engine.label_options(), *options, name)

    async def _start(self, service: str, spec: Spec) -> None:
        name = new_name()
        layout = replace(layout_of(self._engine, spec, name, self._launch), neighbours=self.names())
        options = ["--rm", *self.options_for(service)]
        try:
            box = await start_container(self._engine, spec, spec.image.tag, name, layout, self._launch, options)
        except InfraError as error:
            raise InfraError(f"The service {service!r} did not start. {error.message}", cause="sandbox") from None
        self.boxes[service] = box
        self._addresses[service] = await _address_of(box)

    def names(self) -> list[str]:
        return [each for name, spec in self._specs.items() for each in (name, *spec.aliases)]

    def options_for(self, service: str, is_second: bool = False) -> list[str]:
        spec = self._specs[service]
        options = list(spec.options)
        if self.has_network:
            options += [f"--network={self._network}", f"--network-alias={service}"]
            if not self._launch.network:
                # Docker would pass a query on to the host's name server, and that is a way out.
                options.append("--dns=127.0.0.1")
        for volume in spec.volumes:
            source = self._volumes.get(volume.source) or self._copies.get(volume.source, volume.source)
            if self._is_mounted(volume, is_second):
                options.append(f"--volume={source}:{volume.target}:{'ro' if volume.is_read_only else 'rw'}")
        if service == MAIN:
            # Its guest may not be allowed to write /etc/hosts.
            options += [f"--add-host={name}:{address}" for name, address in self._hosts()]
        return options

    def _is_mounted(self, volume: Volume, is_second: bool) -> bool:
        """A second main container gets hidden tests, so it must not share its workspace with the first."""
        target, workspace = (
            os.fsencode(os.path.normpath(each)) for each in (volume.target, self._specs[MAIN].actual_workdir)
        )
        is_apart = is_second and (is_within(target, workspace) or is_within(workspace, target))
        if volume.source in self._volumes:
            return not is_apart
        return volume.is_read_only

    def _hosts(self) -> list[tuple[str, str]]:
        return [(each, at) for name, at in self._addresses.items() for each in (name, *self._specs[name].aliases)]

    async def join(self, main: Box) -> None:
        """Tell each of the others, and give each its own copy of the host's files that it may write."""
        # Not sooner, since each container that starts gives an empty volume the owner that its image has there.
        if self._specs[MAIN].is_confined:
            await self._give_volumes_to_main()
        if self.has_network:
            self._addresses[MAIN] = await _address_of(main)
        hosts = "".join(f"{address}\t{name}\n" for name, address in self._hosts()).encode()
        for service, box in {**self.boxes, MAIN: main}.items():
            async with box.as_root():
                if service != MAIN:
                    await box.write_bytes("/etc/hosts", hosts + (await box.read_bytes("/etc/hosts") or b""))
                for volume in self._specs[service].volumes:
                    if isinstance(volume.source, Path) and not self._is_mounted(volume, is_second=False):
                        await _copy(box, volume, volume.source)

    async def admit(self, other: Box) -> None:
        """A second container like the main one."""
        async with other.as_root():
            for volume in self._specs[MAIN].volumes:
                if isinstance(volume.source, Path) and not self._is_mounted(volume, is_second=True):
                    await _copy(other, volume, volume.source)

    def remove(self) -> None:
        """Once every container has gone. It blocks."""
        while self._made:
            self._engine.remove(*self._made.pop())
        while self._copies:
            remove_tree(self._copies.popitem()[1].parent)


async def _address_of(box: Box) -> str:
    routes = await box.files.contents(["/proc/net/fib_trie"], 2**20)
    if found := _OWN_ADDRESS.search(b"".join(routes.values())):
        return found[1].decode()
    raise InfraError("A container of the Compose file got no address on its network.", cause="sandbox")


async def _give_to_user(box: Box, folder: str) -> None:
    await box.files.channel.ask(b"furnish", b"", os.fsencode(folder), b"", b"yes")


async def _copy(box: Box, volume: Volume, source: Path) -> None:
    items, target = Tree(source, is_whole=volume.is_whole).items(), volume.target
    try:
        await box.files.put_items(items, target)
    except OSError as error:
        raise InfraError(f"{source.name} could not be put at {target}: {error.strerror}.", cause="sandbox") from None
