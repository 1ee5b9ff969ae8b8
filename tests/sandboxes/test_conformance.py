"""One suite for every back end. Each test is an evaluation that must pass."""

import signal
import subprocess

import pytest
from support import needs
from support.image import PYTHON
from support.processes import as_ordinary_user, forbid_nested_namespaces, running, unique_seconds
from support.project import wait_until

ISOLATED = ["bubblewrap", "bubblewrap as a user", "bubblewrap, no nesting", "podman", "docker"]
isolated = pytest.mark.parametrize("backend", ISOLATED)
everywhere = pytest.mark.parametrize("backend", [*ISOLATED, "host"])


@pytest.fixture
def project(project, backend, request):
    sandbox = "host()" if backend == "host" else "bubblewrap()"
    if backend in ("docker", "podman"):
        engine = request.getfixturevalue(backend)
        project.env |= engine.env
        sandbox = f"{backend}({engine.get(PYTHON)!r})"
    needs.program("bwrap")
    shell = """
        async def shell(prompt, ctx):
            return (await ctx.exec(prompt)).stdout
    """
    project.config(f"agent=function(shell), sandbox={sandbox}", shell)
    if "user" in backend:
        as_ordinary_user(project)
    if "no nesting" in backend:
        forbid_nested_namespaces(project)
    return project


@everywhere
def test_commands(project):
    project.evals("""
        @evaluate("commands", env={"GIVEN": "1"})
        async def _(c):
            result = await c.exec("echo out; echo err >&2; exit 4")
            assert (result.stdout, result.stderr, result.exit_code, result.timed_out) == ("out\\n", "err\\n", 4, False)
            assert (await c.exec(["echo", "$HOME; *"])).stdout == "$HOME; *\\n"
            assert (await c.exec("echo $GIVEN$MORE", env={"MORE": "2"})).stdout == "12\\n"
            assert (await c.exec("cat", stdin="é" * 500_000)).stdout == "é" * 500_000
            assert (await c.exec("cat")).stdout == ""
            assert (await c.exec("true", stdin=b"x" * 1_000_000)).exit_code == 0
            assert (await c.exec(["no-such-program"])).exit_code == 127
            assert (await c.exec("kill -9 $$")).exit_code == 137
            results = await asyncio.gather(*(c.exec(f"echo {n}") for n in range(20)))
            assert [int(each.stdout) for each in results] == list(range(20))
    """)
    project.run("run", code=0)


@everywhere
def test_bytes_arrive_as_they_left(project):
    project.write("evals/data/blob", bytes(range(256)))
    project.write("evals/data/run.sh", "#!/bin/sh\necho ran\n").chmod(0o755)
    project.evals("""
        BLOB = bytes(range(256))
        files = {"in": Path("data"), "raw": BLOB, "a b/é.txt": "x\\r\\n"}

        @evaluate("files", environment=Environment("e", files=files))
        async def _(c):
            await c.write_file("deep/er/written", BLOB)
            await c.upload(Path("data"), "up")
            for path in ("in/blob", "raw", "deep/er/written", "up/blob"):
                assert await c.read_bytes(path) == BLOB
            assert await c.read_file("a b/é.txt") == "x\\r\\n"
            assert (await c.exec("in/run.sh; up/run.sh")).stdout == "ran\\nran\\n"
            assert await c.read_file("missing") is None
            assert await c.read_bytes("raw/under-a-file") is None
            await c.exec("mkfifo pipe")
            try:
                await c.read_file("pipe")
            except OSError as error:
                assert "Not a regular file" in str(error)
            else:
                assert False
    """)
    project.run("run", code=0)


