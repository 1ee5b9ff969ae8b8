"""What the settings that we give each real CLI do to its requests and its tools."""

import pytest
from support import needs


@pytest.fixture
def project(project):
    needs.program("bwrap")
    project.env["PATH"] = needs.path_with_new_node()
    project.evals("""
        @evaluate("answers", egress="deny-all", environment=Environment("e", files={"a.txt": "a needle here"}))
        async def _(c):
            expect(await c.send("hello")).to_contain("done")
    """)
    return project


def first_request(project, model, agent):
    project.config(f"agent={agent}")
    project.run("run", code=0)
    return model.requests[0]


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        ("claude_code('claude-sonnet-5', effort='hihg')", "Did you mean 'high'"),
        ("claude_code('claude-haiku-4-5-20251001', effort='low')", "sends no effort"),
        ("claude_code('claude-opus-4-6', effort='xhigh')", "Use low, medium, high, max."),
        ("codex('gpt-5.5', effort='ultra')", "no effort 'ultra'"),
        ("gemini_cli('gemini-3.8-flash', effort='max')", "Use minimal, low, medium, high."),
        ("opencode('google/gemini-2.5-flash', effort='low')", "Use high, max."),
        ("pi('openrouter/anthropic/claude-haiku-4.5', effort='max')", "Use off, minimal, low, medium, high."),
    ],
)
def test_an_effort_that_would_not_be_sent_is_refused(project, agent, said):
    project.config(f"agent={agent}")
    assert said in project.run("run", code=2).err


def test_opencode_sends_an_effort_to_an_unlisted_model_and_searches_offline(project, model):
    model.script = [("grep", {"pattern": "needle"}), "done"]
    request = first_request(project, model, "opencode('openrouter/new/model', effort='max')")
    assert request.body["reasoning"] == {"effort": "max"}
    assert "a needle here" in model.requests[-1].text


def test_gemini_2_5_gets_a_budget_and_no_level_and_searches_offline(project, model):
    model.script = [("grep_search", {"pattern": "needle"}), "done"]
    request = first_request(project, model, "gemini_cli('gemini-2.5-flash', effort='low')")
    assert request.body["generationConfig"]["thinkingConfig"] == {"includeThoughts": True, "thinkingBudget": 1024}
    assert "a needle here" in model.requests[-1].text


def test_pi_uses_its_own_openrouter_provider_and_searches_offline(project, model):
    model.script = [("bash", {"command": "rg needle ."}), "done"]
    request = first_request(project, model, "pi('openrouter/new/model', effort='max')")
    assert request.body["reasoning"] == {"effort": "max"}
    assert request.body["max_completion_tokens"] > 16384
    assert "a needle here" in model.requests[-1].text


@pytest.mark.parametrize("cli", ["pi", "opencode"])
def test_claude_through_openrouter_is_cached_and_may_write_at_length(project, model, cli):
    request = first_request(project, model, f"{cli}('openrouter/anthropic/claude-sonnet-5')")
    assert '"cache_control"' in request.text
    assert request.body["max_tokens"] > 16384


def test_pi_reaches_a_claude_that_it_does_not_list_through_openrouter(project, model):
    request = first_request(project, model, "pi('openrouter/anthropic/claude-new-9', effort='high')")
    assert (request.path, request.body["reasoning"]) == ("/v1/chat/completions", {"effort": "high"})


def test_an_effort_that_is_sent_in_a_message_is_delivered(project, model):
    request = first_request(project, model, "pi('anthropic/claude-opus-5-5', effort='xhigh')")
    assert request.body["output_config"] == {"effort": "low"}
    assert request.body["messages"][-1]["output_config"] == {"effort": "xhigh"}


def test_an_effort_that_a_variable_overrules_is_an_infra_error(project, model):
    project.edit("evals/a.eval.py", "files=", 'env={"CLAUDE_CODE_EFFORT_LEVEL": "low"}, files=')
    project.config("agent=claude_code('claude-sonnet-5', effort='high')")
    assert "The effort 'high' did not reach the model. It was sent 'low'." in project.run("run", code=3).out
