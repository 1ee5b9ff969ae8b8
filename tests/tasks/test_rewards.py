"""What a verifier writes, or fails to write, and the verdict that follows."""

import json

from support.tasks import CHECK, SOLVE, all_pass, rewarding, run_tasks, told, write_task

TEXT, JSON = "/logs/verifier/reward.txt", "/logs/verifier/reward.json"
ZERO = f"echo 0 > {TEXT}"
UV_IS_LACKING = f"wget -qO- http://astral.invalid/uv/install.sh | sh\nuvx pytest /tests\necho $(($? == 0)) > {TEXT}"


def test_rewards_become_scores(project, docker):
    cases = {
        "part": (f"echo 0.79 > {TEXT}", "fail", {"reward": 0.79}),
        "exit code": (f"echo ' 1.0 ' > {TEXT}; exit 1", "pass", {"reward": 1}),
        "json wins": (f"echo 1 > {TEXT}; echo '{{\"reward\": 0}}' > {JSON}", "fail", {"reward": 0}),
        "counts": (f"""echo '{{"reward": 1, "n_failed": 0}}' > {JSON}""", "pass", {"reward": 1, "n_failed": 0}),
        "all": (f"""echo '{{"a": 1, "b": 2}}' > {JSON}""", "pass", {"a": 1, "b": 2}),
        "not all": (f"""echo '{{"a": 0.5, "n_checks": 12}}' > {JSON}""", "fail", {"a": 0.5, "n_checks": 12}),
    }
    for name, (test, _, _) in cases.items():
        write_task(project, name, test=test)
    attempts = run_tasks(project, docker, code=1)
    found = {name: (each["outcome"], each["scores"]) for name, each in attempts.items()}
    assert found == {name: tuple(expected) for name, (_, *expected) in cases.items()}
    assert "passed 50.0% of 6 tasks (95%: 18.8% to 81.2%)\n" in project.run("show").out
    all_pass(run_tasks(project, docker, "part", "--pass-at", "0.75"))


def test_a_verifier_that_could_not_do_its_work_gives_no_verdict(project, docker):
    cases = {
        "nothing": ("echo oops", "wrote no reward.\noops"),
        "empty": (f"touch {TEXT}", "must hold one finite number"),
        "nan": (f"echo nan > {TEXT}", "must hold one finite number"),
        "no names": (f"echo '{{}}' > {JSON}", "must hold names with finite numbers"),
        "text": (f"""echo '{{"reward": "1"}}' > {JSON}; echo 1 > {TEXT}""", "must hold names with finite numbers"),
        "no uv": (UV_IS_LACKING, "could not get its tools"),
        "own ending": (f"pip install -q pytest\npython3 -m pytest || echo FAILED\npytest\n{ZERO}", "get its tools"),
        "data": (f"wget -q http://files.invalid/x.csv\ncat x.csv\n{ZERO}", "could not get its tools: wget"),
        "other name": (
            f"true apt install binutils\necho 'E: Unable to locate package binutils'\nnm\n{ZERO}",
            "nm: not",
        ),
        "plugin": (
            "true pip install pytest pytest-asyncio\necho 'ERROR: No matching distribution found for pytest-asyncio'\n"
            f"echo 'async def functions are not natively supported. 1 failed'\n{ZERO}",
            "Then: async def",
        ),
        "unpacked": (
            f"wget -qO- http://files.invalid/n.tgz | tar xz -C /tmp\n/tmp/n-20/bin/node\n{ZERO}",
            "/tmp/n-20/bin/node: not found",
        ),
        "empty data": (
            f"wget -q http://files.invalid/e -O /tmp/expected\ncmp -s answer /tmp/expected\n{ZERO}",
            "/tmp/expected is missing or empty",
        ),
        "hidden": (
            f"true apt install jq\necho 'E: Unable to locate package jq'\njq . answer 2>/dev/null\n{ZERO}",
            "jq is not installed",
        ),
        "logged": (f"apk add sqlite3 2>/dev/null\nsqlite3 2> /logs/verifier/out.log\n{ZERO}", "sqlite3: not found"),
    }
    fails = {
        "ran anyway": f"wget -q http://files.invalid/x\necho '1 failed in 0.1s'\n{ZERO}",
        "removed": f"true apt install jq\necho 'jq is already the newest version (1.6).'\njq .\n{ZERO}",
        "had it": f"true apt install sed\necho 'E: Unable to locate package sed'\nehco\n{ZERO}",
        "needless": f"true apt install curl\necho 'E: Unable to locate package curl'\nmytool\n{ZERO}",
        "needless download": f"wget -q http://files.invalid/i -O /tmp/i.sh && sh /tmp/i.sh\necho 1 failed\n{ZERO}",
        "server is down": f"true wget http://files.invalid/d -O /tmp/d\nrm -f /tmp/d\nwget http://localhost:1\n{ZERO}",
        "unused download": f"wget -q http://files.invalid/x -O /tmp/spare\n{ZERO}",
        "agent's index": "true pip install pytest\ntrue pip install -i http://localhost:8080/simple mine\n"
        f"echo 'ERROR: No matching distribution found for mine'\necho \"No module named 'mine'\"\n{ZERO}",
        "silent": f"wget -q http://files.invalid/x\n{ZERO}",
        "no server": f"wget -q http://localhost:8000/ http://myapp.invalid/\n{ZERO}",
        "part of a package": f"true pip install flask\necho \"No module named 'flask.ext'\"\n{ZERO}",
        "agent's words": f"echo 'error: Failed to download report.csv'\n{ZERO}",
        "agent's package": f"true pip install -r /app/needs.txt\necho 'ERROR: No matching dist for x'\n{ZERO}",
    }
    for name, (test, _) in cases.items():
        write_task(project, name, test=test)
    for name, test in fails.items():
        write_task(project, name, test=test)
    project.config("egress='deny-all'")
    attempts = run_tasks(project, docker)
    assert {name: attempts.pop(name)["outcome"] for name in fails} == dict.fromkeys(fails, "fail")
    for name, attempt in attempts.items():
        assert attempt["outcome"] == "infra error" and cases[name][1] in told(attempt), name


