"""Starts one container with the guest as its first process."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from fairtrial.core.host_proxy import PROXY_VARIABLES, host_proxies
from fairtrial.sandboxes import certificates
from fairtrial.sandboxes.base import HOME, UID, mount_points
from fairtrial.sandboxes.box import Box, Launch, Layout
from fairtrial.sandboxes.cache import new_scratch
from fairtrial.sandboxes.containers import own_python
from fairtrial.sandboxes.containers.engine import Engine
from fairtrial.sandboxes.containers.spec import Spec
from fairtrial.sandboxes.environment import revealed
from fairtrial.sandboxes.guests import GUEST_ARGUMENTS, start_guest
from fairtrial.sandboxes.limits import Quota
from fairtrial.sandboxes.search_paths import is_search_path

_CONFINED = ("--user", f"{UID}:{UID}", "--cap-drop", "ALL", "--security-opt", "no-new-privileges")
_AS_ROOT = ("--user", "0:0", "--cap-add", "SYS_PTRACE")
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
"""What both engines give an image that sets none."""


def layout_of(engine: Engine, spec: Spec, name: str, launch: Launch) -> Layout:
    """Of a container whose changes are not followed."""
    return Layout(
        workspace=spec.actual_workdir,
        home=HOME,
        env=_images_variables(spec, launch) | _certificates()[1] | revealed(spec.env),
        mounts=mount_points(launch),
        dispose=lambda cleanly: None if cleanly else engine.remove("container", name),
        limits=Quota(disk=spec.disk, disk_option="the task's storage_mb", disk_folders=("/",)),
        why_unseen="this container is not watched",
        is_users_image=True,
    )


def _images_variables(spec: Spec, launch: Launch) -> dict[str, str]:
    """Those that are set for each command. It inherits the others from the guest."""
    variables = {"PATH": _USUAL_PATH}
    for name, value in spec.image.defaults.variables.items():
        if name in PROXY_VARIABLES:
            # Otherwise they would take the gateway's place.
            is_set = launch.network and not host_proxies()
        else:
            # A search path is there for `env` to add to, and for a server that is given only what we pass it.
            is_set = is_search_path(name) or not spec.is_confined
        if is_set:
            variables[name] = value
    return variables


async def start_container(
    engine: Engine, spec: Spec, image: str, name: str, layout: Layout, launch: Launch, options: Sequence[str]
) -> Box:
    """`options` must name its network."""
    mounts = {**layout.mounts, _certificates()[0]: certificates.INSIDE}
    mounts[await own_python.own_python(engine)] = own_python.INSIDE
    argv = [*engine.command, "run", "--interactive", "--name", name, "--log-driver", "none", "--no-healthcheck"]
    argv += [*engine.run_options(), *(_CONFINED if spec.is_confined else _AS_ROOT), *_limits(engine, spec), *options]
    for source, inside in mounts.items():
        argv += ["--volume", f"{source}:{inside}:ro"]
    program, *arguments = own_python.COMMAND
    argv += ["--workdir", "/", "--entrypoint", program, image, *arguments, *GUEST_ARGUMENTS]
    argv += [f"workdir={layout.workspace}", f"python={own_python.PROGRAM}"]
    if not spec.is_confined:
        argv.append("root=yes")
        layout = replace(layout, user=spec.actual_user, images_user=spec.images_user)
    guest = start_guest(argv, env=os.environ, cwd=None, our_python=own_python.IS_THE_HOSTS)
    return await Box(guest, layout).open(launch)


def _limits(engine: Engine, spec: Spec) -> list[str]:
    options = [f"--pids-limit={spec.pids}"]
    if spec.memory:
        # Without the same limit on swap, a container would page instead of stopping.
        options += [f"--memory={spec.memory}", f"--memory-swap={spec.memory}"]
    if spec.cpus:
        # Docker refuses a limit that is above what the machine has.
        most = engine.machine.cpus if engine.machine else os.cpu_count()
        options.append(f"--cpus={min(spec.cpus, most or spec.cpus)}")
    return options


@cache
def _certificates() -> tuple[Path, dict[str, str]]:
    folder = new_scratch() / "certificates"
    return folder, certificates.stage_certificates(folder)
