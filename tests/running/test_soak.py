"""Many sandboxed attempts with faults thrown in. SOAK_ATTEMPTS=5000 makes it the full soak."""

import os
import statistics
from collections import Counter
from pathlib import Path

from support.model import Cut, Status
from support.processes import running, unique_seconds

ATTEMPTS = int(os.environ.get("SOAK_ATTEMPTS", 200))
# One of each in every fifty attempts, and the outcome that it must have.
FAULTS = {"crash": "infra error", "500": "infra error", "cut": "infra error", "flood": "pass", "stubborn": "fail"}
AGENT = """\
#!/bin/bash
read -r fault marker
case $fault in
    crash) kill -9 $$ ;;
    flood) head -c 50000000 /dev/zero | tr '\\0' x; echo; head -c 50000000 /dev/zero >&2 ;;
    stubborn) trap '' TERM; setsid sleep "$marker" & sleep "$marker" ;;
esac
body='{"model": "claude-sonnet-5", "stream": true, "messages": [], "fault": "'$fault'"}'
exec 3<>"/dev/tcp/127.0.0.1/${ANTHROPIC_BASE_URL##*:}"
printf 'POST /v1/messages HTTP/1.1\\r\\nhost: x\\r\\nx-api-key: %s\\r\\ncontent-length: %s\\r\\n\\r\\n%s' \\
    "$ANTHROPIC_API_KEY" "${#body}" "$body" >&3
cat <&3 >reply.txt
(trap '' TERM; setsid sleep "$marker" &) >/dev/null 2>&1
echo '{"type": "result"}'
"""


def test_every_attempt_is_accounted_for_and_nothing_is_left(boxed, model, tmp_path):
    marker, cache, mounts = unique_seconds(), boxed.own_cache(), Path("/proc/self/mountinfo").read_text()
    (tmp_path / "tmp").mkdir()
    model.script = lambda request: {"500": Status(500), "cut": Cut}.get(request.body["fault"], "done")
    faults = [dict(enumerate(FAULTS)).get(n % 50, "none") for n in range(ATTEMPTS)]
    boxed.write("agent", AGENT).chmod(0o755)
    boxed.evals(f"""
        files = {{f"f{{n}}": "" for n in range(150)}}
        cases = [{{"key": n, "fault": fault}} for n, fault in enumerate({faults})]

        @evaluate("soak", agent=claude_code("claude-sonnet-5", executable="../agent"), cases=cases, timeout=20,
                  environment=Environment("overlaid", files=files), egress="deny-all")
        async def _(c, case):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            note(f"{{pages * 4096 >> 20}} {{len(os.listdir('/proc/self/fd'))}}")
            expect(await c.send(case["fault"] + " {marker}\\n")).to_have_changed("reply.txt")
    """)
    env = {"FAIRTRIAL_RETRIES": "1", "TMPDIR": str(tmp_path / "tmp")}
    result = boxed.run("run", "--concurrency", 8, "--json", env=env, code=1, timeout=3600)

    assert Counter(zip(faults, result.outcomes, strict=True)) == Counter(
        (each, FAULTS.get(each, "pass")) for each in faults
    )
    assert "Traceback" not in result.err
    samples = [tuple(map(int, line.split())) for line in boxed.lines("ledger")]
    quarter = ATTEMPTS // 4
    early, late = (
        [statistics.median(each) for each in zip(*part, strict=True)]
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    print(f"MiB and descriptors, in the second quarter {early}, and in the last {late}")
    assert late[0] < early[0] + 40
    assert late[1] < early[1] + 20
    assert not running(marker)
    assert str(cache) not in Path("/proc/self/mountinfo").read_text() + mounts
    assert not list((cache / "scratch").iterdir()) + list((tmp_path / "tmp").iterdir())
