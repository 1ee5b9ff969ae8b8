"""A judge and a real CLI against a real model server. The model is tiny, so nothing here depends on its opinions."""

from contextlib import closing

import pytest
from support import needs
from support.model import KEY
from support.real_model import CONTEXT, NAME, RealModel, Tokens

pytestmark = pytest.mark.xdist_group("real-model")

TOO_LONG = f"'word ' * {2 * CONTEXT}"
REFUSAL = f"exceeds the available context size ({CONTEXT} tokens)"


@pytest.fixture
def server(project, tmp_path):
    """It starts in under a second, so each test has its own log and an empty prompt cache."""
    project.env["OPENAI_API_KEY"] = KEY
    with closing(RealModel(tmp_path / "server.log")) as started:
        yield started


@pytest.fixture
def judged(project, server):
    project.config(f"agent=function(echo), judge=Judge('openai:{NAME}', base_url='{server.url}')")
    return project


@pytest.fixture
def with_pi(boxed, server):
    boxed.env["PATH"] = needs.path_with_new_node()
    boxed.config(f"agent=pi('openai/{NAME}', base_url='{server.url}')")
    return boxed


def metered(usage):
    return Tokens(usage["inputTokens"], usage["cacheReadTokens"], usage["outputTokens"])


def total(requests):
    return Tokens(*map(sum, zip(*requests, strict=True)))


def test_a_judge_gives_verdicts_and_its_tokens_are_the_servers(judged, server):
    judged.evals("""
        @evaluate("judged")
        async def _(c):
            await c.send("Thank you, and have a nice day.")
            for question in ("Is the answer polite?", "Is the answer short?"):
                verdict = await c.judge(question)
                expect(verdict.reason).to_be_truthy()
    """)
    [attempt] = judged.run("run", "--json", code=0).attempts
    counted = total(server.answered())
    assert metered(attempt["judgeUsage"]) == counted
    # The second question starts as the first did, so even the cached count is not zero.
    assert all(counted)


def test_a_cli_holds_a_conversation_and_its_tokens_are_the_servers(with_pi, server):
    with_pi.evals("""
        @evaluate("talks", egress="deny-all")
        async def _(c):
            for prompt in ("What is the capital of France?", "And of Italy?"):
                turn = await c.send(prompt)
                expect(turn.text).to_be_truthy()
    """)
    [attempt] = with_pi.run("run", "--json", code=0).attempts
    counted = total(server.answered())
    assert metered(attempt["usage"]) == counted
    assert total(metered(turn["usage"]) for turn in attempt["turns"]) == counted
    assert all(counted)


def test_too_long_a_prompt_for_the_judge_gives_the_servers_error(judged, server):
    judged.evals(f"""
        @evaluate("too long")
        async def _(c):
            await c.send({TOO_LONG})
            expect(await c.judge("Is the answer short?")).to_pass()
    """)
    [attempt] = judged.run("run", "--json", code=3).attempts
    assert attempt["error"]["cause"] == "judge"
    assert REFUSAL in attempt["error"]["message"]
    assert not server.answered()


def test_too_long_a_prompt_for_a_cli_is_a_fail_with_the_servers_error(with_pi, server):
    with_pi.evals(f"""
        @evaluate("too long", egress="deny-all")
        async def _(c):
            expect(await c.send({TOO_LONG})).to_contain("word")
    """)
    [attempt] = with_pi.run("run", "--json", code=1).attempts
    assert attempt["error"]["cause"] == "agent"
    assert REFUSAL in attempt["error"]["message"]
    assert not server.answered()
