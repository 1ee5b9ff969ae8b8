"""The model calls that an agent in this process makes with a client of its own."""

from contextlib import closing

import pytest
from support.model import Site
from support.trouble import OVERLOADED, TOO_FAST, Halfway, InStream, Late, Refuse, Say, TroubledModel, endings

from fairtrial.agents.model_requests import model_request

CLIENTS = """
    import json, os
    from openai import AsyncOpenAI, OpenAI

    URL, KEY = os.environ["OPENAI_BASE_URL"], {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    SYNC, ASYNC = OpenAI(max_retries=0).chat.completions, AsyncOpenAI(max_retries=0).chat.completions

    def question(prompt):
        return {"model": prompt, "messages": [{"role": "user", "content": prompt}]}

    def blocks(prompt):
        return SYNC.create(**question(prompt)).choices[0].message.content

    async def awaits(prompt):
        return (await ASYNC.create(**question(prompt))).choices[0].message.content

    def streams(prompt):
        return str(list(SYNC.create(**question(prompt), stream=True)))

    def with_requests(prompt):
        import requests
        return requests.post(URL + "/chat/completions", json=question(prompt), headers=KEY).text

    def with_urllib(prompt):
        from urllib.request import Request, urlopen
        return urlopen(Request(URL + "/chat/completions", json.dumps(question(prompt)).encode(), KEY)).read().decode()

    async def with_aiohttp(prompt):
        import aiohttp
        async with aiohttp.ClientSession(headers=KEY) as session:
            return await (await session.post(URL + "/chat/completions", json=question(prompt))).text()
"""
NO_VERDICT = "infra error evidence"


@pytest.fixture
def provider(project):
    project.write("clients.py", CLIENTS)
    with closing(TroubledModel()) as server:
        project.env |= server.env
        yield server


def test_a_functions_own_request_is_noticed_on_any_connection_and_in_any_thread(project, provider):
    project.evals("""
        import http.client, threading
        from concurrent.futures import ThreadPoolExecutor
        from clients import URL, awaits, blocks

        POOL = ThreadPoolExecutor(1)
        POOL.submit(blocks, "opens a connection before any attempt").result()

        async def in_executor(prompt):
            return await asyncio.get_running_loop().run_in_executor(None, blocks, prompt)

        def in_pool(prompt):
            return POOL.submit(blocks, prompt).result()

        def in_thread(prompt):
            thread = threading.Thread(target=blocks, args=[prompt])
            thread.start()
            thread.join()

        def bare(prompt):
            connection = http.client.HTTPConnection(URL.removeprefix("http://"))
            connection.request("POST", "/chat/completions", b"{}")
            connection.getresponse()

        for agent in (awaits, blocks, in_executor, in_pool, in_thread, bare, echo):
            @evaluate(agent.__name__, agent=function(agent))
            async def _(c):
                await awaits("a simulated user shares the client")
                expect(await c.send("go")).not_.to_have_called("refund")

        async def waits(prompt, ctx):
            await asyncio.wrap_future(ASKED[0])

        ASKED = []

        @evaluate("beside a body's call", agent=function(waits))
        async def _(c):
            ASKED.append(POOL.submit(blocks, "go"))
            expect(await c.send("go")).not_.to_have_called("refund")
    """)
    found = endings(project.run("run", "--json", "--concurrency", 1))
    assert (found.pop("echo"), found.pop("beside a body's call")) == ("pass", "pass")
    assert list(found.values()) == [NO_VERDICT] * 6


