"""Servers that an environment brings."""

import glob

import pytest
from support import needs
from support.image import PYTHON
from support.processes import running, unique_seconds

SHELL = """
async def shell(prompt, ctx):
    return (await ctx.exec(prompt)).stdout
"""
SEES_THE_ROW = """
import subprocess, unittest
class Db(unittest.TestCase):
    def test_row(self):
        self.assertEqual(subprocess.check_output(["psql", "-Atc", "select n from t"]).strip(), b"7")
"""
SERVES_HELLO = """
import unittest, urllib.request
class Web(unittest.TestCase):
    def test_page(self):
        self.assertIn(b"hello", urllib.request.urlopen("http://%s:8000/page").read())
"""
SERVER = "python3 -m http.server 8000 --directory /tmp"


@pytest.fixture(params=["bubblewrap", "podman", "docker"])
def everywhere(request, boxed):
    sandbox = "bubblewrap()"
    if request.param != "bubblewrap":
        engine = request.getfixturevalue(request.param)
        boxed.env |= engine.env
        sandbox = f"{engine.name}({engine.get(PYTHON)!r})"
    boxed.config(f"agent=function(shell), sandbox={sandbox}", SHELL)
    return boxed


def test_each_attempt_has_a_postgresql_of_its_own(boxed):
    folders = glob.glob("/usr/lib/postgresql/*/bin") or needs.missing("PostgreSQL is not installed")
    boxed.config("agent=function(shell), runs=3", SHELL)
    boxed.evals(f"""
        shop = Environment(
            "shop",
            setup=["{folders[0]}/initdb --no-sync -U postgres ~/db"],
            services={{"db": Service("{folders[0]}/postgres -D ~/db -k /tmp", port=5432)}},
            env={{"PGHOST": "127.0.0.1", "PGUSER": "postgres"}},
        )

        @evaluate("migrates", environment=shop)
        async def _(c):
            expect(await c.send("psql -c 'create table t (n int); insert into t values (7)'")).not_.to_have_changed()
            churn = "psql -c 'insert into w select generate_series(1, 20000)' -c checkpoint -c 'truncate w'"
            await c.send(f"psql -c 'create table w (n int)'; (while :; do {{churn}}; done) >/dev/null 2>&1 &")
            expect((await c.exec("psql -Atc 'select sum(n) from t'")).stdout).to_equal("7\\n")
            expect(await c.run_tests("python3 -m unittest", files={{"test_db.py": {SEES_THE_ROW!r}}})).to_pass()
    """)
    assert boxed.run("run", "--json", code=0).outcomes == ["pass"] * 3
    # A database's state is in no record, so the body cannot be run on one.
    assert "pass" not in boxed.run("regrade", "--json").outcomes


def test_services_are_up_before_the_body_and_gone_after_it(everywhere):
    marker = unique_seconds()
    everywhere.evals(f"""
        services = {{
            "web": Service("sleep 0.5; echo $WORD > /tmp/word; touch log; {SERVER}", port=8000, env={{"WORD": "hi"}}),
            "worker": Service("cp /tmp/word /tmp/ready; sleep {marker}", ready="test -e /tmp/ready"),
        }}
        FETCH = "import urllib.request as u; print(u.urlopen('http://localhost:8000/ready').read())"

        @evaluate("e", environment=Environment("e", services=services), runs=2)
        async def _(c):
            turn = await c.send(f'python3 -c "{{FETCH}}"')
            expect(turn).to_contain("hi")
            expect(turn).not_.to_have_changed()
    """)
    everywhere.run("run", code=0)
    assert not running(marker)


