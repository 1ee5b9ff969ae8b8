"""What only containers have: images, limits and owners."""

import asyncio
import socket
import subprocess

import pytest
from support.image import BUSYBOX, PYTHON, podman_image
from support.processes import running, unique_seconds
from support.project import wait_until

from fairtrial.sandboxes.containers import own_python
from fairtrial.sandboxes.containers.engine import Engine


@pytest.fixture
def image():
    return podman_image()


def test_a_dockerfile_is_built_and_limits_are_kept_and_recorded(project, image):
    project.write("evals/image/note", "from the context")
    project.write(
        "evals/image/Dockerfile", f"FROM {image}\nCOPY note /note\nRUN echo built > /made\nENV FROM_IMAGE=yes\n"
    )
    project.evals("""
        sandbox = podman(dockerfile="image/Dockerfile", memory="100m", cpus=1, pids=64)

        @evaluate("limited", agent=noop(), sandbox=sandbox)
        async def _(c):
            assert (await c.exec("cat /note /made; echo $FROM_IMAGE")).stdout == "from the contextbuilt\\nyes\\n"
            assert (await c.exec("python3 -c 'b = b\\"x\\" * 300_000_000'")).exit_code == 137
            forks = "import os, time\\nfor _ in range(100): os.fork() or (time.sleep(1), os._exit(0))"
            assert "BlockingIOError" in (await c.exec(["python3", "-c", forks])).stderr
    """)
    [cell] = project.run("run", "--json", code=0).evaluations["limited"]["cells"]
    assert cell["key"] == "noop/empty/podman"
    assert cell["sandbox"].items() >= {"memory": "100m", "cpus": 1, "pids": 64}.items()
    assert cell["sandbox"]["imageId"]


def test_what_an_image_has_in_the_workspace_is_the_agents_to_edit_and_is_no_change(project, image):
    project.write("evals/image/app/code", "old\n")
    project.write("evals/image/app/junk", "")
    project.write("evals/image/Dockerfile", f"FROM {image}\nWORKDIR /workspace\nCOPY app .\n")
    project.evals("""
        environments = [
            Environment("empty"), Environment("files", files={"more": ""}), Environment("set up", setup=["rm junk"])
        ]

        async def shell(prompt, ctx):
            await ctx.exec(prompt)

        @evaluate("e", agent=function(shell), sandbox=podman(dockerfile="image/Dockerfile"), environment=environments)
        async def _(c):
            expect(await c.send("true")).not_.to_have_changed()
            turn = await c.send("echo new > code; echo 1 > made")
            assert turn.diff.paths == ["code", "made"] and "-old\\n+new\\n" in turn.diff
            c.observe("files", (await c.exec("ls")).stdout.split())
    """)
    listings = [attempt["observations"]["files"] for attempt in project.run("run", "--json", code=0).attempts]
    assert listings == [["code", "junk", "made"], ["code", "junk", "made", "more"], ["code", "made"]]


def test_a_real_agent_runs_in_a_container(project, image, model):
    model.script = [("Bash", {"command": "echo made > made.txt"}), "done"]
    project.evals(f"""
        @evaluate("edits", agent=claude_code("claude-sonnet-5"), sandbox=podman({image!r}), egress="deny-all")
        async def _(c):
            expect(await c.send("go")).to_have_changed("made.txt")
    """)
    project.run("run", code=0)


def test_the_next_run_removes_a_dead_owners_container_and_spares_a_live_ones(project, image, tmp_path):
    marker, podman = unique_seconds(), Engine("podman")
    project.config(f"agent=noop(), sandbox=podman({image!r})")
    project.evals(f"""
        @evaluate("waits")
        async def _(c):
            assert await c.exec("sleep {marker}")

        @evaluate("quick")
        async def _(c):
            assert await c.exec("true")
    """)
    alive = project.start("run", "waits")
    wait_until(lambda: running(marker))
    label = f"fairtrial.owner={socket.gethostname()}:{tmp_path / 'gone'}"
    options = ["run", "--detach", "--network", "none", "--label", label, *podman.limit_options(), image, "sleep", "300"]
    orphan = subprocess.check_output([*podman.command, *options], text=True).strip()

    project.run("run", "quick", code=0)
    assert not podman.ask("container", "exists", orphan)[0]
    assert running(marker)
    alive.terminate()
    project.finish(alive, code=143)
    assert not running(marker)


