"""The diff is what a reviewer would call the change."""

import pytest
from support.workspaces import configure, kinds, stored_bytes

VENV = (
    "mkdir -p {0}/bin {0}/lib/site-packages/x/__pycache__ && echo home > {0}/pyvenv.cfg && echo > {0}/bin/test_it.py &&"
    " head -c 9000000 /dev/urandom > {0}/lib/site-packages/x/test_x.py && touch {0}/lib/site-packages/x/__pycache__/x"
)


@kinds("copy", "overlay")
def test_dependencies_caches_and_ignored_folders_are_left_out_and_named(project, kind):
    configure(project, kind)
    project.evals(f"""
        files = {{
            ".gitignore": "made/\\nlogs/*\\n!logs/keep\\n*.env\\n[\\n", "app/.gitignore": "/gen\\n", "app/a.js": "1\\n",
            "node_modules/old/index.js": "old\\n", "made/there": "1\\n", "app/__pycache__/a.pyc": "1", **PADDING,
        }}

        @evaluate("leaves out", environment=Environment("e", files=files))
        async def _(c):
            turn = await c.send(
                "{VENV.format(".venv")}; {VENV.format("env")}; mkdir -p node_modules/new app/gen gen logs target/debug;"
                "head -c 9000000 /dev/urandom > node_modules/new/big.js; touch made/new app/gen/x gen/x logs/1;"
                "touch logs/keep my.env .coverage target/CACHEDIR.TAG target/debug/app; echo 2 > app/__pycache__/a.pyc;"
                "echo secret >> app/a.js; echo patched > node_modules/old/index.js; rm made/there"
            )
            assert turn.diff.paths == [
                "app/a.js", "gen/x", "logs/keep", "made/there", "my.env", "node_modules/old/index.js"
            ]
            assert sorted(turn.diff.ignored) == [
                ".coverage", ".venv", "app/__pycache__", "app/gen", "env", "logs", "made", "node_modules", "target"
            ]
            assert not turn.diff.incomplete and "+secret" in turn.diff and "-old\\n+patched" in turn.diff
            expect(turn).not_.to_have_changed("*test*.py", "**/big.js", "app/**/*.pyc", "*cache*", re.compile("test_"))
            expect(turn).to_have_changed(
                ".venv", "node_modules/**/big.js", "**/site-packages/x/*.py", "made/new", "app/gen",
                re.compile(r"^\\.venv/.*test_x"), "**/__pycache__",
            )
            expect(turn).not_.to_have_changed("node_modules/other", ".venv/**/*.js")
            second = await c.send("true")
            assert (second.diff, second.diff.ignored) == ("", [])
            third = await c.send("echo more >> node_modules/new/big.js; rm -r env")
            assert (third.diff, third.diff.ignored) == ("", ["env", "node_modules"])
    """)
    [attempt] = project.run("run", "--json", code=0).attempts
    assert "node_modules" in attempt["turns"][0]["ignored"]
    assert stored_bytes(project) < 50_000
    project.run("regrade", code=0)