def test_own_clients_wait_out_trouble_and_never_fail_for_it(project, provider):
    provider.scripts = {
        "passes": lambda seen: [OVERLOADED, Refuse(429, TOO_FAST), Say()][min(seen.number, 2)],
        "down": lambda seen: OVERLOADED,
        "hidden": lambda seen: InStream({"code": 429, "message": "Rate limit exceeded upstream"}),
        "breaks": lambda seen: Halfway(0, OVERLOADED.error),
        "hangs": lambda seen: Late(60, Say()),
        "wrong": lambda seen: Refuse(400, {"message": "No such parameter"}),
        "long": lambda seen: Say() if seen.number else Refuse(429, TOO_FAST, {"retry-after": "5"}),
    }
    project.evals("""
        import inspect
        from concurrent.futures import ThreadPoolExecutor
        from clients import *

        def asks(script, *ways, **options):
            for way in ways:
                async def apologises(prompt, way=way):
                    try:
                        if inspect.iscoroutinefunction(way):
                            return await way(prompt)
                        return await asyncio.to_thread(way, prompt)
                    except Exception:
                        return "Sorry."

                @evaluate(f"{script} {way.__name__}", agent=function(apologises), **options)
                async def _(c, name=way.__name__):
                    expect(await c.send(f"SCRIPT:{script}.{name}")).to_contain("finished")

        async def falls_back(prompt):
            try:
                return await awaits(prompt)
            except Exception:
                return await awaits("another model")

        async def gives_up(prompt):
            await awaits("a first step")
            return await asyncio.wait_for(awaits(prompt), 3.5)

        POOL = ThreadPoolExecutor(1)

        async def in_pool(prompt):
            return await asyncio.wrap_future(POOL.submit(blocks, prompt))

        ALL = awaits, blocks, streams, with_requests, with_urllib, with_aiohttp
        asks("passes", *ALL)
        asks("down", *ALL, falls_back)
        asks("hidden", awaits, blocks)
        asks("breaks", streams)
        asks("wrong", awaits)
        asks("hangs", gives_up)
        # The second attempt waits for the thread that the first one's call is held in.
        asks("long", in_pool, timeout=4, runs=2)
    """)
    env = {"FAIRTRIAL_RETRIES": "2", "FAIRTRIAL_PATIENCE": "1m"}
    result = project.run("run", "--json", "--concurrency", 24, env=env)
    expected = {"passes": "pass", "long": "pass", "wrong": "fail"}
    found = endings(result)
    assert found.pop("down falls_back") == "pass"
    assert len(found) == 18
    assert found == {name: expected.get(name.split()[0], "infra error provider") for name in found}
    assert [each["outcome"] for each in result.attempts[-2:]] == ["pass"] * 2
    assert len(provider.seen("down.awaits")) == 3
    assert not project.files_holding(provider.env["OPENAI_API_KEY"])


def test_what_is_no_trouble_of_a_providers_reaches_the_agent_as_it_is(project, provider):
    provider.scripts = {"wrong": lambda seen: Refuse(400, {"message": "finished"}), "ok": lambda seen: Say()}
    project.evals("""
        import aiohttp, httpx, multiprocessing, threading
        from clients import KEY, URL, OpenAI, blocks, question

        ADDRESS, WRONG = URL + "/chat/completions", question("SCRIPT:wrong")

        def raw(prompt):
            with httpx.stream("POST", ADDRESS, json=WRONG, headers=KEY) as reply:
                return b"".join(reply.iter_raw()).decode()

        async def content(prompt):
            async with aiohttp.ClientSession(headers=KEY) as session:
                first, second = [await session.post(ADDRESS, json=WRONG) for _ in range(2)]
                assert "finished" in await first.text()
                return (await second.content.read()).decode()

        def mocked(prompt):
            mock = httpx.MockTransport(lambda request: httpx.Response(503, text="finished"))
            return httpx.Client(mounts={"all://": mock}).post(ADDRESS, json=WRONG).text

        def forks(prompt):
            blocks("SCRIPT:ok")
            child = multiprocessing.get_context("fork").Process(target=os._exit, args=[0])
            child.run = lambda: os._exit(httpx.post(ADDRESS, json=WRONG, headers=KEY).status_code != 400)
            child.start()
            child.join(20)
            child.kill()
            return "finished" if child.exitcode == 0 else "stuck"

        for agent in (raw, content, mocked, forks):
            @evaluate(agent.__name__, agent=function(agent))
            async def _(c):
                expect(await c.send("go")).to_contain("finished")

        async def routed(prompt, ctx):
            access = await ctx.model("openai")
            client = OpenAI(base_url=access.base_url, api_key=access.api_key)
            thread = threading.Thread(target=lambda: client.chat.completions.create(**question("SCRIPT:ok")))
            thread.start()
            await asyncio.to_thread(thread.join)

        @evaluate("routed", agent=function(routed))
        async def _(c):
            expect(await c.send("go")).not_.to_have_called("refund")
    """)
    project.run("run", "--concurrency", 1, code=0)