def test_an_image_needs_only_a_shell_and_the_user_and_the_folder_are_settings(project, engine):
    project.config(
        "agent=function(shell), environment=[plain, set_up]",
        before="""
        async def shell(prompt, ctx):
            return (await ctx.exec(prompt)).stdout

        plain = Environment("plain", files={"given": "old\\n"})
        set_up = plain.extend("set up", setup=["touch ~/made; touch /bin/installed || true"])
    """,
    )
    project.evals(f"""
        for uid, folder, settings in [
            (1000, "/workspace", {{}}),
            (0, "/srv/app", {{"user": "root", "workdir": "/srv/app"}}),
            (77, "/code", {{"user": 77, "workdir": "/code/"}}),
        ]:
            @evaluate(str(uid), sandbox={engine.name}({engine.get(BUSYBOX)!r}, **settings))
            async def _(c, uid=uid, folder=folder):
                turn = await c.send("echo new > given; echo $(id -u) $PWD")
                assert turn.text == f"{{uid}} {{folder}}\\n" and "-old\\n+new\\n" in turn.diff
                expect(await c.send(f"cat {{folder}}/given")).to_have_run("cat given")
                await c.write_file("written", "")
                assert (await c.exec("stat -c %u written")).stdout == f"{{uid}}\\n"
                c.observe("kept", (await c.exec("ls ~/made /bin/installed")).stdout.count("\\n"))
    """)
    attempts = project.run("run", "--json", code=0).attempts
    assert [attempt["observations"]["kept"] for attempt in attempts] == [0, 1, 0, 2, 0, 1]


def test_a_compose_file_brings_sidecars(project, engine):
    project.write(
        "evals/compose.yaml",
        f"""
        services:
          main: {{image: {engine.get(BUSYBOX)}}}
          api:
            image: {BUSYBOX}
            command: sh -c 'echo $$TOKEN > /tmp/index.html; httpd -f -p 80 -h /tmp'
            environment: {{TOKEN: "${{API_TOKEN}}"}}
            expose: [80]
    """,
    )
    project.evals(f"""
        @evaluate("e", agent=noop(), sandbox={engine.name}(compose="compose.yaml"), runs=2)
        async def _(c):
            answer = (await c.exec("wget -qO- http://api/")).stdout
            c.observe("answer", answer)
            assert len(answer) == 21
    """)
    project.run("run", code=0, env={"API_TOKEN": "made-up-0123456789ab"})
    assert not project.files_holding("made-up-0123456789ab")


def test_the_guests_python_can_come_from_an_image(podman, monkeypatch, tmp_path):
    """As on a Mac, whose own cannot run in a container."""
    monkeypatch.setenv("FAIRTRIAL_CACHE_DIR", str(tmp_path))
    engine = Engine("podman")
    folder = asyncio.run(own_python.from_image(engine, podman.get(PYTHON)))
    options = ["--rm", "--network=none", f"--volume={folder}:{own_python.INSIDE}:ro", *engine.run_options()]
    assert engine.ask("run", *options, podman.get(BUSYBOX), own_python.PROGRAM, "-c", "print(6 * 7)") == (True, "42")


def test_a_build_whose_image_was_removed_is_made_again(project, docker):
    project.env |= docker.env
    project.evals(f"""
        installed = Environment("installed", setup=["touch /bin/pruned"])

        @evaluate("e", agent=noop(), environment=installed, sandbox=docker({docker.get(BUSYBOX)!r}, user="root"))
        async def _(c):
            assert await c.exec("ls /bin/pruned")
    """)
    project.run("run", code=0)
    built = docker.ask("images", "--quiet", "localhost/fairtrial-environment").stdout.split()
    assert built and docker.ask("rmi", "--force", *built).returncode == 0
    project.run("run", code=0)


def test_a_changed_base_image_is_built_on_again_and_its_work_is_not_regraded(project, docker):
    project.env |= docker.env
    project.write("evals/image/Dockerfile", "FROM moving-base\nRUN true")
    project.evals("""
        @evaluate("e", agent=noop(), sandbox=docker(dockerfile="image/Dockerfile", workdir="/src"))
        async def _(c):
            await c.send("go")
            assert await c.exec("python3 -V")
    """)
    docker.ask("tag", docker.get(BUSYBOX), "moving-base")
    project.run("run", code=1)
    docker.ask("tag", docker.get(PYTHON), "moving-base")
    project.run("run", code=0)
    assert project.run("regrade", "latest~1", "--json").outcomes == ["infra error"]


def test_what_cannot_be_kept_or_handed_over_gives_no_verdict(project, docker):
    project.env |= docker.env
    project.write("evals/image/Dockerfile", f"FROM {docker.get(PYTHON)}\nVOLUME /data")
    project.config("sandbox=docker(dockerfile='evals/image/Dockerfile', user='root')")
    project.evals("""
        async def installs(prompt, ctx):
            await ctx.exec("cd /opt/python/lib/python3* && touch extra.py")

        @evaluate("volume", agent=noop(), environment=Environment("e", setup=["touch /data/rows"]))
        async def _(c):
            assert await c.exec("ls /data/rows")

        @evaluate("package", agent=function(installs))
        async def _(c):
            await c.send("go")
            test = "import unittest\\nclass T(unittest.TestCase):\\n    def test(self): import extra"
            expect(await c.run_tests("python3 -m unittest", files={"test_it.py": test})).to_pass()
    """)
    volume, package = (attempt["error"]["message"] for attempt in project.run("run", "--json", code=3).attempts)
    assert "wrote to /data, which is a VOLUME" in volume
    assert "which the agent installed into the system as root" in package
