"""Each field of a task has its effect, on both engines. The tasks' own tests look for it."""

import pytest
from support.image import BUSYBOX, DEBIAN
from support.tasks import CHECK, ONLY_STEPS, SOLVE, all_pass, run_tasks, step, told, write_task

WITH_DEV = "RUN echo dev:x:1234:1234::/home/dev:/bin/sh >> /etc/passwd && chmod 777 /app"


@pytest.fixture(autouse=True)
def image(engine):
    engine.get(BUSYBOX)


def test_the_oracle_passes_and_doing_nothing_fails(project, engine):
    write_task(project, "busybox")
    in_bash = f"[[ $(id -u) == 0 && $HOME == /root && $PWD == /app ]] && ! command -v python3 && {SOLVE}"
    write_task(project, "debian", image=engine.get(DEBIAN), files={"solution/solve.sh": in_bash})
    solved = run_tasks(project, engine, code=0)
    assert [each["scores"] for each in solved.values()] == [{"reward": 1}] * 2
    assert solved["debian"]["turns"][0]["changed"] == ["answer"]
    for attempt in run_tasks(project, engine, agent="noop", code=1).values():
        assert told(attempt).startswith("fail  expected at least 1, got 0")


def test_images_users_and_folders(project, engine):
    no_dockerfile = {"environment/Dockerfile": None, "environment/loose": "here"}
    ready = f'[environment]\ndocker_image = "{BUSYBOX}"\nworkdir = "/new/place"'
    write_task(project, "ready", ready, check=f"{CHECK}; [ $PWD = /new/place ]; cat loose", files=no_dockerfile)
    write_task(project, "beats", ready, lines="RUN false")
    write_task(project, "no workdir", check=f"{CHECK}; [ $PWD = / ]", lines="WORKDIR /")
    users = '[agent]\nuser = "dev"\n[verifier]\nuser = 0'
    as_dev = f"[ $(id -u)$HOME = 1234/home/dev ] && ! touch /etc/x && {SOLVE}"
    write_task(project, "users", users, as_dev, f"{CHECK}; [ $(id -u) = 0 ]", lines=WITH_DEV)
    write_task(project, "images user", "", as_dev, f"{CHECK}; [ $(id -u) = 1234 ]", lines=f"{WITH_DEV}\nUSER dev")
    entrypoint = 'ENTRYPOINT ["sh", "-c", "sleep 0.3; touch /ran; exec \\"$@\\"", "-"]\nCMD ["touch", "/cmd"]'
    write_task(project, "entrypoint", "", f"[ -e /ran -a ! -e /cmd ] && {SOLVE}", lines=entrypoint)
    unseen = f"[ ! -e /tests -a -d /logs/agent -a -d /logs/verifier -a -d /logs/artifacts ] && {SOLVE}"
    ignored = {"tests/.harborignore": "*.bak", "tests/x.bak": "", "tests/data/x": ""}
    write_task(project, "tests", "", unseen, f"{CHECK}; cat /tests/data/x; [ ! -e /tests/x.bak ]", files=ignored)
    all_pass(run_tasks(project, engine))


def test_variables_and_resources(project, engine):
    toml = """
        [environment.env]
        PLAIN = "$PATH:/opt"
        GIVEN = "${GIVEN}"
        KEPT_BACK = "${KEPT_BACK:-default}"
        [solution.env]
        FOR_SOLUTION = "1"
        [verifier.env]
        JUDGE_API_KEY = "${MINE}"
    """
    solve = (
        f"[ \"$PLAIN $GIVEN $KEPT_BACK $FOR_SOLUTION $JUDGE_API_KEY$IMAGE\" = '$PATH:/opt a default 1 i' ] && {SOLVE}"
    )
    check = f"{CHECK}; [ ${{#JUDGE_API_KEY}}$FOR_SOLUTION = 24 ]; echo $JUDGE_API_KEY"
    write_task(project, "variables", toml, solve, check, lines="ENV IMAGE=i")
    greedy = f"dd if=/dev/zero of=/dev/null bs=300M count=1 || {SOLVE}"
    write_task(project, "memory", "[environment]\nmemory_mb = 100\ncpus = 64", greedy)
    write_task(project, "storage", '[environment]\nstorage = "5M"', "head -c 9000000 /dev/zero > /big; sleep 20")
    host = {"GIVEN": "a", "KEPT_BACK": "b", "MINE": "sk-made-up-0123456789abc"}
    attempts = run_tasks(project, engine, "--allow-env", "GIVEN", "--allow-env", "MINE", env=host)
    assert "storage_mb" in told(attempts.pop("storage"))
    all_pass(attempts)
    assert not project.files_holding(host["MINE"])