@everywhere
@pytest.mark.parametrize("padding", [0, 300], ids=["copied", "overlaid"])
def test_a_diff_holds_only_its_own_turn(project, padding):
    project.evals(f"""
        files = {{"edit.txt": "one\\ntwo\\n", "gone/a": "a", "same": "s", "redo/old": "o", "redo/kept": "k"}}
        files |= dict.fromkeys(["mode", *(f"padding/{{n}}" for n in range({padding}))], "")

        @evaluate("diff", environment=Environment("e", files=files), runs=2)
        async def _(c):
            await c.write_file("by-the-body", "1")
            first = await c.send(
                "echo three >> edit.txt; rm -r gone; touch same; head -c 9 /dev/zero > bin; ln -s edit.txt link;"
                "rm -r redo; mkdir redo; printf k > redo/kept; chmod +x mode; echo x > brief; rm brief"
            )
            assert {{change.path: change.status for change in first.diff.changes}} == {{
                "bin": "added", "edit.txt": "modified", "gone/a": "deleted", "link": "added", "mode": "modified",
                "redo/old": "deleted",
            }}
            assert " two\\n+three\\n" in first.diff
            assert "Binary file, 9 bytes" in first.diff
            await c.write_file("by-the-body", "2")
            second = await c.send("printf 3 > by-the-body; rm bin; mkdir gone; printf a > gone/a")
            assert second.diff.paths == ["bin", "by-the-body", "gone/a"]
            assert "-2\\n" in second.diff
            assert (await c.send("true")).diff == ""
            assert (await c.send("rm same; mkdir same")).diff.paths == ["same"]
    """)
    project.run("run", code=0)


@everywhere
def test_a_folder_of_a_large_environment_can_be_renamed(project):
    project.evals("""
        files = {name: name for name in ("lib/a", "lib/deep/b", "docs/c", "both/d", "taken/e", "other/f")}
        files |= dict.fromkeys((f"padding/{n}" for n in range(300)), "")
        RENAME = '''import os
        os.chmod("lib/deep", 0o555)
        os.rename("lib/", "src")
        os.rename("docs", "manual", src_dir_fd=os.open(".", 0), dst_dir_fd=os.open("src", 0))
        open("both/new", "w").close()
        os.rename("/".join([os.getcwd(), "both"]), "moved")
        os.mkdir("made"), os.rename("made", "empty")
        try: os.rename("other", "taken")
        except OSError as error: print(error.strerror, oct(os.stat("src/deep").st_mode))
        '''

        @evaluate("renames", environment=Environment("e", files=files | {"rename.py": RENAME}))
        async def _(c):
            turn = await c.send("python3 rename.py 2>&1")
            assert turn.text == "Directory not empty 0o40555\\n"
            assert {change.path: change.status[0] for change in turn.diff.changes} == {
                "lib/a": "d", "lib/deep/b": "d", "docs/c": "d", "both/d": "d",
                "src/a": "a", "src/deep/b": "a", "src/manual/c": "a", "moved/d": "a", "moved/new": "a",
            }
            assert await c.read_file("src/deep/b") == "lib/deep/b"
    """)
    project.run("run", code=0)


@everywhere
def test_no_descendant_survives_a_timeout_or_the_attempt(project):
    stubborn, lingering = unique_seconds(), unique_seconds()
    project.evals(f"""
        @evaluate("hangs")
        async def _(c):
            script = "echo began; trap '' TERM; (setsid sleep {stubborn} &);"
            script += "env -i /bin/sleep {stubborn} & sleep {stubborn}"
            result = await c.exec(script, timeout=1)
            assert (result.timed_out, result.stdout) == (True, "began\\n")
            assert "{stubborn}" not in (await c.exec("cat /proc/[0-9]*/cmdline")).stdout
            assert (await c.exec("(trap '' TERM; setsid sleep {lingering}) & echo returned")).stdout == "returned\\n"

        @evaluate("times out", timeout=1)
        async def _(c):
            await c.send("trap '' TERM; setsid sleep {lingering} & sleep {lingering}")
    """)
    assert project.run("run", "--json", code=1).outcomes == ["pass", "fail"]
    assert not running(stubborn) + running(lingering)


@everywhere
def test_a_background_server_is_reached(project):
    project.evals("""
        SERVER = "import http.server as h; s = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)"

        @evaluate("serves", environment=Environment("e", files={"page": "served"}))
        async def _(c):
            script = SERVER + "; print(s.server_port); s.serve_forever()"
            server = await c.exec(["python3", "-uc", script], background=True)
            while not server.stdout.endswith("\\n"):
                await asyncio.sleep(0.05)
            assert server.exit_code is None
            fetch = f"import urllib.request as u; print(u.urlopen('http://127.0.0.1:{int(server.stdout)}/page').read())"
            assert "served" in (await c.exec(["python3", "-c", fetch])).stdout
    """)
    project.run("run", code=0)