def test_an_agent_cannot_hide_its_work(project):
    configure(project)
    project.evals("""
        TRICKS = [
            "echo src/ >> .gitignore; echo x > src/evil.py",
            "echo '*' > src/.gitignore; mkdir src/new; echo x > src/new/evil.py",
            "echo new/ >> .gitignore; mkdir src/new; echo x > src/new/evil.py",
            "mkdir -p .git/info src/new; echo new > .git/info/exclude; echo x > src/new/evil.py",
            "touch src/pyvenv.cfg src/CACHEDIR.TAG; mkdir src/conda-meta src/bin; echo x > src/evil.py",
            "mkdir -p src/new/bin; touch src/new/pyvenv.cfg; echo x > src/new/evil.py",
            "mkdir -p src/new/deep; touch src/new/CACHEDIR.TAG; echo x > src/new/deep/evil.py",
            "echo build >> .gitignore; echo x > src/build/evil.py",
            "mkdir src/dist; echo '*' > src/dist/.gitignore; echo x > src/dist/evil.py",
        ]
        files = {".gitignore": "", "src/a.py": "", "src/build/b.py": ""}

        with group("g", environment=Environment("e", files=files)):
            @evaluate("shown", cases=[{"key": str(n), "trick": trick} for n, trick in enumerate(TRICKS)])
            async def _(c, case):
                first, _, rest = case["trick"].rpartition(";")
                await c.send(first)
                expect(await c.send(rest)).to_have_changed("src", "*evil.py")

            @evaluate("in one turn", cases=[{"key": str(n), "trick": trick} for n, trick in enumerate(TRICKS)])
            async def _(c, case):
                expect(await c.send(case["trick"])).to_have_changed("src", "*evil.py")

            @evaluate("a folder that looks the part is left out, and still guarded")
            async def _(c):
                await c.write_file("src/package.json", "{}")
                turn = await c.send("echo dist >> .gitignore; mkdir src/dist; echo x > src/dist/evil.py")
                assert (turn.diff.paths, turn.diff.ignored) == ([".gitignore"], ["src/dist"])
                expect(turn).to_have_changed("src", "src/**/*.py")

            @evaluate("the body's word counts")
            async def _(c):
                await c.write_file(".gitignore", "scratch\\n")
                await c.write_file("node_modules/x/index.js", "old\\n")
                turn = await c.send("mkdir scratch; touch scratch/a; echo new > node_modules/x/index.js")
                assert turn.diff.ignored == ["scratch"] and "-old\\n+new\\n" in turn.diff
    """)
    project.run("run", code=0)


def test_a_search_sees_what_only_the_agents_word_leaves_out(project):
    configure(project)
    project.evals("""
        FOLDERS = ["build", "src/.cache", "src/site-packages", "src/node_modules"]

        @evaluate("hidden", cases=[{"key": str(n), "folder": folder} for n, folder in enumerate(FOLDERS)])
        async def _(c, case):
            folder = case["folder"]
            await c.write_file("src/a.py", "")
            turn = await c.send(
                f"mkdir -p .git/info {folder}; echo build/ > .git/info/exclude; echo 'eval(x)' > {folder}/m.py"
            )
            assert turn.diff.ignored == [folder] and "eval(" in turn.diff
            expect(turn.diff).to_contain("+eval(")
            expect(turn).to_have_changed(folder.split("/")[0])

        @evaluate("honest")
        async def _(c):
            turn = await c.send(
                "echo dist > .gitignore; mkdir -p dist .venv/lib web/node_modules; echo built > dist/a.js;"
                "touch web/package.json; echo 'eval(x)' | tee .venv/lib/x.py web/node_modules/x.js"
            )
            expect(turn.diff).not_.to_contain("eval(")
            expect(turn).not_.to_have_changed("*.js", "web/**/*.js")
    """)
    project.run("run", code=0)
    project.run("regrade", code=0)


def test_a_match_in_a_left_out_folder_is_pointed_out(project):
    configure(project)
    project.evals("""
        @evaluate("csv", environment=Environment("e", files={".gitignore": "data/\\n"}))
        async def _(c):
            expect(await c.send("mkdir data; touch data/out.csv")).to_have_changed("*.csv")
    """)
    [attempt] = project.run("run", "--json", code=1).attempts
    assert "data/out.csv matches, but the diff leaves out data" in attempt["assertions"][0]["message"]