def test_timeouts_and_health_checks(project, engine):
    write_task(project, "solved in time", "[agent]\ntimeout_sec = 1", f"{SOLVE}; sleep 100")
    write_task(project, "too slow", "[agent]\ntimeout_sec = 0.5", f"sleep 100; {SOLVE}")
    write_task(project, "verifier", "[verifier]\ntimeout_sec = 0.5", test="sleep 100")
    write_task(project, "build", "[environment]\nbuild_timeout_sec = 1", lines="RUN sleep 20")
    health = "[environment.healthcheck]\ninterval_sec = 0.1\ncommand = "
    later = 'ENTRYPOINT ["sh", "-c", "(sleep 1; touch /up) & exec \\"$@\\"", "-"]'
    write_task(project, "healthy", f"{health}'test -e /up'\nretries = 200", f"[ -e /up ] && {SOLVE}", lines=later)
    write_task(project, "unhealthy", f"{health}'echo not yet; false'")
    attempts = run_tasks(project, engine)
    assert attempts["solved in time"]["observations"] == {"agent": "The agent used up its timeout of 1s."}
    expected = {
        "solved in time": "pass",
        "too slow": "fail  expected at least 1",
        "verifier": "infra error The verifier had not ended after",
        "build": "infra error",
        "healthy": "pass",
        "unhealthy": "infra error The environment is not ready: its health check `echo not yet; false` still failed",
    }
    assert {name: told(attempts[name])[: len(start)] for name, start in expected.items()} == expected
    assert "build/environment/Dockerfile could not be built within 1s" in told(attempts["build"])


def test_network_modes(project, engine, site):
    fetch = f"wget -q -O - {site.url}/"
    modes = {
        "public": ("", True, True),
        "old": ("[environment]\nallow_internet = false", False, False),
        "agent": ('[agent]\nnetwork_mode = "no-network"', False, True),
        "verifier": ('[environment]\nnetwork_mode = "no-network"\n[verifier]\nnetwork_mode = "public"', False, True),
        "listed": ('[environment]\nnetwork_mode = "allowlist"\nallowed_hosts = ["127.0.0.0/8"]', True, True),
        "unlisted": ('[environment]\nnetwork_mode = "allowlist"\nallowed_hosts = ["*.example.com"]', False, False),
    }
    for name, (toml, for_agent, for_verifier) in modes.items():
        check = f"{CHECK}; {fetch} {'' if for_verifier else '&& exit 1 || true'}"
        write_task(project, name, toml, f"{fetch} {'&&' if for_agent else '||'} {SOLVE}", check)
    project.config(f"egress=['127.0.0.1:{site.port}']")
    all_pass(run_tasks(project, engine))
    assert len(site.requests) == 6


def test_steps(project, engine):
    def steps(first=""):
        return f'[[steps]]\nname = "one"\n{first}\n[[steps]]\nname = "two"\n'

    prepared = {"steps/two/workdir/setup.sh": "cp given made", "steps/two/workdir/given": "", "tests/shared": ""}
    one = step("one", check=f"{CHECK}; cat /tests/shared; touch /tests/old")
    two = step("two", "[ ! -e /tests -a -e made ] && mv answer second", "cat second; [ ! -e /tests/old ]")
    write_task(project, "both", steps(), files=ONLY_STEPS | one | two | prepared)
    half = ONLY_STEPS | step("one", test="echo 0.5 > /logs/verifier/reward.txt") | step("two")
    write_task(project, "mean", steps(), files=half)
    write_task(project, "final", f'multi_step_reward_strategy = "final"\n{steps()}', files=half)
    write_task(project, "stops", steps("min_reward = 0.6"), files=half)
    broken = {"steps/two/workdir/setup.sh": "echo broken; exit 3"}
    write_task(project, "setup", steps(), files=half | step("one") | broken)
    write_task(project, "setup after a fail", steps(), files=half | broken)
    attempts = run_tasks(project, engine)
    assert told(attempts.pop("setup")) == "infra error The setup.sh of the step 'two' exited with 3.\nbroken"
    assert {
        name: (each["outcome"], each["scores"]["reward"], len(each["turns"])) for name, each in attempts.items()
    } == {
        "both": ("pass", 1, 2),
        "mean": ("fail", 0.75, 2),
        "final": ("pass", 1, 2),
        "stops": ("fail", 0.5, 1),
        "setup after a fail": ("fail", 0.5, 1),
    }