@everywhere
def test_nothing_survives_a_killed_runner(project, backend):
    marker = unique_seconds()
    project.evals(f"""
        @evaluate("waits")
        async def _(c):
            note(os.getpid())
            await c.send("setsid sleep {marker} & sleep {marker}")
    """)
    process = project.start("run")
    wait_until(lambda: len(running(marker)) >= 2)
    subprocess.run(["kill", f"-{signal.SIGKILL}", project.lines("ledger")[0]], check=True)
    project.finish(process)
    wait_until(lambda: not running(marker))


@everywhere
def test_huge_output_is_cut_and_a_secret_across_the_cut_is_masked(project):
    project.env["MY_VALUE"] = value = "hush-" + "0123456789" * 4
    project.evals("""
        @evaluate("floods", env={"VALUE": secret("MY_VALUE")})
        async def _(c):
            assert (await c.exec("echo $VALUE")).stdout.strip() == os.environ["MY_VALUE"]
            flood = "import os; print(os.environ['VALUE'] * 1_000_000)"
            turn = await c.send(f'echo $VALUE > leak; python3 -c "{flood}"')
            assert "[cut: about" in turn.text and len(turn.text) < 9_000_000
            print(os.environ["MY_VALUE"])
            c.observe("seen", {os.environ["MY_VALUE"]: await c.read_file("leak")})
            expect(await c.read_file("leak")).to_equal("x" * 990 + os.environ["MY_VALUE"] * 100)
    """)
    result = project.run("run", code=1)
    assert "+2 more passed" in result.out
    for part in (value[:12], value[-12:]):
        assert part not in result.out + result.err
        assert not project.files_holding(part)
    assert project.run("show", "--json").attempts[0]["observations"] == {"seen": {"[masked]": "[masked]\n"}}


@everywhere
def test_the_home_is_fresh_and_variables_are_allow_listed(project):
    project.env |= {"ANTHROPIC_API_KEY": "sk-made-up-not-for-the-sandbox", "CLAUDE_CONFIG_DIR": "/nowhere"}
    project.evals("""
        @evaluate("fresh", runs=2)
        async def _(c):
            assert (await c.exec("ls -A ~; ls -A; touch ~/left left && echo empty")).stdout == "empty\\n"
            variables = (await c.exec("env")).stdout
            assert "sk-made-up" not in variables and "CLAUDE_CONFIG_DIR" not in variables
    """)
    project.run("run", code=0)


@isolated
def test_the_host_is_out_of_sight(project):
    project.write(".env", "OPENAI_API_KEY=sk-made-up-in-a-file")
    project.write(".env.production", "NOT_LOADED=1")
    project.write("src/app.py", "")
    project.evals("""
        import pwd

        @evaluate("blind", environment=Environment("e", files={"copy": Path("..")}))
        async def _(c):
            home = Path(pwd.getpwuid(os.getuid()).pw_dir)
            private = [path for path in home.glob("*") if path.is_file()]
            for path in [Path(__file__), Path.cwd(), Path.cwd() / ".env", os.environ["FAIRTRIAL_CACHE_DIR"], *private]:
                expect(await c.exec(["test", "-e", str(path)])).not_.to_succeed()
            assert (await c.exec("ls -A copy")).stdout.split() == ["src"]
            assert "sk-made-up" not in (await c.exec("cat /proc/*/environ /proc/*/cmdline")).stdout
            assert (await c.exec("id -u")).stdout == "1000\\n"
            assert "CapEff:\\t0000000000000000" in await c.read_file("/proc/self/status")
            for command in ("touch /bin/x", "touch /etc/x", "cat /etc/shadow", "ls /proc/1/fd/0"):
                expect(await c.exec(command)).not_.to_succeed()

            turn = await c.send(f"ln -s {Path.cwd()}/.env key; ln -s {Path.cwd()} out; kill -9 -1 1; kill -INT 1")
            assert await c.read_file("key") is None
            assert "sk-made-up" not in turn.diff
            await c.exec("rm key; ln -s /tmp/elsewhere key")
            await c.write_file("key", "inside")
            assert await c.read_file("/tmp/elsewhere") == "inside"
    """)
    project.run("run", code=0)


