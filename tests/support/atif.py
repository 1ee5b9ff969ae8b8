"""Reading an export, and Harbor's own validator as the outside check of it."""

import json
import subprocess

from support import needs

# One process for all files, since importing Harbor takes seconds.
_VALIDATE = """
import sys
from pathlib import Path
from harbor.utils.trajectory_validator import TrajectoryValidator

for path in sys.argv[1:]:
    validator = TrajectoryValidator()
    print("valid" if validator.validate(Path(path)) else f"{path}: {validator.get_errors()}")
"""


def harbors_verdicts(paths):
    """For each file, "valid" or its errors."""
    offline = [needs.program("unshare"), "--map-root-user", "--net"]
    command = [*offline, needs.harbor_programs() / "python", "-c", _VALIDATE, *paths]
    result = subprocess.run(command, env={"HARBOR_TELEMETRY": "0"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def read_folder(folder):
    """By the attempt's id."""
    trajectories = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
    return {each["trajectory_id"]: each for each in trajectories}


def steps_from(source, trajectory):
    return [step for step in trajectory["steps"] if step["source"] == source]


def all_metrics(trajectory):
    """Those of every step, a sub-agent's too, and of what is in no step."""
    found = [step["metrics"] for step in trajectory["steps"] if "metrics" in step]
    for child in trajectory.get("subagent_trajectories", []):
        found += all_metrics(child)
    return found + list(trajectory["final_metrics"].get("extra", {}).get("outside_steps", {}).values())


def outline(trajectory):
    """For each step its source, its message, and each tool's name and result."""
    lines = []
    for step in trajectory["steps"]:
        results = {each.get("source_call_id"): each.get("content") for each in results_of(step)}
        calls = [(call["function_name"], results.get(call["tool_call_id"])) for call in step.get("tool_calls", [])]
        lines.append((step["source"], step["message"], *calls))
    return lines


def results_of(step):
    return step.get("observation", {}).get("results", [])
