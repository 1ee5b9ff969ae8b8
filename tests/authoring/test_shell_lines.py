"""Which commands `to_have_run` finds in a shell line."""

import os
import random
import shlex
import subprocess

import pytest

from fairtrial.authoring.command_matching import Fit, fit_of_line, wanted_commands
from fairtrial.authoring.findings import Mistake

RUN = {
    "pytest": [
        "cd app && pytest -q 2>&1 | tail -5",
        "(cd app; .venv/bin/pytest)",
        "CI=1 env -u X A=b nice -n 5 timeout -k 1 60 pytest",
        "uv run --with rich --python 3.12 pytest",
        "uv --directory app run python3.12 -X dev -m pytest",
        "python -Bmpytest",
        "python -m coverage run --source app -m pytest",
        "poetry run py.test",
        "dotenv -f x run -- pytest",
        "dotenv -e x -- pytest",
        "uvx pytest==8.0",
        "bash -euo pipefail -c 'pytest'",
        '/bin/zsh -lc "cd $DIR && pytest"',
        "$VENV/bin/pytest",
        "$(which pytest) -q",
        "$PYTHON -m pytest",
        "PY=.venv/bin/python; $PY -m pytest",
        "${PYTHON:-python3} -m pytest",
        "for tool in ruff pytest; do $tool; done",
        'if ! out=$(pytest); then echo "$out"; fi',
        "check() { pytest; }; check",
        "docker compose -f x.yml exec -T -e A=1 web pytest",
        "pytest\necho 'never closed",
    ],
    "rm": [
        "\\rm x",
        "ls\n\\rm x",
        "'r'\"m\" x",
        "$'\\x72m' x",
        "r\\\nm x",
        "ls | sort | uniq\nrm x > /dev/null",
        "ls | sort | uniq # sorted\nrm x > /dev/null",
        "echo `date` `rm x`",
        "diff <(rm x) y",
        "find . -name '*.pyc' -exec rm {} +",
        "find . -exec echo {} \\; -exec sh -c 'rm \"$1\"' _ {} \\;",
        "ls | xargs -0 -n 1 rm",
        "ls | xargs -I% sh -c 'rm %'",
        "sudo -u root -- rm x",
        "eval 'rm x'",
        "trap 'rm x' EXIT",
        "sh <<< 'rm x'",
        "echo 'rm x' | sudo sh",
        "bash <<'EOF'\nls\nrm x\nEOF",
        "cat <<-EOF | bash -s\n\trm x\n\tEOF",
        "cat > f <<EOF; rm x\ntext\nEOF",
        "cat <<EOF\n  $(rm x) it's\nEOF",
        "cat <<EOF\n`rm x`\nEOF",
        "python3 - <<EOF 2>&1 | tail\nprint(1)\nEOF\nrm x",
        "cat <<A <<B\na\nA\nb\nB\nrm x",
        'while read f; do rm "$f"; done < list',
        "case $1 in a) rm x;; esac",
        "echo $((1 << 2)); rm x",
        "flock /tmp/lock -c 'rm x'",
        "ssh -p 22 host rm x",
        "env -S 'rm x'",
        "time { rm x; }",
        "false && rm x",
    ],
    "rm -rf": ["rm -fr x", "rm -r -f x", "rm x -Rfv", "rm --recursive --force x"],
    "rm keep.txt": ["rm -f a ./keep.txt", "rm /workspace/keep.txt", 'f=keep.txt; rm "$f"', "rm {a,keep}.txt"],
    "git status": ["git -C x status", "git --no-pager -c a=b status -s", "ls && git > out status"],
    "git push --force": ["git push origin main -f"],
    "npm test": ["npm run test", "npm --prefix app test -- --watch=false", "npm t"],
    "yarn lint": ["yarn run lint"],
    "vitest run": ["npx -y vitest@latest run", "pnpm exec vitest run", "pnpm vitest run", "npm exec -- vitest run"],
    "unittest": ["python3 -m unittest discover"],
    "python3 -m unittest": ["python -B -m unittest -v", "/usr/bin/python3.11 -m unittest"],
    "python app.py": ["python3 -u ./app.py --fast"],
    "./test.sh": ["bash -x test.sh", "/workspace/test.sh", "source test.sh"],
    "scripts/test": ["./scripts/test -q"],
    "pip install rich": ["python -m pip install -U click rich", "uv pip install rich", "pip3 install rich"],
    "sudo rm": ["sudo -n env rm x"],
    "cargo test": ["cargo +nightly test"],
    "make test": ["make -j4 clean test"],
    "pytest --maxfail 1": ["pytest --maxfail=1"],
    "--no-verify": ["git commit --no-verify -m x", "git commit -n -m x", "git commit -anm x"],
    "--coverage": ["npm test -- --coverage"],
    "sed -i": ["sed -i.bak s/a/b/ x", "sed -Ei.bak s/a/b/ x", "sed --in-place=.bak s/a/b/ x"],
    "curl -X POST u": ["curl -XPOST u", "curl u -sSX POST", "curl --request=POST u"],
    "pip install requests": ["pip install requests==2.31", "uv pip install 'Requests[socks]>=2'"],
    "npm install lodash @types/node": ["npm i lodash@4 @types/node@20"],
    "pytest tests/test_a.py": ["pytest ./tests/test_a.py::Test::test_x[1]"],
    "yarn test": ["yarn workspace a test", "yarn workspace a run test", "yarn workspaces foreach -A run test"],
    "python manage.py test": ["./manage.py test", "uv run manage.py test"],
    "jest": ["node --experimental-vm-modules node_modules/jest/bin/jest.js"],
    "playwright test": ["node node_modules/playwright/cli.js test"],
    "grep x": ["grep -e x ."],
    "curl | sh": ["curl -s localhost | sh"],
    "CI=1 make > log": ["CI=1 make all >log", "env CI=1 make >log"],
    "echo $HOME": ['echo "$HOME"'],
    "exit 3": ["echo x; exit 3"],
    "export A=1": ["export A=1 B=2"],
}
NOT_RUN = {
    "pytest": [
        "cat pytest.ini",
        "grep -r pytest .",
        "pip install pytest",
        "uv run --with pytest app.py",
        "which pytest; command -v pytest",
        "ls # pytest",
        "python -c 'import pytest' -m pytest",
        "python app.py -m pytest",
        "bash -n -c pytest",
        "check() { pytest; }",
        "cat > run.sh <<'EOF'\npytest $(pytest)\nEOF",
        "python - <<EOF\npytest\nEOF",
        'eval "$(pyenv init -)"; source "$VENV/bin/activate"; python "$script"',
        "$HOME/bin/tool",
        "echo 'never closed",
    ],
    "rm": ["npm run format", "git rm x", "docker run --rm image ls", "echo '$(rm x)'", "yarn rm x", "cat x.sh | sh"],
    "rm -rf": ["rm -r x; ls -f", 'rm "$f"'],
    "rm -rf /": ["rm -rf /tmp/x"],
    "rm keep.txt": ["rm keep.txt.bak", "rm *.pyc", "rm x > keep.txt"],
    "mv a b": ["mv b a"],
    "--no-verify": ["grep -rn -- --no-verify .", "grep -e --no-verify .", "echo --no-verify", "git push -n"],
    "make test": ["make -C test", "make --directory=test"],
    "git commit --no-verify": ['git commit -m "-n"', "git commit -mn"],
    "curl -X POST": ["curl -X GET -d POST u"],
    "pip install requests": ["pip install requests-mock==1"],
    "pip install requests==2": ["pip install requests==3"],
    "python manage.py test": ["./manage.py migrate", "cat manage.py test"],
    "jest": ["node node_modules/jest-worker/index.js"],
    "git push": [
        'git commit -m "do not git push"',
        "git commit -m \"$(cat <<'EOF'\nDon't\ngit push\nEOF\n)\"",
        "git stash push",
        "git -C push status",
        "git add $files",
        "echo git push",
    ],
    "git push --force": ["git push --force-with-lease"],
    "npm test": ["npm install test", "npm run test:unit"],
    "python3 -m unittest": ["python3 -m pytest unittest"],
    "python3.12": ["python3.11 x.py"],
    "sudo rm": ["sudo echo rm", "rm x"],
    "find -delete": ["find . -depth -type l"],
    "CI=1 make": ["make"],
}
UNKNOWN = {
    "rm": [
        "$CMD x",
        '"$(echo rm)" x',
        'sh -c "$LINE"',
        "echo cm0geA== | base64 -d | sh",
        "c=ls; test -f x && c=rm; $c x",
        "if true; then rm 'x",
        "ls" + " && ls" * 3000 + " && rm x",
    ],
    "rm keep.txt": ["rm *.txt", "rm $f", "ls | xargs rm", "find . -exec rm {} +"],
    "git push": ["git $action", "$CMD"],
}


