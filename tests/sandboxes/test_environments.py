"""Building environments, and machines that have no sandbox."""

import shutil
import signal
import uuid

import pytest
from support import needs
from support.processes import running, unique_seconds
from support.project import wait_until


def test_real_packages_are_installed_once_for_twenty_attempts(boxed):
    needs.program("npm")
    cache = boxed.own_cache()
    boxed.evals("""
        setup = [
            "npm install --no-audit --no-fund --no-update-notifier is-number@7.0.0",
            "python3 -m venv .venv && .venv/bin/pip install --quiet --disable-pip-version-check six==1.16.0",
            "date +%N > built-at",
        ]
        started = asyncio.Barrier(20)

        @evaluate("installed", agent=noop(), environment=Environment("packages", setup=setup), runs=20)
        async def _(c):
            await c.write_file(f"node_modules/mine-{c.n}", "")
            await started.wait()
            assert (await c.exec("ls -d node_modules/mine-*")).stdout == f"node_modules/mine-{c.n}\\n"
            assert await c.exec("node -e 'require(\\"is-number\\")' && .venv/bin/python -c 'import six'")
            c.observe("built", await c.read_file("built-at"))
    """)
    attempts = boxed.run("run", "--concurrency", 20, "--json", code=0).attempts
    assert len({attempt["observations"]["built"] for attempt in attempts}) == 1
    assert len(list((cache / "environments").iterdir())) == 1
    assert not list((cache / "scratch").iterdir())

    assert "1 built environment" in boxed.run("clean", code=0, env={"PATH": "/nowhere"}).out
    assert not list((cache / "environments").iterdir())
    assert boxed.runs


def with_setup(project, command, options=""):
    project.evals(f"""
        @evaluate("uses it", agent=noop(), environment=Environment("e", setup=[{command!r}]), {options})
        async def _(c):
            assert await c.exec("true")
    """)


def test_a_failed_build_is_an_infra_error_and_is_not_kept(boxed, site):
    cache = boxed.own_cache()
    fetch = f"no_proxy= NO_PROXY= python3 -c \"import urllib.request as u; u.urlopen('{site.url}')\""
    with_setup(boxed, f"{fetch}; echo it broke; exit 5", "runs=3, egress='deny-all'")
    for builds in (1, 2):
        result = boxed.run("run", "--json", code=3)
        assert {attempt["error"]["cause"] for attempt in result.attempts} == {"setup"}
        assert "exited with 5\nit broke" in result.attempts[0]["error"]["message"]
        assert len(site.requests) == builds
    assert not list((cache / "environments").iterdir())
    assert "it broke" in boxed.run("prepare", code=3).err


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_is_not_kept(boxed, how):
    cache, marker = boxed.own_cache(), unique_seconds()
    with_setup(boxed, f"touch half; sleep {marker}")
    process = boxed.start("run")
    wait_until(lambda: running(marker))
    process.send_signal(how)
    boxed.finish(process)
    wait_until(lambda: not running(marker))
    assert not list((cache / "environments").iterdir())

    with_setup(boxed, "true")
    boxed.run("run", code=0)
    assert not list((cache / "scratch").iterdir())


def test_a_timeout_in_setup_is_an_infra_error(boxed):
    with_setup(boxed, "sleep 100", "timeout=0.5")
    assert boxed.run("run", "--json", code=3).attempts[0]["error"]["cause"] == "setup"


def test_the_time_of_setup_is_not_the_agents(boxed):
    boxed.evals(f"""
        @evaluate("slow", agent=noop(), environment=Environment("e", setup=["sleep 3 # {uuid.uuid4()}"]), timeout=5)
        async def _(c):
            assert await c.exec("sleep 3")
    """)
    boxed.run("run", code=0)


def test_extend_lays_files_over_and_never_writes_through_a_link(boxed, tmp_path):
    boxed.write("evals/base/a", "old")
    (boxed.root / "evals/base/out").symlink_to(tmp_path)
    boxed.evals("""
        base = Environment("base", files={".": Path("base")}, setup=["echo 1 > order"], env={"A": "a", "B": "a"})
        more = base.extend("more", files={"a": "new", "out/planted": "x"}, setup=["echo 2 >> order"], env={"B": "b"})

        @evaluate("extended", agent=noop(), environment=more)
        async def _(c):
            assert (await c.exec("cat a out/planted order; echo $A$B")).stdout == "newx1\\n2\\nab\\n"
    """)
    boxed.run("run", code=0)
    assert not (tmp_path / "planted").exists()


@pytest.fixture
def bare(project, tmp_path):
    """A machine with no sandbox program."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/cat").symlink_to(shutil.which("cat"))
    project.env["PATH"] = str(tmp_path / "bin")
    return project


def test_a_first_run_needs_no_sandbox(bare):
    bare.run("init", code=0)
    assert "host (no isolation)" in bare.run("run", code=0).out
    assert "apt-get install bubblewrap" in bare.run("doctor", code=1).out


@pytest.mark.parametrize(
    "options",
    [
        "agent=command(['cat'])",
        "agent=function(echo)",
        "agent=noop(), egress='deny-all'",
        "agent=noop(), sandbox=bubblewrap()",
    ],
)
def test_anything_else_is_refused_with_the_install_command(bare, options):
    bare.evals(f"""
        @evaluate("a", {options})
        async def _(c):
            assert await c.exec("cat")
    """)
    assert "apt-get install bubblewrap" in bare.run("run", code=2).err


def test_the_host_is_an_explicit_choice_and_an_in_process_agent_needs_nothing(bare):
    bare.evals("""
        @evaluate("chosen", agent=command(["cat"]), sandbox=host())
        async def _(c):
            expect(await c.send("hi")).to_equal("hi")

        @evaluate("in process", agent=function(echo))
        async def _(c):
            expect(await c.send("hi")).to_equal("hi")
    """)
    bare.run("run", code=0)
