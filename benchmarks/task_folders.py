"""A trivial task folder, against Harbor on the same Docker engine."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from measuring import BIN, Command, Row, medians, project

RUNS, AT_ONCE = 6, 2


def task_folders(scratch: Path) -> Iterator[Row]:
    from support import needs
    from support.docker import Docker
    from support.image import DEBIAN, Images

    folder, programs = project(scratch), needs.harbor_programs()
    files = {
        "task.toml": "",
        "instruction.md": "Write the answer.",
        "environment/Dockerfile": f"FROM {DEBIAN}\nWORKDIR /app\n",
        "solution/solve.sh": "#!/bin/bash\necho right > answer\n",
        "tests/test.sh": "#!/bin/bash\ngrep -c right answer > /logs/verifier/reward.txt\n",
    }
    for name, text in files.items():
        (path := folder / "task" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    with closing(Docker()) as docker:
        docker.add_compose(programs)
        Images("docker", docker.env).get(DEBIAN)
        our_flags = ["--tasks", "task", "--agent", "reference", "--runs", RUNS, "--concurrency", AT_ONCE]
        ours = Command([BIN / "fairtrial", "run", *our_flags], folder, docker.env)
        flags = ["-p", "task", "-a", "oracle", "--n-attempts", RUNS, "--n-concurrent", AT_ONCE, "-o", "logs"]
        quiet = {"HARBOR_TELEMETRY": 0, "LITELLM_LOCAL_MODEL_COST_MAP": True}
        theirs = Command([programs / "harbor", "run", *flags], folder, docker.env | quiet)
        first = ours.run()
        mine, peer = medians(ours, theirs)
    # Harbor exits 0 whatever its trials do.
    rewards = [json.loads(file.read_text())["verifier_result"] for file in folder.glob("logs/*/*/result.json")]
    assert rewards == [{"rewards": {"reward": 1}}] * RUNS
    figures = f"{mine.wall:.2f} s, and {first.wall:.2f} s with the first build; Harbor {peer.wall:.2f} s"
    yield "6 attempts of a trivial task folder", figures, mine.wall / peer.wall, 0.067