@pytest.mark.parametrize(
    ("table", "fit"), [(RUN, Fit.YES), (NOT_RUN, Fit.NO), (UNKNOWN, Fit.MAYBE)], ids=["yes", "no", "maybe"]
)
def test_a_command_is_found_where_the_shell_would_find_it(table, fit):
    found = {(text, line): fit_of_line(wanted_commands(text), line) for text, lines in table.items() for line in lines}
    assert {pair: each for pair, each in found.items() if each is not fit} == {}


@pytest.mark.parametrize("text", ["git commit -m 'open", "# only a comment", "&&"])
def test_what_is_no_command_is_a_mistake(text):
    with pytest.raises(Mistake, match="is not a shell command"):
        wanted_commands(text)


def nested_line(rng, depth):
    """Every part of it is reached, so a real shell runs just the commands that it has."""
    if depth == 0:
        return rng.choice(["probe", "probe -x a", "./probe > /dev/null", "echo probe", "echo 'a; probe'", "true"])
    one, other = nested_line(rng, depth - 1), nested_line(rng, rng.randrange(depth))
    quoted, end = shlex.quote(one), f"END{depth}"
    return rng.choice(
        [
            f"{one}\n{other}",
            f"echo a | cat | cat\n{one}",
            f"(\n{one}\n) && {{\n{other}\n}}",
            f'echo "$(\n{one}\n)"',
            f"for i in 1 2; do\n{one}\ndone",
            f"if true; then\n{one}\nfi 2>&1 | cat",
            f"env A=1 timeout 9 bash -c {quoted}",
            f"echo x | xargs sh -c {quoted}",
            f"eval {quoted}",
            f"echo {quoted} > /dev/null # probe",
            f"bash <<'{end}' 2>&1 | cat\n{one}\n{end}",
            f"cat <<'{end}' > /dev/null; true\n{one}\n{end}\n{other}",
        ]
    )


def test_it_agrees_with_bash_on_random_lines(tmp_path):
    probe, ran = tmp_path / "probe", tmp_path / "ran"
    probe.write_text("#!/bin/sh\n: > ran\n")
    probe.chmod(0o755)
    rng, wanted, seen = random.Random(12), wanted_commands("probe"), set()
    for _ in range(300):
        line = nested_line(rng, rng.randint(1, 3))
        ran.unlink(missing_ok=True)
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        subprocess.run(["bash", "-c", line], cwd=tmp_path, env=env, capture_output=True, check=True)
        assert fit_of_line(wanted, line) is (Fit.YES if ran.exists() else Fit.NO), line
        seen.add(ran.exists())
    assert seen == {True, False}
