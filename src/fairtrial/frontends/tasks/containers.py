"""The containers that a task's environment and its separate verifier stand for."""

import posixpath
from pathlib import Path
from typing import NamedTuple

from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret
from fairtrial.frontends.tasks import fields
from fairtrial.frontends.tasks.folder import Step, Task
from fairtrial.frontends.tasks.variables import HostVariables
from fairtrial.sandboxes._container import Container
from fairtrial.sandboxes.containers.compose import Compose
from fairtrial.sandboxes.containers.engine import Engine
from fairtrial.sandboxes.containers.images import Build, Image
from fairtrial.sandboxes.containers.spec import OF_THE_IMAGE, Spec

COMPOSE_FILE = "docker-compose.yaml"
MOST_PROCESSES = 16_384


class Definition(NamedTuple):
    settings: fields.Environment
    folder: Path
    image: str | None
    has_tests: bool = False
    """They are in the image, and none are uploaded."""

    @property
    def loose_files(self) -> Path | None:
        """Beside a ready image, its folder is copied into the working folder."""
        is_built = any((self.folder / name).exists() for name in ("Dockerfile", COMPOSE_FILE))
        return self.folder if self.folder.is_dir() and not is_built and not self.has_tests else None


def of_the_agent(task: Task) -> Definition:
    return Definition(task.file.environment, task.folder / "environment", task.file.environment.docker_image)


def of_the_verifier(task: Task, step: Step) -> Definition:
    settings = step.verifier.environment or task.file.environment
    if step.verifier.environment and step.verifier.environment.docker_image:
        return Definition(settings, task.folder / "tests", settings.docker_image, has_tests=True)
    for folder in reversed(step.tests):
        if any((folder / name).is_file() for name in ("Dockerfile", COMPOSE_FILE)):
            return Definition(settings, folder, None, has_tests=True)
    return of_the_agent(task)._replace(settings=settings)


def container_for(
    task: Task, definition: Definition, user: fields.User, engine: Engine, variables: HostVariables, id: str
) -> Container:
    settings, folder = definition.settings, definition.folder
    for path in (folder, folder / "Dockerfile", folder / COMPOSE_FILE):
        task.refuse_outside(path)
    env = variables.resolved(settings.env)
    given = _harbors_variables(definition) | env

    def lookup(name: str, is_optional: bool) -> str | Secret | None:
        if name.startswith("HOST_") and name.endswith("_PATH"):
            raise UsageError(f"it uses {name}, and no folder of the host is mounted here.")
        return given[name] if name in given else variables.lookup(name, is_optional)

    compose = None
    if (folder / COMPOSE_FILE).is_file():
        compose = Compose(folder / COMPOSE_FILE, engine, lookup, settings.build_timeout_sec, is_whole=True)
    has_dockerfile = (folder / "Dockerfile").is_file()
    # Beside a Dockerfile, Harbor takes the `image` of main only for the name of what it builds.
    image = compose and compose.main_image(only_if_built=has_dockerfile and not definition.image)
    if not image:
        if not definition.image and not has_dockerfile:
            raise UsageError(f"it has neither `docker_image` nor {folder.name}/Dockerfile.")
        image = Image(
            engine, definition.image or Build(folder / "Dockerfile", folder, is_whole=True), settings.build_timeout_sec
        )
    spec = Spec(
        image=image,
        user=OF_THE_IMAGE if user is None else str(user),
        workdir=posixpath.normpath(settings.workdir) if settings.workdir else OF_THE_IMAGE,
        memory=f"{settings.memory_mb}m" if settings.memory_mb else None,
        cpus=settings.cpus,
        pids=MOST_PROCESSES,
        disk=(settings.storage_mb or 0) << 20,
        keeps_owners=True,
        env=env,
        runs_entrypoint=True,
    )
    return Container(engine, spec, compose, id)


def _harbors_variables(definition: Definition) -> dict[str, str | Secret]:
    """Those that it gives a Compose file."""
    settings = definition.settings
    return {
        "CONTEXT_DIR": str(definition.folder.resolve()),
        "MAIN_IMAGE_NAME": "main",
        "PREBUILT_IMAGE_NAME": definition.image or "",
        "CPUS": f"{settings.cpus or 1:g}",
        "MEMORY": f"{settings.memory_mb or 2048}M",
        **{f"ENV_{name.upper()}_LOGS_PATH": f"/logs/{name}" for name in ("agent", "verifier")},
        "ENV_ARTIFACTS_PATH": "/logs/artifacts",
    }