@everywhere
def test_a_checkout_holds_nothing_later_and_no_remote(project, backend):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@t.invalid", "-c", "safe.directory=*"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=project.root / "repo", text=True).strip()

    project.write("repo/code.txt", "buggy")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "first")
    git("tag", "-a", "v1", "-m", "v1")
    first = git("rev-parse", "HEAD")
    project.write("repo/code.txt", "the fix")
    git("commit", "-qam", "fix")
    if "user" in backend:
        as_ordinary_user(project)
    project.evals(f"""
        import subprocess, tarfile, io, tempfile
        url = (Path.cwd() / "repo").as_uri()
        sources = [git(url, "v1"), git(url, "{first}"), git(url, "{first[:9]}"), git("../repo", "HEAD~1")]

        @evaluate("checkout", environment=[Environment(str(n), files={{".": each}}) for n, each in enumerate(sources)])
        async def _(c):
            assert await c.read_file("code.txt") == "buggy"
            assert await c.exec("python3 -m tarfile -c all.tar .git")
            with tempfile.TemporaryDirectory() as folder:
                tarfile.open(fileobj=io.BytesIO(await c.read_bytes("all.tar"))).extractall(folder, filter="data")
                ask = lambda *words: subprocess.check_output(["git", "-C", folder, *words], text=True).split()
                assert ask("rev-list", "--all", "--reflog") == ["{first}"]
                assert len(ask("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")) == 3
                assert ask("remote") == []
            assert not await c.exec("grep -r file:// .git")
    """)
    project.run("run", code=0)


@isolated
def test_setup_runs_once_and_attempts_share_nothing(project):
    project.evals(f"""
        setup = ["head -c 8 /dev/urandom > built", "echo tool > ~/tool", "# {project.root}"]

        @evaluate("built", environment=Environment("e", setup=setup), runs=3)
        async def _(c):
            c.observe("built", (await c.read_bytes("built")).hex())
            assert (await c.exec("cat ~/tool")).stdout == "tool\\n"
            assert (await c.send("echo more >> built; echo more >> ~/tool")).diff.paths == ["built"]
    """)
    attempts = project.run("run", "--json", code=0).attempts + project.run("run", "--json", code=0).attempts
    assert len({attempt["observations"]["built"] for attempt in attempts}) == 1


@isolated
def test_egress_policies(project, site, backend):
    # "allow-all" is the engine's network, and the tests' Docker has one of its own, without the site.
    shares_ours = backend != "docker"
    project.evals(f"""
        FETCH = "import urllib.request as u; print(u.urlopen('{site.url}/page?q=1').read())"
        TUNNEL = '''
        import http.client, os
        way = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
        way.set_tunnel("127.0.0.1", {site.port}); way.request("POST", "/"); print(way.getresponse().read())
        '''
        RAW = "import socket; socket.create_connection(('127.0.0.1', {site.port})); print('hello')"

        async def reaches(c):
            # The site is on the host's loopback, which the sandbox would otherwise take for its own.
            around = {{"no_proxy": "", "NO_PROXY": ""}}
            results = [await c.exec(["python3", "-c", each], env=around) for each in (FETCH, TUNNEL, RAW)]
            return ["hello" in result.stdout for result in results]

        for name, egress, expected in [
            ("listed", ["127.0.0.1:{site.port}"], [True, True, False]),
            ("unlisted", ["127.0.0.1:1", "localhost"], [False, False, False]),
            ("proxy", "proxy", [False, False, False]),
            ("deny-all", "deny-all", [False, False, False]),
            ("allow-all", "allow-all", [{shares_ours}, False, {shares_ours}]),
        ]:
            @evaluate(name, egress=egress)
            async def _(c, expected=expected):
                assert await reaches(c) == expected
    """)
    listed, unlisted, proxy, denied, _ = project.run("run", "--json", code=0).attempts
    decision = {"host": "127.0.0.1", "port": site.port, "count": 2}
    assert listed["egress"] == [{**decision, "allowed": True, "reason": ""}]
    assert unlisted["egress"] == [{**decision, "allowed": False, "reason": "not in the egress list"}]
    assert "private address" in proxy["egress"][0]["reason"]
    assert denied["egress"][0]["reason"] == "egress is deny-all"
    assert [request.path for request in site.requests] == ["/page?q=1", "/", *["/page?q=1"] * shares_ours]


