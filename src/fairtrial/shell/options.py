"""Where the options of well-known programs end. Only a program's manual says which of them take a value."""

from collections.abc import Sequence

from fairtrial.shell.commands import Word

_UV = (
    "-p --python -w --with --with-editable --with-requirements --from --project --directory --package --extra --group "
    "--only-group --no-group --env-file --index --index-url --default-index --cache-dir --config-file --color"
)
_NPM = "-C --prefix -w --workspace --registry --loglevel --cache --userconfig -p --package -c --call"
_CONDA = "-n --name -p --prefix --cwd -r --root-prefix"
_DOCKER = "-H --host -c --context --config -l --log-level"
_CONTAINER = (
    "-e --env --env-file -v --volume --mount -w --workdir -u --user -p --publish --name --network --platform "
    "--entrypoint -m --memory --cpus -l --label"
)
_COMPOSE = "-f --file -p --project-name --profile --env-file --project-directory"
_PIP = "--python --proxy --cache-dir --log --timeout --retries --cert"
_NODE = "-r --require --import --loader -C --conditions --env-file"
_VALUED = {
    "sh": "-o -O +o +O --rcfile --init-file",
    "sudo": "-u --user -g --group -h --host -p --prompt -C -D --chdir -R -T -U",
    "doas": "-u -C",
    "env": "-u --unset -C --chdir -S --split-string",
    "nice": "-n --adjustment",
    "ionice": "-c --class -n --classdata",
    "time": "-f --format -o --output",
    "timeout": "-k --kill-after -s --signal",
    "stdbuf": "-i -o -e",
    "exec": "-a",
    "flock": "-w --timeout -E",
    "strace": "-e -o -p -s -u -E -P",
    "xvfb-run": "-s --server-args -n --server-num -e -f",
    "watch": "-n --interval",
    "ssh": "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W",
    "xargs": "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s --max-chars",
    "parallel": "-j --jobs -n -N -a -I",
    "dotenv": "-e -f --file -v",
    "dotenvx run": "-e --env -f --env-file",
    "doppler run": "-p --project -c --config",
    "yarn workspaces": "-j --jobs --from --include --exclude",
    "nyc": "-r --reporter",
    "c8": "-r --reporter",
    "python": "-W -X -c -m",
    "coverage run": "--source --omit --include --rcfile --data-file --context --concurrency",
    "poetry": "-C --directory -P --project",
    "pdm": "-p --project",
    "pixi run": "-e --environment --manifest-path",
    "pipx run": "--spec --python",
    "git": "-C -c --git-dir --work-tree --namespace --config-env",
    "gh": "-R --repo",
    "cargo": "-C -Z --config --color --manifest-path",
    "go": "-C",
    "pnpm": "-C --dir -F --filter --reporter --loglevel",
    "pnpm dlx": "--package",
    "yarn": "--cwd --registry",
    "yarn dlx": "-p --package",
    "bun": "--cwd -F --filter",
    "kubectl": "-n --namespace --context --kubeconfig --cluster -s --server",
    "helm": "-n --namespace --kube-context --kubeconfig",
    "aws": "--profile --region --output --endpoint-url",
    "systemctl": "-H --host -M --machine -t --type",
    "pip": _PIP,
    **dict.fromkeys(["apt", "apt-get"], "-o -c -t"),
    **dict.fromkeys(["node", "tsx", "ts-node"], _NODE),
    **dict.fromkeys(["uv", "uv run", "uv tool run", "uvx"], _UV),
    **dict.fromkeys(["npm", "npm exec", "npm x", "npx", "bunx", "pnpx"], _NPM),
    **dict.fromkeys(["conda run", "mamba run", "micromamba", "micromamba run"], _CONDA),
    **dict.fromkeys(["docker", "podman"], _DOCKER),
    **dict.fromkeys(["docker compose", "docker-compose"], _COMPOSE),
    **dict.fromkeys(["docker run", "docker exec", "podman run", "podman exec"], _CONTAINER),
    **dict.fromkeys(["docker compose run", "docker compose exec"], _CONTAINER),
}


def end_of_options(program: str, words: Sequence[Word], start: int) -> int:
    """The position of the first operand from `start` on, or else the number of words."""
    valued = _VALUED.get(program, "").split()
    position = start
    while position < len(words):
        text = words[position].text
        if text == "--":
            return position + 1
        # A shell has `+e`, and cargo has `+nightly`.
        if not (text.startswith("-") or (text.startswith("+") and program in ("sh", "cargo"))):
            break
        if text == "-" and program not in ("env", "sh"):
            break
        position += 2 if _wants_value(text, valued) else 1
    return min(position, len(words))


def _wants_value(option: str, valued: Sequence[str]) -> bool:
    if option.startswith("--"):
        return option in valued
    # In a cluster such as `-euo`, the first letter that takes a value takes the rest, or else the next word.
    for position, letter in enumerate(option[1:], 2):
        if option[0] + letter in valued:
            return position == len(option)
    return False


def has_flag(words: Sequence[Word], letters: str) -> bool:
    clusters = (word.text[1:] for word in words if word.text.startswith("-") and word.text[1:].isalpha())
    return any(letter in cluster for cluster in clusters for letter in letters)


def value_of(words: Sequence[Word], options: Sequence[str]) -> Word | None:
    for position, word in enumerate(words):
        for option in options:
            if word.text == option and position + 1 < len(words):
                return words[position + 1]
            attached = f"{option}=" if option.startswith("--") else option
            if word.text.startswith(attached) and word.text != attached:
                return Word(word.text.removeprefix(attached))
    return None
