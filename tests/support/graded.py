"""Tables of work that an agent does, each row graded by `c.run_tests` through the real command."""

import shlex
from dataclasses import dataclass, field

from support import needs

SITE = "$(echo .venv/lib/python3*/site-packages)"
EVALUATIONS = """
async def shell(prompt, ctx):
    done = await ctx.exec(prompt)
    if not done:
        raise InfraError(f"the row's own work failed: {done.stdout}{done.stderr}")

def declare(name, work, command, options):
    @evaluate(name, agent=function(shell), environment=environment, sandbox=sandbox)
    async def _(c):
        await c.send(work)
        tests = await c.run_tests(command, **options)
        for part in ("passed", "failed", "skipped", "fraction", "put_back", "output"):
            c.observe(part, getattr(tests, part))
        expect(tests).to_pass()

for row in ROWS:
    declare(*row)
"""


def write(path, text, append=False):
    """The shell line that writes a file."""
    folder = path.rpartition("/")[0] or "."
    return f"mkdir -p {folder} && printf '%s\\n' {shlex.quote(text)} {'>>' if append else '>'} {path}"


def with_pytest(files):
    """The arguments of an environment whose .venv has pytest."""
    wheels = needs.wheels("pytest", "pytest-xdist")
    setup = [
        "python3 -m venv --without-pip .venv",
        f"for wheel in wheels/*; do python3 -m zipfile -e $wheel {SITE}; done; rm -r wheels",
        f"python3 -m compileall -q {SITE}",
        write(".venv/bin/pytest", "#!/workspace/.venv/bin/python\nimport pytest\nraise SystemExit(pytest.main())"),
        "chmod +x .venv/bin/pytest",
    ]
    return {"files": {"wheels": wheels, **files}, "setup": setup, "env": {"PATH": "/workspace/.venv/bin:/usr/bin:/bin"}}


@dataclass
class Row:
    outcome: str
    """ "pass", "fail", or for an infra error, "mistake" with the cause `evaluation` and "unknown" with `evidence`."""
    work: str | list[str] = "true"
    says: str = ""
    command: str | None = None
    options: dict = field(default_factory=dict)
    gives: dict = field(default_factory=dict)
    """Parts of the result, and what they must equal."""


def check(project, rows, environment, command, files=None, sandbox="bubblewrap()"):
    """`environment` holds the arguments of one. All rows that come out wrong are told together."""
    declared = []
    for name, row in rows.items():
        work = row.work if isinstance(row.work, str) else " && ".join(row.work)
        declared.append((name, work, row.command or command, {"files": files} | row.options))
    head = f"environment = Environment('e', **{environment!r})\nsandbox = {sandbox}\nROWS = {declared!r}\n"
    project.evals("PosixPath = Path\n" + head + EVALUATIONS)
    result = project.run("run", "--json", timeout=900)
    assert result.out, result
    wrong = []
    for name, evaluation in result.evaluations.items():
        [attempt], row = evaluation["cells"][0]["attempts"], rows[name]
        error, seen = attempt.get("error") or {}, attempt["observations"]
        outcome = {"evaluation": "mistake", "evidence": "unknown"}.get(error.get("cause"), attempt["outcome"])
        said = error.get("message", "") + "".join(each.get("message", "") for each in attempt["assertions"])
        given = {part: seen.get(part) for part in row.gives}
        is_graded = outcome in ("mistake", "unknown") or not error
        if not is_graded or outcome != row.outcome or row.says not in said or given != row.gives:
            wrong.append(f"## {name}: {outcome} {given}\n{said}\n--\n{seen.get('output', '')[-700:]}")
    assert not wrong, "\n".join(wrong)
    assert result.evaluations.keys() == rows.keys()
    return result
