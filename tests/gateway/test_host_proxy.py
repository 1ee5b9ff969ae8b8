"""A host that gets out only through its own proxy. Each test has a network with nothing but loopback."""

import asyncio
import json
import shutil
import subprocess
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from support import needs
from support.company_proxy import PASSWORD, SPELLINGS, CompanyProxy
from support.image import BUSYBOX
from support.model import Model, Server

from fairtrial.agents.clis.install import install_from_npm

ASK = """
import os, socket, sys
way = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].rpartition(":")[2])))
for part in sys.argv[1:]:
    way.sendall(part.replace("|", "\\r\\n").encode())
    if part.startswith("CONNECT"):
        print(way.recv(4096).decode())
print(way.makefile().read())
"""


@pytest.fixture
def proxy(own_docker, project):
    """It serves the folder `served`, beside the project, as files.test."""
    served = project.write("../served/page", "the page").parent
    files = partial(SimpleHTTPRequestHandler, directory=served)
    with own_docker.network(), closing(Server(files)) as server, closing(CompanyProxy()) as proxy:
        proxy.ports["files.test"] = server.port
        yield proxy


def holding_the_login(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in files if any(spelling.encode() in path.read_bytes() for spelling in SPELLINGS)]


def test_setup_egress_git_and_model_calls_get_out_under_the_policy_and_without_the_login(boxed, proxy):
    cache = boxed.own_cache()
    repository = boxed.write("../served/repository/tracked", "tracked").parent
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm a"
    subprocess.run(f"{commit} && git update-server-info", shell=True, cwd=repository, check=True)
    boxed.write("evals/ask.py", ASK)
    boxed.evals("""
        GET = "GET http://{}/page HTTP/1.1|Host: a||".format
        files = {".": git("http://files.test/repository/.git", "HEAD"), "ask.py": Path("ask.py")}
        environment = Environment("e", files=files, setup=[f"python3 ask.py '{GET('files.test')}' > got; env > seen"])

        async def ask(c, *parts):
            return (await c.exec(["python3", "ask.py", *parts])).stdout

        for name, options in {
            "proxy": {},
            "listed": {"egress": ["files.test"]},
            "allow-all": {"egress": "allow-all"},
            "host": {"sandbox": host()},
        }.items():
            @evaluate(name, agent=noop(), environment=environment, **options)
            async def _(c):
                assert "the page" in await c.read_file("got") and await c.read_file("tracked")
                assert "the page" in await ask(c, GET("files.test") + GET("smuggled.test"))
                assert "the page" in await ask(c, "CONNECT files.test:443 HTTP/1.1|Host: a||", "GET /page HTTP/1.0||")
                hosts = ("other.test", "wiki", "direct.test")
                c.observe("statuses", [(await ask(c, GET(each)))[9:12] for each in hosts])
                seen = await ask(c, GET("other.test")) + (await c.exec("env; cat seen")).stdout
                c.observe("seen", seen.encode().hex())

        async def calls(prompt, ctx):
            access = await ctx.model("anthropic", base_url="http://model.test")
            body = '{"model": "claude-sonnet-5", "max_tokens": 9, "messages": [{"role": "user", "content": "hi"}]}'
            argv = ["curl", "-fs", "-H", f"x-api-key: {access.api_key}", "-d", body, f"{access.base_url}/v1/messages"]
            return (await ctx.exec(argv)).stdout

        @evaluate("model", agent=function(calls), sandbox=host())
        async def _(c):
            expect(await c.send("go")).to_contain("done")
    """)
    with closing(Model()) as model:
        proxy.ports["model.test"] = model.port
        env = {"HTTP_PROXY": proxy.address, "all_proxy": proxy.address, "NO_PROXY": "direct.test", **model.env}
        *attempts, _ = boxed.run("run", "--json", code=0, env=env).attempts
    assert [attempt["observations"]["statuses"] for attempt in attempts] == [
        ["503", "403", "502"],
        ["403", "403", "403"],
        ["503", "503", "502"],
        ["503", "503", "502"],
    ]
    seen = [bytes.fromhex(attempt["observations"]["seen"]).decode() for attempt in attempts]
    assert "Your request" in seen[0] and not [each for each in SPELLINGS if each.rstrip("=") in "".join(seen)]
    assert "POST http://model.test/v1/messages" in proxy.requests
    assert not [each for each in proxy.requests if "smuggled" in each or "direct" in each]
    assert not holding_the_login(cache, boxed.root)