def test_a_separate_verifier_gets_only_the_artifacts(project, engine):
    toml = """
        artifacts = ["/app/answer", {source = "/out", exclude = ["*.tmp"], destination = "kept"}]
        [verifier]
        environment_mode = "separate"
        collect = [{command = "echo dumped > /out/dump"}]
    """
    solve = f"{SOLVE}; mkdir -p /out/deep; touch other /out/a /out/b.tmp /logs/artifacts/c"
    solve += "; chmod 600 /out/a; touch -d 2020-01-01 /out/a; ln -s a /out/link; ln -s /tests/test.sh /out/cheat"
    check = f"{CHECK}; cat /out/link /out/dump /logs/artifacts/c; [ ! -e other -a ! -e /out/b.tmp -a ! -e /out/cheat ]"
    check += "; stat -c '%a %y' /out/a | grep '600 2020'"
    write_task(project, "same image", toml, solve, check)
    own = {"tests/Dockerfile": f"FROM {BUSYBOX}\nWORKDIR /app\nCOPY test.sh /tests/\nRUN touch /only-here"}
    write_task(project, "own image", toml, f"[ ! -e /only-here ] && {solve}", f"{check}; cat /only-here", files=own)
    write_task(project, "deleted", toml, "rm answer; mkdir /out", "[ ! -e answer ]", lines="RUN touch answer")
    attempts = run_tasks(project, engine)
    all_pass(attempts)
    kept = project.root / attempts["own image"]["artifacts"]
    assert (kept / "artifacts/kept/dump").read_text() == "dumped\n"
    assert (kept / "verifier/reward.txt").read_text() == "1\n"


def test_compose_sidecars(project, engine):
    compose = f"""
        services:
          main:
            environment: {{SERVER: web, ANSWER: no, TIME: 12:30}}
            volumes: [shared:/shared, ./data:/data:ro]
            depends_on:
              web: {{condition: service_healthy}}
              seed: {{condition: service_completed_successfully}}
          web:
            build: ./web
            environment: {{WORD: "${{WORD:-wrong}}"}}
            healthcheck: {{test: [CMD, wget, -qO-, "http://127.0.0.1:8000"], interval: 1s, retries: 30}}
          seed:
            image: {BUSYBOX}
            command: sh -c 'sleep 0.3; touch /shared/seeded'
            volumes: [shared:/shared]
        volumes:
          shared:
    """
    server = "echo $WORD > /tmp/index.html; sleep 0.3; httpd -f -p 8000 -h /tmp"
    files = {
        "environment/docker-compose.yaml": compose,
        "environment/web/Dockerfile": f"FROM {BUSYBOX}\nCMD {server}",
        "environment/data/file": "",
        "environment/.env": "WORD=right",
    }
    toml = 'artifacts = [{source = "/tmp/index.html", service = "web"}]'
    solve = "[ $ANSWER$TIME = no12:30 ] && cat /shared/seeded /data/file && wget -qO answer http://$SERVER:8000"
    write_task(project, "up", toml, solve, files=files)
    dies = {"environment/web/Dockerfile": f"FROM {BUSYBOX}\nCMD echo no licence; exit 7"}
    write_task(project, "down", files=files | dies)
    attempts = run_tasks(project, engine)
    assert told(attempts["up"]) == "pass"
    assert (project.root / attempts["up"]["artifacts"] / "artifacts/tmp/index.html").read_text() == "right\n"
    assert told(attempts["down"]) == "infra error The service 'web' did not come up: it exited with 7. no licence"
