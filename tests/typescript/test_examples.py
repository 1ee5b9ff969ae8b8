"""The TypeScript examples, with a real CLI and the real AI SDK against the scripted model."""

import re

from support import needs


def test_claude_code_solves_the_vitest_task_and_a_wrong_fix_names_the_failed_test(boxed, model):
    boxed.copy_example("retry")
    boxed.edit("fairtrial.config.ts", "agent: reference()", "egress: 'deny-all'")
    [fixed] = re.findall(r"(?s)const FIXED = `(.*?\n)`", (boxed.root / "evals/retry.eval.ts").read_text())
    for source, code in ((fixed, 0), (fixed.replace("=== 3", "=== 4"), 1)):
        write = f"cat > src/client.ts <<'END'\n{source.replace(chr(92), '')}END"
        model.script = [("Bash", {"command": write}), "It retries now."]
        result = boxed.run("run", "--agent", "claude-code:claude-sonnet-5", code=code)
    assert "gives up after three" in result.out and boxed.place("evals/retry.eval.ts", "toPass") in result.out


def test_the_ai_sdks_agent_refunds_only_when_approved(project, model):
    project.copy_example("support")
    project.link_node_modules()
    model.script = [("findOrder", {"id": "A17"}), ("refund", {"id": "A17"}), "That is settled."]
    result = project.run("app", "run", "--json", code=0)
    assert result.outcomes == ["pass", "pass"] and all(each["usage"]["usd"] for each in result.attempts)
    project.edit("src/agent.ts", "needsApproval: true", "needsApproval: false")
    assert project.run("app", "run", "--json", code=1).outcomes == ["fail", "fail"]


def test_the_example_and_the_checks_use_the_same_versions():
    pins = set(re.findall(r'"[@\w/-]+": "\d[\d.]+"', (needs.REPO / "examples/support/package.json").read_text()))
    assert pins and pins <= set(re.findall(r'"[@\w/-]+": "\d[\d.]+"', (needs.REPO / "package.json").read_text()))
