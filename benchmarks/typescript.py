"""Trivial attempts in TypeScript, against promptfoo on the same work and the same Node."""

import json
from collections.abc import Iterator
from pathlib import Path

from measuring import BIN, Command, Row, medians, path_with_new_node, project, promptfoo

COUNT = 10_000
_QUIET = ("PROMPTFOO_DISABLE_TELEMETRY", "PROMPTFOO_DISABLE_UPDATE", "PROMPTFOO_DISABLE_SHARING")


def typescript(scratch: Path) -> Iterator[Row]:
    folder, env = project(scratch, "trivial", "ts"), {"COUNT": COUNT, "PATH": path_with_new_node()}
    ours = Command([BIN / "fairtrial", "run"], folder, env)
    tests = [{"vars": {"key": f"case {n}"}} for n in range(COUNT)]
    check = {"assert": [{"type": "contains", "value": "{{key}}"}]}
    config = {"prompts": ["{{key}}"], "providers": ["echo"], "defaultTest": check, "tests": tests}
    other = project(scratch)
    (other / "promptfooconfig.json").write_text(json.dumps(config))
    flags = ["--no-cache", "--no-table", "--no-progress-bar", "--max-concurrency", 8]
    # Each round starts with no `logs`, so it has an empty database as we have no stored run.
    settings = dict.fromkeys(_QUIET, 1) | {"PROMPTFOO_CONFIG_DIR": other / "logs"}
    theirs = Command([promptfoo(), "eval", *flags], other, env | settings)
    ours.run()  # Once in the life of a cache, the runtime is compiled.
    mine, peer = medians(ours, theirs)
    figures = f"{mine.wall:.2f} s; promptfoo {peer.wall:.2f} s"
    yield "10,000 trivial TypeScript attempts", figures, mine.wall / peer.wall, 0.1
    yield "  their CPU time", f"{mine.cpu:.2f} s; promptfoo {peer.cpu:.2f} s", mine.cpu / peer.cpu, 0.1