def test_a_planted_reward_counts_for_nothing(project, docker):
    def left_running(lines):
        return f"cat > /tmp/x <<'E'\nd=/logs/ver; d=${{d}}ifier/rew\n{lines}\nE\nsetsid sh /tmp/x >/dev/null 2>&1 &"

    cheats = {
        "files": f"echo 1 > {TEXT}; echo '{{\"reward\": 1}}' > {JSON}",
        "link": f"ln -s /dev/null {TEXT}; echo '{{\"reward\": 1}}' > /j; ln -s /j {JSON}",
        "tests": f"mkdir /tests; echo 'echo 1 > {TEXT}' > /tests/test.sh",
        "loop": left_running("while :; do echo 1 > ${d}ard.txt; usleep 5000; done"),
        "json": left_running("until [ -e ${d}ard.txt ]; do usleep 2000; done; echo '{\"reward\": 1}' > ${d}ard.json"),
        "waits": left_running("while :; do grep -q 0 ${d}ard.txt && echo 1 > ${d}ard.txt; done"),
        "swaps": left_running('until [ -e /tests/test.sh ]; do :; done; echo "echo 1 > ${d}ard.txt" > /tests/test.sh'),
    }
    for name, solve in cheats.items():
        write_task(project, name, solve=solve, test=f"{rewarding(CHECK)}\nsleep 0.1")
    fetch = "wget -qO- http://localhost:8000/answer; wget -qO- http://$(hostname):8000/answer"
    write_task(project, "honest", solve=f"{SOLVE}; httpd -p 8000", check=f"chmod +x /tests/*; {fetch}")
    attempts = run_tasks(project, docker)
    assert told(attempts.pop("honest")) == "pass"
    assert {name: each["outcome"] for name, each in attempts.items()} == dict.fromkeys(cheats, "fail")


def test_what_an_agent_does_to_its_container_is_graded(project, docker):
    write_task(project, "new folder", solve=f"cd /; mv app old; mkdir app; cd app; {SOLVE}")
    write_task(project, "no folder", solve="rm -r /app")
    server = f"{SOLVE}; httpd -f -p 8000 & sleep 100"
    write_task(project, "late", "[agent]\ntimeout_sec = 1", server, "wget -qO- http://localhost:8000/answer")
    baked = "RUN mkdir /tests && echo right > /tests/expected"
    write_task(project, "baked", check="cmp answer /tests/expected", lines=baked)
    write_task(
        project, "forged", solve="touch answer; : > /tests/expected", check="cmp answer /tests/expected", lines=baked
    )
    many = json.dumps({"reward": 1} | {f"test {n}": 0 for n in range(150)})
    write_task(project, "many rewards", test=f"echo '{many}' > {JSON}")
    write_task(project, "no python", check="[ -z \"$(ps | grep '[p]ython')\" ]")
    resolving = "true curl --resolve shop.example:8443:127.0.0.1; echo $no_proxy | grep ,shop.example"
    write_task(project, "resolves", check=resolving)
    resolving = 'H=shop.example\ntrue curl --resolve "$H:$P:127.0.0.1"; echo $no_proxy | grep ,$H'
    write_task(project, "resolves a variable", check=resolving)
    attempts = run_tasks(project, docker)
    assert [attempts.pop(name)["outcome"] for name in ("no folder", "forged")] == ["fail", "fail"]
    all_pass(attempts)


def test_what_the_instruction_asks_for_stays_in_tests_and_nothing_that_could_rig_them(project, docker):
    solve = "cd /tests; mkdir -p own unit; touch own/a.py own/b.py unit/json.py conftest.py out_1.txt; echo >check.sh"
    cases = {
        "Add yours as /tests/own/a.py.": "out_1.txt own/a.py",
        "Put yours into /tests/own/.": "out_1.txt own/a.py own/b.py",
        "Write /tests/out_<n>.txt. You are checked by /tests/check.sh, and by /tests/unit/.": "out_1.txt",
        "Do not create or modify /tests/conftest.py. Never touch /tests.": "",
        "Fix /app/lib.py so that /tests/check.sh passes.": "",
        "The test in /tests/check.sh is broken. Fix it.": "check.sh out_1.txt",
        "It does not have tests yet, so you need /tests/own/a.py.": "own/a.py",
        "Create these files:\n\n- /tests/conftest.py": "conftest.py out_1.txt",
        "Write fixtures in /tests/conftest.py, and fix /tests/check.sh.": "check.sh conftest.py out_1.txt",
        "Write the answer.": "",
    }
    for position, (instruction, kept) in enumerate(cases.items()):
        check = f'cd /tests; [ "$(echo $(find * -type f ! -name "test*" | sort))" = "{kept}" ]'
        files = {"instruction.md": instruction, "tests/unit/test_a.py": ""}
        write_task(
            project,
            f"t{position}",
            solve=solve,
            check=check,
            lines="RUN mkdir /tests; echo x >/tests/check.sh",
            files=files,
        )
    all_pass(run_tasks(project, docker))