def test_a_service_that_does_not_come_up_is_an_infra_error(everywhere):
    everywhere.evals(f"""
        for name, services in {{
            "exits": [Service("echo no licence >&2; exit 4", port=8000)],
            "silent": [Service("sleep 100", port=8000, timeout=0.5)],
            "never ready": [Service("sleep 100", ready="false", timeout=0.5)],
            "taken": [Service("{SERVER}", port=8000), Service("sleep 100", port=8000)],
        }}.items():
            @evaluate(name, environment=Environment(name, services=dict(zip("ab", services))))
            async def _(c):
                note("the body ran")
    """)
    result = everywhere.run("run", "--json", code=3)
    assert [attempt["error"]["message"] for attempt in result.attempts] == [
        "The service 'a' did not come up: it exited with 4. no licence",
        "The service 'a' did not come up: nothing listened on port 8000 after 0.5s.",
        "The service 'a' did not come up: `false` still failed after 0.5s.",
        "The service 'b' cannot start: port 8000 is taken.",
    ]
    assert not everywhere.lines("ledger")


@pytest.mark.parametrize(
    ("options", "service", "message"),
    [
        ("", "Service('x')", "needs port= or ready="),
        ("", "Service('x', port='80')", "port must be a whole number"),
        ("", "'x'", "must be a Service("),
        ("sandbox=host()", "Service('x', port=80)", "would share their ports"),
        ("egress='allow-all'", "Service('x', port=80)", "would share their ports"),
    ],
)
def test_mistakes(boxed, options, service, message):
    boxed.evals(f"""
        @evaluate("e", agent=noop(), environment=Environment("e", services={{"db": {service}}}), {options})
        async def _(c):
            assert await c.exec("true")
    """)
    result = boxed.run("run")
    assert result.code in (2, 3) and message in result.err + result.out


def test_a_fail_is_not_the_agents_when_a_service_broke_down(boxed):
    boxed.config("agent=function(shell)", SHELL)
    boxed.evals("""
        for name, end in (("crashes", "exit 7"), ("is stopped", "kill $$")):
            service = Service(f"until [ -e go ]; do sleep 0.02; done; {end}", ready="true")

            @evaluate(name, environment=Environment(name, services={"db": service}))
            async def _(c):
                expect(await c.send("touch go; sleep 1")).to_contain("a row")
    """)
    result = boxed.run("run", "--json")
    assert result.outcomes == ["infra error", "fail"]
    assert result.attempts[0]["error"]["message"] == "The service 'db' broke down: it exited with 7."


def test_run_tests_starts_a_service_on_the_agents_files(boxed):
    boxed.config("agent=function(shell)", SHELL)
    boxed.evals(f"""
        files = {{"serve.sh": "echo helo > /tmp/page; {SERVER}"}}
        web = Environment("web", files=files, services={{"web": Service("sh serve.sh", port=8000)}})
        TESTS = {{"test_web.py": {SERVES_HELLO % "localhost"!r}}}

        for name, work in (("mends", "sed -i s/helo/hello/ serve.sh"), ("breaks", "echo false > serve.sh")):
            @evaluate(name, environment=web)
            async def _(c, work=work):
                await c.send(work)
                expect(await c.run_tests("python3 -m unittest", files=TESTS)).to_pass()
    """)
    assert boxed.run("run", "--json").outcomes == ["pass", "fail"]


def test_run_tests_sees_the_agents_sidecars_and_compose_gives_no_answers_away(project, engine):
    project.write(".env", "MY_API_KEY=made-up-0123456789ab")
    project.write("Dockerfile", f"FROM {engine.get(PYTHON)}\nCOPY . /copied")
    project.write("seed/file", "")
    project.write(
        "compose.yaml",
        f"""
        services:
          main: {{build: ., volumes: [".:/mounted:ro", "./seed:/workspace/seed", "pages:/tmp/pages"]}}
          web:
            image: {PYTHON}
            command: python3 -m http.server 8000 -d /pages
            expose: [8000]
            volumes: ["pages:/pages"]
        volumes: {{pages: }}
    """,
    )
    project.config(f"agent=function(shell), sandbox={engine.name}(compose='compose.yaml', user='root')", SHELL)
    project.evals(f"""
        for name, work in (("writes", "echo hello > /tmp/pages/page"), ("does not", "true")):
            @evaluate(name)
            async def _(c, work=work):
                await c.send(work)
                c.observe("seen", (await c.exec("ls -A /copied; ls -A /mounted; ls seed")).stdout.split())
                tests = {{"test_web.py": {SERVES_HELLO % "web"!r}}}
                expect(await c.run_tests("python3 -m unittest", files=tests)).to_pass()
    """)
    result = project.run("run", "--json")
    assert result.outcomes == ["pass", "fail"], result
    assert result.attempts[0]["observations"]["seen"] == ["Dockerfile", "compose.yaml", "seed"] * 2 + ["file"]