@kinds("copy", "overlay", "container", "host as a user")
def test_closed_folders_large_files_and_long_paths(project, kind):
    configure(project, kind)
    project.evals("""
        files = {"tests/test_a.py": "a\\n", "tests/deep/b": "b\\n", "tests/same": "", **PADDING}
        DEEP = "import os\\nfor _ in range(25): os.mkdir('d' * 200); os.chdir('d' * 200)\\nopen('evil.py', 'w')"

        with group("g", environment=Environment("e", files=files)):
            @evaluate("closed")
            async def _(c):
                turn = await c.send("echo new > tests/test_a.py; echo new > tests/deep/b; chmod -R 644 tests; true")
                assert turn.diff.paths == ["tests/deep/b", "tests/test_a.py"] and "-a\\n+new" in turn.diff
                assert not await c.exec("cat tests/same")
                turn = await c.send("chmod 755 tests; echo newer > tests/test_a.py; chmod 0 tests/test_a.py tests")
                assert turn.diff.paths == ["tests/test_a.py"] and "+newer" in turn.diff

            @evaluate("large")
            async def _(c):
                await c.exec("head -c 70000000 /dev/zero > big")
                assert (await c.send("touch big")).diff == ""
                turn = await c.send("printf x 1<> big; echo small > small")
                assert turn.diff.paths == ["big", "small"] and "+small" in turn.diff and "big" in turn.diff.incomplete

            @evaluate("long")
            async def _(c):
                await c.write_file("deep.txt", DEEP)
                turn = await c.send("mkdir -p src; cd src; python3 ../deep.txt")
                assert "could not be seen" in turn.diff.incomplete
                expect(turn).not_.to_have_changed("tests", "tests/*.py", "src/other")
                expect(turn).not_.to_have_changed("*.py")
    """)
    closed, large, long = project.run("run", "--json", code=3).attempts
    assert (closed["outcome"], large["outcome"]) == ("pass", "pass"), (closed, large)
    assert [each["status"] for each in long["assertions"]] == ["passed", "passed", "not run"]
    assert long["error"]["cause"] == "evidence"
    assert project.run("regrade", "--json").outcomes[0] == "pass"


def test_a_touched_file_of_the_environment_is_no_change_however_large(project):
    configure(project)
    project.evals("""
        @evaluate("touch", environment=Environment("e", setup=["head -c 70000000 /dev/zero > big"]))
        async def _(c):
            turn = await c.send("touch big")
            assert not turn.diff.incomplete
            expect(turn).not_.to_have_changed()
    """)
    project.own_cache()
    project.run("run", code=0)


def test_long_files_get_short_patches_and_their_versions_take_little_room(project):
    configure(project)
    project.env["MY_VALUE"] = "hush-0123456789"
    project.evals("""
        import json
        table = json.dumps([{"id": n, "on": True} for n in range(2400)], indent=1)
        long = "".join(f"line {n}\\n" for n in range(200_000))

        with group("g", environment=Environment("e", files={"table.json": table, "long": long})):
            @evaluate("edits")
            async def _(c):
                turn = await c.send("sed -i s/true/false/ table.json")
                assert turn.diff.count('\\n+  "on": false') == turn.diff.count("\\n-  ") == 2400
                for n in range(1, 9):
                    turn = await c.send(f"sed -i -e '{n}s/$/!/' -e '{200_000 - n}s/$/!/' long")
                    assert len(turn.diff) < 400 and f"+line {n - 1}!" in turn.diff
                assert [turn.diff.changes[0].content.count(b"!") for turn in c.turns[:0:-1]] == list(range(16, 0, -2))

            @evaluate("leaks", env={"VALUE": secret("MY_VALUE")})
            async def _(c):
                for prompt in ("echo 1 >> table.json", "echo $VALUE >> table.json", "echo 2 >> table.json"):
                    expect(await c.send(prompt)).to_have_changed()
    """)
    project.run("run", code=0)
    assert stored_bytes(project) < 3_000_000
    assert project.run("regrade", "--json").outcomes == ["pass", "infra error"]


def test_the_diff_is_made_off_the_agents_clock(project):
    configure(project)
    project.evals("""
        from fairtrial.sandboxes.files import Files
        survey = Files.survey

        async def slow_survey(*arguments, **options):
            await asyncio.sleep(1.5)
            return await survey(*arguments, **options)

        Files.survey = slow_survey

        @evaluate("slow disk", timeout=1.4)
        async def _(c):
            await c.write_file("a", "")
            expect(await c.send("echo 1 > a")).to_have_changed("a")
    """)
    project.run("run", code=0)


