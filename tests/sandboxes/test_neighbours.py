"""What one attempt can do to the others on its machine."""

import os

import pytest
from support import needs
from support.processes import forbid_nested_namespaces

SHELL = """
    async def shell(prompt, ctx):
        return (await ctx.exec(prompt)).stdout
"""


@pytest.fixture(autouse=True)
def shell_agent(boxed):
    boxed.config("agent=function(shell), sandbox=bubblewrap()", SHELL)


def causes(result):
    return [attempt.get("error", {}).get("cause") for attempt in result.attempts]


def test_a_forked_sandbox_has_the_view_that_bubblewrap_gives(boxed):
    boxed.write("tools/bin/greet", "#!/bin/sh\necho hello").chmod(0o755)
    boxed.evals("""
        @evaluate("looks", sandbox=bubblewrap(tools=["../tools"]))
        async def _(c):
            assert (await c.exec("greet")).stdout == "hello\\n"
            mounts = [line.split() for line in (await c.read_file("/proc/self/mountinfo")).splitlines()]
            c.observe("mounts", {each[4]: each[5] for each in mounts if each[4] not in ("/dev", "/tmp")})
            c.observe("names", (await c.exec("ls -A / /dev /tmp /var /home /opt; ls /proc/self/fd; hostname")).stdout)
            c.observe("status", (await c.exec("grep -E '^(Cap|Uid|Gid|NoNew|Sig[BI]|Umask)' /proc/self/status")).stdout)
            c.observe("forked", "forks" in await c.read_file("/proc/1/cmdline"))
    """)
    [forked] = boxed.run("run", "--json", code=0).attempts
    forbid_nested_namespaces(boxed)
    [alone] = boxed.run("run", "--json", code=0).attempts
    assert (forked["observations"].pop("forked"), alone["observations"].pop("forked")) == (True, False)
    assert forked["observations"] == alone["observations"]


def test_attempts_that_run_at_once_share_nothing(boxed):
    boxed.evals("""
        PLACES = "/ /tmp/ /var/tmp/ /dev/shm/ /opt/ /home/ /home/agent/ /workspace/"
        together = asyncio.Barrier(3)

        @evaluate("alone", runs=3)
        async def _(c):
            await c.exec(f"mkdir -p /opt; for place in {PLACES}; do touch ${{place}}mark-{c.n}; done; ipcmk -M 100")
            await c.exec(f"sleep 100{c.n}", background=True)
            await together.wait()
            found = await c.exec("find / -name 'mark-*' -printf '%f\\\\n' -o -path /usr -prune -o -name lib -prune")
            assert found.stdout.split() == [f"mark-{c.n}"] * 8
            assert set(re.findall(r"100\\d", (await c.exec("cat /proc/*/cmdline")).stdout)) == {f"100{c.n}"}
            assert len((await c.read_file("/proc/sysvipc/shm")).splitlines()) == 2
            c.observe("network", (await c.exec("readlink /proc/self/ns/net")).stdout)
            for escape in ("umount /workspace", "mount -o remount,rw /usr", "ip link set lo down", "ls /fork-server"):
                assert not await c.exec(escape)
                assert not await c.exec(f"unshare -Urm {escape}")
            await together.wait()
    """)
    attempts = boxed.run("run", "--json", "--concurrency", 3, code=0).attempts
    assert len({attempt["observations"]["network"] for attempt in attempts}) == 3


def test_an_attempt_that_takes_too_much_is_ended_and_not_counted(boxed):
    boxed.evals("""
        HOLD = "python3 -c 'import os, time; held = b\\"x\\" * %d; %s time.sleep(%d)'"
        small = bubblewrap(memory="100m", disk="20m")
        lines = {
            "files in memory": "head -c 200M /dev/zero > /tmp/big; sleep 60",
            "disk": "mkdir -p a/b; for n in 1 2 3; do head -c 10M /dev/zero > a/b/$n; done; sleep 60",
            "home": "head -c 30M /dev/zero > ~/big; sleep 60",
            "deleted": "exec 3> big; rm big; head -c 30M /dev/zero >&3; sleep 60",
            "killed as in a container": HOLD % (200e6, "", 60) + "; test $? = 137 || echo survived",
            "shared pages count once": HOLD % (40e6, "os.fork(); os.fork(); os.fork();", 1),
            "the environment is not counted": "sleep 1",
        }
        for name, line in lines.items():
            @evaluate(name, sandbox=small, environment=Environment("e", files={"given": bytes(30_000_000)}))
            async def _(c, line=line):
                expect(await c.send(line)).to_equal("")
    """)
    result = boxed.run("run", "--json", code=3)
    assert result.outcomes == ["infra error"] * 4 + ["pass"] * 3
    assert causes(result)[:4] == ["sandbox", "disk", "disk", "disk"]
    assert 'more than 100 MiB of memory. To allow more, set bubblewrap(memory="...")' in result.out.replace("\\", "")


def test_a_full_disk_fails_nobody(boxed):
    cache = boxed.own_cache()
    cache.mkdir()
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    mount = f'mount -t tmpfs -o size=40m none {cache} && exec "$@"'
    boxed.prefix = [needs.program("unshare"), "--mount", *user, "sh", "-c", mount, "sh"]
    boxed.evals("""
        ready, full, done = asyncio.Barrier(4), asyncio.Event(), asyncio.Barrier(4)
        roomy = bubblewrap(disk="1g")

        @evaluate("fills", sandbox=roomy)
        async def _(c):
            await ready.wait()
            try:
                await c.send("cat /dev/zero > big")
            finally:
                full.set()
                await done.wait()

        @evaluate("neighbour", runs=3, sandbox=roomy)
        async def _(c):
            await c.exec("true")
            await ready.wait()
            await full.wait()
            try:
                await c.send("echo right > answer 2> /dev/null")
                await expect(c).to_have_file("answer", "right")
            except Exception:
                pass
            await done.wait()
    """)
    result = boxed.run("run", "--json", "--concurrency", 4, code=3)
    assert causes(result) == ["disk"] * 4


def test_a_size_is_checked(boxed):
    boxed.evals('bubblewrap(memory="lots")')
    assert "memory must be a size" in boxed.run("run", code=2).err