def test_a_client_that_blocks_the_event_loop_does_not_escape_the_timeout(project, provider):
    provider.scripts = {"hangs": lambda seen: Late(60, Say())}
    project.evals("""
        from clients import with_urllib

        async def agent(prompt):
            return with_urllib(prompt)

        @evaluate("hangs", agent=function(agent), timeout=2)
        async def _(c):
            expect(await c.send("SCRIPT:hangs")).to_contain("finished")
    """)
    assert endings(project.run("run", "--json")) == {"hangs": "infra error provider"}


def test_a_framework_keeps_its_verdicts_unless_a_model_is_called_behind_its_back(project, provider):
    provider.scripts = {
        "tool": lambda seen: Say() if seen.number else Say(call=("work", {})),
        "passes": lambda seen: Say() if seen.number > 2 else OVERLOADED,
        "hidden": lambda seen: InStream({"code": 429, "message": "Rate limit exceeded upstream"}),
        "unknown": lambda seen: Refuse(400, {"message": "openai/gpt-x is not a valid model ID", "code": 400}),
    }
    with closing(Site()) as site:
        project.evals(f"""
            import httpx, pydantic_ai as pai
            from clients import blocks
            from langchain.agents import create_agent
            from langchain_openai import ChatOpenAI

            def asks(name, script, job=None, check=lambda that: that.not_.to_have_called("refund")):
                def work():
                    "Work."
                    return str(job())

                llm = ChatOpenAI(model=name, use_responses_api=False)
                both = langgraph(create_agent(llm, [work])), pydantic_ai(pai.Agent("openai-chat:gpt-4o", tools=[work]))
                for agent in both:
                    @evaluate(f"{{name}} {{agent.id}}", agent=agent)
                    async def _(c, id=agent.id):
                        check(expect(await c.send(f"SCRIPT:{{script}}.{{name}}-{{id}}")))

            asks("api", "tool", lambda: httpx.post("{site.url}/v1/messages", json={{"to": "a customer"}}))
            asks("sdk", "tool", lambda: blocks("go"))
            asks("tokens", "tool", lambda: blocks("go"), lambda that: that.to_stay_within(tokens=10**6))
            asks("passes", "passes")
            asks("hidden", "hidden")
            asks("unknown", "unknown")
        """)
        env = {"FAIRTRIAL_RETRIES": "3", "FAIRTRIAL_PATIENCE": "1m"}
        found = endings(project.run("run", "--json", "--concurrency", 12, env=env))
        assert len(site.requests) == 2
    expected = {"api": "pass", "sdk": NO_VERDICT, "tokens": NO_VERDICT, "passes": "pass"}
    assert len(found) == 12
    assert found == {name: expected.get(name.split()[0], "infra error provider") for name in found}


@pytest.mark.parametrize(
    ("path", "body", "model"),
    [
        ("/v1/messages?beta=true", b'{"model": "claude", "messages": []}', "claude"),
        ("/api/chat", '{"model": "llama", "messages": []}', "llama"),
        ("/v1beta/models/gemini-3:streamGenerateContent?key=k", b"{}", "gemini-3"),
        ("/openai/deployments/mine/chat/completions", b"{}", "mine"),
        ("/model/nova/converse", None, "nova"),
        ("/v1/messages", b'{"to": "a customer"}', None),
        ("/customers/7/messages", b'{"model": "estate", "text": "ready"}', None),
        ("/forms/7/responses", b"name=a", None),
        ("/cars", b'{"model": "estate"}', None),
    ],
)
def test_a_request_to_a_model_is_told_from_a_tools(path, body, model):
    request = model_request("POST", f"https://user:password@example.com{path}", body)
    assert (request and (request.server, request.model)) == (model and ("https://example.com", model))