def test_a_wrong_login_is_named_and_not_shown(boxed, proxy):
    boxed.own_cache()
    boxed.write("evals/ask.py", ASK)
    boxed.evals("""
        fetch = "python3 ask.py 'CONNECT files.test:443 HTTP/1.1|Host: a||'; false"

        @evaluate("e", agent=noop(), environment=Environment("e", files={".": Path("ask.py")}, setup=[fetch]))
        async def _(c):
            assert await c.exec("true")
    """)
    result = boxed.run("run", code=3, env={"HTTPS_PROXY": f"worker:guess@127.0.0.1:{proxy.port}"})
    assert "proxy asks for a login (407)" in result.out and "guess" not in result.out + result.err


def test_npm_gets_out_with_only_all_proxy(project, proxy, monkeypatch, tmp_path):
    needs.program("npm")
    project.write("package/package.json", json.dumps({"name": "tiny", "version": "1.0.0"}))
    shutil.make_archive(tmp_path / "served/tiny", "gztar", project.root, "package")
    monkeypatch.setenv("ALL_PROXY", proxy.address)
    monkeypatch.setenv("FAIRTRIAL_CACHE_DIR", str(tmp_path / "cache"))
    options = ["--fetch-retries=0", "--no-update-notifier", f"--cache={tmp_path / 'npm'}"]
    modules = asyncio.run(install_from_npm("http://files.test/tiny.tar.gz", tmp_path / "installed", options))
    assert (modules / "tiny/package.json").exists() and not holding_the_login(tmp_path)


def test_an_image_is_built_run_and_kept_without_the_login(project, proxy, engine):
    settings = {"proxies": {"default": dict.fromkeys(["httpProxy", "ftpProxy", "allProxy"], proxy.address)}}
    if engine.name == "docker":
        project.env["DOCKER_CONFIG"] = str(project.write("../client/config.json", json.dumps(settings)).parent)
    project.env |= dict.fromkeys(["http_proxy", "HTTPS_PROXY", "FTP_PROXY"], proxy.address)
    fetch = "wget -qO- http://files.test/page"
    project.write(
        "evals/image/Dockerfile",
        f"""
        FROM {engine.get(BUSYBOX)}
        ARG http_proxy
        RUN {fetch} > /built && env > /seen-in-{proxy.port}
        ENV http_proxy=http://unreachable.test:3128
        """,
    )
    project.evals(f"""
        environment = Environment("e", setup=["{fetch} > /set-up; env > /seen-in-setup"])
        sandbox = {engine.name}(dockerfile="image/Dockerfile", user="root")

        @evaluate("e", agent=noop(), environment=environment, sandbox=sandbox)
        async def _(c):
            assert (await c.exec("cat /built /set-up; {fetch}")).stdout == "the page" * 3
            c.observe("seen", (await c.exec("env | cat - /seen-* | grep -i proxy | sort -u")).stdout.encode().hex())
    """)
    listing = ["images", "--quiet", "--no-trunc", "localhost/fairtrial-*"]
    before = set(engine.ask(*listing).stdout.split())
    [attempt] = project.run("run", "--json", code=0).attempts
    made = set(engine.ask(*listing).stdout.split()) - before
    told = engine.ask("image", "inspect", *made).stdout + bytes.fromhex(attempt["observations"]["seen"]).decode()
    told += "".join(engine.ask("history", "--no-trunc", image).stdout for image in made)
    assert len(made) >= 2 and "http_proxy=http://fairtrial:" in told
    assert PASSWORD.partition("@")[2] not in told
