import json
import os
from urllib.request import Request, urlopen

from fairtrial import evaluate, expect
from fairtrial.agents import function


def ask(prompt, ctx):
    access = ctx.model("openai")
    body = json.dumps({"model": "gpt-5.5", "messages": [{"role": "user", "content": prompt}]}).encode()
    with urlopen(Request(f"{access.base_url}/chat/completions", body, {"authorization": access.api_key})) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


@evaluate("asks", agent=function(ask), runs=int(os.environ["COUNT"]))
async def asks(c):
    expect(await c.send("hello")).to_contain("done")