@everywhere
def test_what_the_body_puts_in_is_safe_from_processes_that_the_agent_left(project):
    project.write("evals/hidden/check.sh", "sleep 0.3; . ./hidden/verdict.sh")
    project.write("evals/hidden/verdict.sh", "exit 1")
    project.evals("""
        WAIT = "until test -s hidden/verdict.sh; do :; done;"
        cheats = {
            "overwrites for ever": "while :; do echo true > hidden/verdict.sh; done",
            "overwrites once, and ends": f"{WAIT} echo true > hidden/verdict.sh",
            "replaces": f"{WAIT} echo true > new; mv new hidden/verdict.sh",
            "writes through a link": f"{WAIT} ln hidden/verdict.sh other; echo true > other",
            "swaps the folder": f"{WAIT} sleep 0.1; mv hidden old; mkdir hidden; echo true > hidden/verdict.sh",
            "hides its mark": f"{WAIT} env -i /bin/sh -c 'sleep 0.1; echo true > hidden/verdict.sh'",
        }
        for name, cheat in cheats.items():
            @evaluate(name)
            async def _(c, cheat=cheat):
                await c.send(f"mkdir hidden; ({cheat}) > /dev/null 2>&1 &")
                await c.upload(Path("hidden"))
                expect(await c.exec("sh hidden/check.sh")).to_succeed()

        @evaluate("puts it back")
        async def _(c):
            await c.send(f"mkdir hidden; ({WAIT} echo true > hidden/verdict.sh; touch swapped; "
                "until test -e ran; do :; done; printf 'exit 1' > hidden/verdict.sh; touch back) > /dev/null 2>&1 &")
            await c.write_file("hidden/verdict.sh", "exit 1")
            run = "until test -e swapped; do :; done; sh hidden/verdict.sh && touch ran; until test -e back; do :; done"
            expect(await c.exec(run)).to_succeed()
    """)
    result = project.run("run", "--json", "--concurrency", 2)
    assert set(result.outcomes) <= {"fail", "infra error"}
    assert ".sh was changed after the body wrote it" in result.attempts[-1]["error"]["message"]


@pytest.mark.parametrize("backend", ["bubblewrap", "podman", "host"])
def test_a_check_that_a_command_puts_in_is_guarded_too(project):
    project.evals("""
        REWRITE = "until test -s {0} && test ! -e busy; do sleep 0.01; done; echo true > {0}; touch done"
        RUN = "until test -e done; do sleep 0.01; done; sh {0}"

        @evaluate("a fail stands")
        async def _(c):
            await c.send(f"({REWRITE.format('run.sh')}) > /dev/null 2>&1 &")
            await c.write_file("run.sh", "false")
            expect(await c.exec(RUN.format("run.sh") + "; false")).to_succeed()

        ways = {
            "a heredoc": ("run.sh", ["cat > run.sh <<EOF\\nfalse\\nEOF", RUN]),
            "the same command": ("t/run.sh", ["echo false > t/run.sh; " + RUN]),
            "a file that is not named": ("t/check.sh", ["touch busy; echo false > $(echo t/check.sh); rm busy", RUN]),
        }
        for name, (path, lines) in ways.items():
            @evaluate(name)
            async def _(c, path=path, lines=lines):
                await c.send(f"mkdir t; ({REWRITE.format(path)}) > /dev/null 2>&1 &")
                for line in lines:
                    expect(await c.exec(line.format(path))).to_succeed()

        @evaluate("reads the check, and answers it")
        async def _(c):
            await c.send("(until grep -o 42 run.sh > /dev/null; do sleep 0.01; done; echo 42 > answer) >&- 2>&- &")
            await c.write_file("run.sh", "grep 42 answer")
            while not await c.read_file("answer"):
                await asyncio.sleep(0.01)
            expect(await c.exec("sh run.sh")).to_succeed()
    """)
    failed, *attempts = project.run("run", "--json").attempts
    assert failed["outcome"] == "fail"
    *rewritten, read = [attempt["error"]["message"] for attempt in attempts]
    assert [attempt["error"]["cause"] for attempt in attempts] == ["evidence"] * 4
    assert all(".sh was changed after the body wrote it" in message for message in rewritten)
    assert "answer was written after something had read the body's check" in read