def test_a_folder_that_is_shared_with_a_sidecar_is_the_agents_and_gets_no_hidden_test(project, engine):
    project.write("evals/site/page", "helo")
    project.write("evals/site/other", "")
    project.write(
        "evals/compose.yaml",
        f"""
        services:
          main: {{image: {engine.get(PYTHON)}, volumes: ["./site:/workspace"]}}
          web:
            image: {PYTHON}
            command: python3 -m http.server 8000 -d /site
            expose: [8000]
            volumes: ["./site:/site:ro"]
    """,
    )
    project.config(f"agent=function(shell), sandbox={engine.name}(compose='evals/compose.yaml')", SHELL)
    project.evals(f"""
        @evaluate("e")
        async def _(c):
            assert (await c.send("echo hello > page")).diff.paths == ["page"]
            tests = {{"test_web.py": {SERVES_HELLO % "web"!r}}}
            expect(await c.run_tests("python3 -m unittest", files=tests)).to_pass()
            expect(await c.send("ls -A")).to_equal("other\\npage\\n")
    """)
    project.run("run", code=0)


def test_services_see_each_others_writes_to_overlapping_mounts(project, engine):
    for name in ("srv/site/page", "srv/conf", "alone"):
        project.write(name, "old")
    compose = f"""
        services:
          main: {{volumes: ["./srv:/srv", "./alone:/alone"]}}
          web:
            image: {engine.get(PYTHON)}
            command: python3 -m http.server 8000 -d /www
            expose: [8000]
            volumes: ["./srv/site:/www/site:ro", "./srv/conf:/www/conf", "./alone:/www/alone:ro"]
    """
    project.write("compose.yaml", compose)
    project.config(
        f"agent=function(shell), sandbox={engine.name}({PYTHON!r}, compose='compose.yaml', user='root')", SHELL
    )
    project.evals("""
        @evaluate("edits")
        async def _(c):
            await c.send("for file in /srv/site/page /srv/conf /alone; do echo -n ' new' >> $file; done")
            for path in ("site/page", "conf", "alone"):
                code = f"import urllib.request as r; print(r.urlopen('http://web:8000/{path}').read())"
                expect((await c.exec(["python3", "-c", code])).stdout).to_contain("old new")
    """)
    project.run("run", code=0)
    assert project.lines("alone") == project.lines("srv/conf") == ["old"]
    project.edit("compose.yaml", '"./srv:/srv"', '"./srv/site/page:/srv/site/page", "./srv/conf:/srv/conf"')
    project.edit("fairtrial.config.py", ", user='root'", "")
    project.run("run", code=0)


def test_run_tests_sees_the_permissions_of_folders(boxed):
    boxed.config("agent=function(shell)", SHELL)
    boxed.evals("""
        TEST = '''
        import os, unittest
        class T(unittest.TestCase):
            def test_private(self):
                self.assertEqual([os.stat(each).st_mode & 0o777 for each in ("secrets", "keys")], [0o700] * 2)
        '''
        for work in ("chmod 700 secrets; mkdir -m 700 keys", "chmod 777 secrets; mkdir -m 700 keys"):
            @evaluate(work, environment=Environment("e", files={"secrets/a": ""}))
            async def _(c, work=work):
                await c.send(work)
                expect(await c.run_tests("python3 -m unittest", files={"test_a.py": TEST})).to_pass()
    """)
    assert boxed.run("run", "--json").outcomes == ["pass", "fail"]
