"""What differs on a Mac, on Arm or under SELinux, as far as this machine can stand in for them."""

import json
import shutil
import tarfile

import pytest
from support import needs
from support.image import BUSYBOX
from support.project import wait_until

from fairtrial.agents.clis.install import RIPGREP
from fairtrial.sandboxes import podman as podman_sandbox
from fairtrial.sandboxes.processors import hosts_processor

# As an engine and npm name it.
OTHER, NPMS_NAME = ("arm64", "arm64") if hosts_processor() == "amd64" else ("amd64", "x64")


def foreign_image(podman, folder, name, shell):
    """The engine takes it for the other processor's."""
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/sh").write_bytes(shell)
    (folder / "bin/sh").chmod(0o755)
    with tarfile.open(folder / "image.tar", "w") as archive:
        archive.add(folder / "bin", "bin")
    imported = podman.ask("import", f"--arch={OTHER}", folder / "image.tar", name)
    assert imported.returncode == 0, imported.stderr
    return name


@pytest.fixture
def busybox():
    with open(needs.program("busybox"), "rb") as program:
        return program.read()


def test_an_image_for_another_processor_runs_and_gets_that_processors_agent(project, podman, busybox, tmp_path):
    """Its shell is really the host's, as it seems to be under an emulator."""
    image = foreign_image(podman, tmp_path / "image", "localhost/test-emulated:1", busybox)
    project.evals(f"""
        @evaluate("e", agent=noop(), sandbox=podman({image!r}))
        async def _(c):
            assert (await c.exec("echo $PATH")).stdout.endswith(":/usr/bin:/sbin:/bin\\n")
    """)
    [cell] = project.run("run", "--json", code=0).evaluations["e"]["cells"]
    assert cell["sandbox"]["processor"] == OTHER
    assert RIPGREP.folder(podman_sandbox(image)).name.endswith(f"-linux-{NPMS_NAME}")
    assert not RIPGREP.folder(podman_sandbox(podman.get(BUSYBOX))).name.endswith(NPMS_NAME)


def test_without_an_emulator_the_processor_is_named(project, podman, busybox, tmp_path):
    # No emulator takes a program for machine 0, whichever this host has.
    shell = busybox[:18] + bytes(2) + busybox[20:]
    image = foreign_image(podman, tmp_path / "image", "localhost/test-foreign:1", shell)
    project.evals(f"""
        @evaluate("e", agent=noop(), sandbox=podman({image!r}))
        async def _(c):
            assert await c.exec("true")
    """)
    [attempt] = project.run("run", "--json", code=3).attempts
    assert f"is for {OTHER}, which this machine cannot run" in attempt["error"]["message"]


def test_the_engines_own_memory_decides_how_many_run_at_once(project, docker):
    wrapper = project.write(
        "../bin/docker",
        f"""
        #!/bin/sh
        [ "$1" = info ] || exec {shutil.which("docker")} "$@"
        {shutil.which("docker")} "$@" | sed -E 's/ [0-9]+ / 1000000000 /'
        """,
    )
    wrapper.chmod(0o755)
    project.evals(f"""
        @evaluate("e", agent=noop(), sandbox=docker({docker.get(BUSYBOX)!r}), runs=2)
        async def _(c):
            note("start")
            assert await c.exec("true")
            note("end")
    """)
    project.run("run", code=0, env=docker.env | {"PATH": f"{wrapper.parent}:/usr/bin:/bin"})
    assert project.lines("ledger") == ["start", "end"] * 2


def test_a_container_needs_no_selinux_label_on_what_it_mounts(project, engine):
    project.evals(f"""
        @evaluate("e", agent=noop(), sandbox={engine.name}({engine.get(BUSYBOX)!r}))
        async def _(c):
            note((await c.exec("cat /proc/self/mountinfo")).stdout, "mounts")
            note("up")
            while not os.path.exists("seen"):
                await asyncio.sleep(0.01)
            assert True
    """)
    running = project.start("run")
    wait_until(lambda: project.lines("ledger"))
    names = engine.ask("ps", "--quiet", "--no-trunc").stdout.split()
    [name] = [each for each in names if each in (project.root / "mounts").read_text()]
    settings = json.loads(engine.ask("inspect", name).stdout)[0]["HostConfig"]
    project.write("seen", "")
    project.finish(running, code=0)
    assert "label=disable" in settings["SecurityOpt"]
    options = {option for bind in settings["Binds"] for option in bind.rpartition(":")[2].split(",")}
    assert "ro" in options and options.isdisjoint("zZ")