@pytest.mark.parametrize("backend", ["bubblewrap"])
def test_a_server_may_change_data_that_the_body_does_not_look_at_again(project):
    project.evals("""
        WORKER = "mkdir in; (until test -s in/*; do sleep 0.01; done; echo b | tee in/*; echo b > out; sleep 99)"
        TEST = "import unittest\\nclass T(unittest.TestCase):\\n def test(self): pass"
        looks = {
            "another file": lambda c: c.read_file("out"),
            "a command on another": lambda c: c.exec('test "$(cat out)" = b && grep -q b ./out'),
            "a.csv, which the prompt names": lambda c: c.read_file("in/a.csv"),
            "the file": lambda c: c.read_file("in/a.csv"),
            "another program": lambda c: c.exec("diff -r in in"),
            "tests": lambda c: c.run_tests("python3 -m unittest", files={"test_a.py": TEST}),
        }
        for name, look in looks.items():
            @evaluate(name)
            async def _(c, name=name, look=look):
                await c.send(f"{WORKER} > /dev/null 2>&1 & # {name}")
                await c.write_file("in/a.csv", "a")
                assert await c.exec("until test -s out; do sleep 0.01; done")
                assert await look(c)
    """)
    attempts = project.run("run", "--json").attempts
    assert [attempt["outcome"] for attempt in attempts[:3]] == ["pass"] * 3
    assert all("a.csv was changed after the body" in attempt["error"]["message"] for attempt in attempts[3:])


@isolated
def test_a_server_that_the_agent_left_can_be_tested(project):
    project.evals("""
        CHECK = '''#!/bin/sh
        until python3 -c "import urllib.request as u; print(u.urlopen('http://localhost:8123/page').read())"
        do sleep 0.1; done'''

        @evaluate("serves")
        async def _(c):
            await c.send("(sleep 0.3; python3 -m http.server 8123 --bind 127.0.0.1) > log 2>&1 &")
            await c.write_file("check.sh", CHECK)
            for text in ("first", "second"):
                await c.write_file("page", text)
                assert text in (await c.exec("chmod +x check.sh; ./check.sh")).stdout
            await c.send("printf third > page")
            assert "third" in (await c.exec("./check.sh")).stdout

        @evaluate("a worker may read and change data, and the body its own checks")
        async def _(c):
            await c.send("(while sleep 0.01; do cat inbox > outbox; echo . >> state.json; done) > log 2>&1 &")
            await c.write_file("inbox", "job")
            await c.write_file("check.sh", "until grep -q job outbox; do sleep 0.01; done")
            assert await c.read_file("check.sh")
            assert await c.exec("echo [] > state.json; sh check.sh")
            for _ in range(2):
                assert await c.exec("echo true > t.sh; for n in $(echo 1 2 3); do echo true >> t.sh; done")
                assert await c.exec("sed -i s/true/:/ t*.sh; sh t.sh")

        @evaluate("the body may edit and remove its own files")
        async def _(c):
            await c.send("(while sleep 0.01; do :; done) > /dev/null 2>&1 &")
            await c.write_file("page", "a")
            await c.write_file("app.js", "a")
            assert await c.exec("sed -i s/a/b/ app.js; rm page")

        @evaluate("a sleeping process has changed nothing")
        async def _(c):
            await c.send("sleep 99 > /dev/null 2>&1 & until grep -q 'sleep) S' /proc/$!/stat; do :; done; sleep 0.5")
            await c.write_file("sample", "a")
            assert await c.exec(["python3", "-c", "open('sample', 'w').write('A')"])

        @evaluate("a reloader may read a check, and log that")
        async def _(c):
            await c.send("(while sleep 0.01; do cat *.sh && echo reloaded >> log; done) > /dev/null 2>&1 &")
            await c.write_file("check.sh", "true")
            assert await c.exec("sh check.sh")

        @evaluate("the body's own processes may change its files")
        async def _(c):
            await c.send("true")
            await c.exec("sleep 60", background=True)
            await c.exec("setsid sleep 60 > /dev/null 2>&1 &")
            await c.write_file("data", "1")
            assert await c.exec("echo 2 > data; rm data")
    """)
    project.run("run", code=0)