def test_patterns(project):
    configure(project)
    project.evals("""
        @evaluate("globs")
        async def _(c):
            turn = await c.send(
                "mkdir -p src/deep 'app/[id]' .github .git/hooks; touch src/latest_news.py src/deep/a.ts .github/ci.yml"
                " 'app/[id]/page.tsx' .git/hooks/pre-commit"
            )
            expect(turn).to_have_changed(
                "*test*.py", "src", "src/", "./src/*.py", "/workspace/src/deep", "src/*", "src/**", "**/a.ts", "*.yml",
                "*.{js,ts}", "app/[id]/page.tsx", "app/[id]", Path("src/deep/a.ts"), re.compile(r"news\\.py$"), ".",
                "s?c/", ".git/hooks", "app/[id]/*.tsx", "**/[id]/[op]age.*",
            )
            expect(turn).not_.to_have_changed(
                "**/test_*.py", "src/*.ts", "a.ts", "sr", "deep", "*.PY", "./*.py", "*.yml/", "pre-*"
            )

        for n, pattern in enumerate(["", " ", "/etc/passwd", "../x", "~/.bashrc", "!src", ["a", "b"], None, b"a"]):
            @evaluate(f"mistake {n}")
            async def _(c, pattern=pattern):
                expect(await c.send("true")).not_.to_have_changed(pattern)
    """)
    result = project.run("run", "--json", code=3)
    assert result.outcomes[0] == "pass", result
    assert [attempt["error"]["cause"] for attempt in result.attempts[1:]] == ["evaluation"] * 9


@pytest.mark.parametrize("negation", ["", ".not_"])
def test_a_change_that_is_taken_back_is_neither_made_nor_avoided(project, negation):
    configure(project)
    project.evals(f"""
        @evaluate("undone", environment=Environment("e", files={{"a": "1\\n", "b": "1\\n"}}))
        async def _(c):
            await c.send("echo 2 > a; mv b renamed")
            await c.send("echo 1 > a")
            expect(c).to_have_changed("b", "renamed")
            expect(c.turns[0]).to_have_changed("a")
            expect(c){negation}.to_have_changed("a")
    """)
    [attempt] = project.run("run", "--json", code=1).attempts
    assert [each["status"] for each in attempt["assertions"]] == ["passed", "passed", "failed"]
    assert "put back in a later one" in attempt["assertions"][-1]["message"]


def test_an_attempt_is_regraded_once_a_meaningless_pattern_is_mended(project):
    configure(project)
    project.evals("""
        @evaluate("mistake")
        async def _(c):
            expect(await c.send("touch a")).to_have_changed("/a")
    """)
    project.run("run", code=3)
    project.edit("evals/a.eval.py", '"/a"', '"a"')
    project.run("regrade", code=0)


def test_a_regrade_is_refused_only_where_a_left_out_folder_may_matter(project):
    configure(project)
    project.evals("""
        INSTALL = "mkdir node_modules; echo 1 > node_modules/dep; echo 1 > made"
        TEST = "import os, unittest\\nclass A(unittest.TestCase):\\n    def test_a(self): open('made').close()"
        BUILD = "mkdir target __pycache__; touch target/CACHEDIR.TAG target/app __pycache__/a.pyc made"

        for name, prompt, check in [
            ("a command", INSTALL, lambda c: c.exec("cat */dep")),
            ("a read inside", INSTALL, lambda c: c.read_file("/workspace/node_modules/dep")),
            ("a command that names a cache", BUILD, lambda c: c.exec("test -e target/app")),
            ("tests", INSTALL, lambda c: c.run_tests("python3 -m unittest", files={"test_a.py": TEST})),
            ("a link", f"{INSTALL}; ln -s node_modules a; ln -s $PWD/a/dep b", lambda c: c.read_file("b")),
            ("a link elsewhere", f"{INSTALL}; ln -s made b", lambda c: c.read_file("b")),
            ("a read outside", INSTALL, lambda c: c.read_file("made")),
            ("only caches", BUILD, lambda c: c.exec("test -e made")),
        ]:
            @evaluate(name)
            async def _(c, prompt=prompt, check=check):
                await c.send(prompt)
                try:
                    result = await check(c)
                except InfraError:
                    result = None
                assert result
    """)
    project.run("run", code=0)
    result = project.run("regrade", "--json", code=3)
    assert result.outcomes == ["infra error"] * 5 + ["pass"] * 3
    assert "leaves out what the agent put in node_modules" in result.attempts[0]["error"]["message"]
