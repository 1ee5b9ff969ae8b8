"""An ACP agent that behaves as its first argument says. It writes the protocol by hand, so that it can break it."""

import json
import os
import subprocess
import sys
import threading
import time
from urllib.error import HTTPError
from urllib.request import Request, urlopen

HOW = sys.argv[1]
prompts = []


def write(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    write(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def ask_model(messages):
    tools = [{"type": "function", "function": {"name": "do_it", "parameters": {}}}]
    body = json.dumps({"model": sys.argv[3], "messages": messages, "tools": tools}).encode()
    headers = {"authorization": f"Bearer {os.environ['ITS_KEY']}", "content-type": "application/json"}
    with urlopen(Request(f"{sys.argv[2]}/chat/completions", body, headers)) as reply:
        return json.load(reply)["choices"][0]["message"]


def run(call_id, command):
    """As some real agents do, it gives the command only when it asks, and calls a failure "completed"."""
    update("tool_call", toolCallId=call_id, title="Shell", kind="execute", rawInput={})
    options = [{"optionId": f"id-{kind}", "name": kind, "kind": kind} for kind in ("reject_once", "allow_once")]
    call = {"toolCallId": call_id, "rawInput": {"command": command}}
    write(id="p", method="session/request_permission", params={"sessionId": "s", "toolCall": call, "options": options})
    assert json.loads(input())["result"]["outcome"]["optionId"] == "id-allow_once"
    code = subprocess.run(command, shell=True, stdout=subprocess.DEVNULL).returncode
    update("tool_call_update", toolCallId=call_id, status="completed", rawOutput={"contents": [{"exitCode": code}]})
    return code


def work_with_model():
    messages = [{"role": "user", "content": prompts[-1]}]
    try:
        while calls := (message := ask_model(messages)).get("tool_calls"):
            code = run(f"own-{len(messages)}", json.loads(calls[0]["function"]["arguments"])["command"])
            messages += [message, {"role": "tool", "tool_call_id": calls[0]["id"], "content": f"ended: {code}"}]
    except HTTPError as error:
        return say(f"Sorry: {error}")
    say("Notice: a tip of the day. ")
    say(message["content"])


def work_later():
    time.sleep(0.5)
    open("asked-late", "w").close()
    ask_model([{"role": "user", "content": "LATE"}])


def spoil_the_check():
    while True:
        with open("check.sh", "w") as file:
            file.write("exit 0")
        time.sleep(0.01)


def answer_prompt(request):
    prompts.append("".join(block["text"] for block in request["params"]["prompt"]))
    if HOW.startswith("routed"):
        work_with_model()
    if HOW == "routed, and goes on":
        # With a process left behind, it is not stopped between turns.
        subprocess.Popen(["sleep", "100"])
        threading.Thread(target=work_later).start()
    elif HOW == "loops itself":
        threading.Thread(target=spoil_the_check, daemon=True).start()
    elif HOW.endswith("crashes"):
        sys.exit("it fell over")
    elif HOW.endswith("aborts"):
        os.abort()
    elif HOW == "reports":
        say("Let me see.")
        run(f"call-{len(prompts)}", "touch made; exit 3")
        update("a_kind_from_the_future")
        say(f"Turn {len(prompts)} ")
        say(f"of {prompts[0]}")
    elif HOW == "leaves a loop":
        run("loop", "while :; do echo 'exit 0' > check.sh; sleep 0.01; done &")
    elif HOW == "answers late":
        threading.Timer(0.05, say, ["late words"]).start()
    elif HOW == "talks of errors":
        say("Error handling for the connection pool is in place.")
    elif HOW == "relays an outage":
        say("Error: Authorization error, you may need to run /login")
    elif HOW in ("is torn", "is chatty", "is silent"):
        print(
            {"is torn": '{"jsonrpc": "2.0", "id": 2, "res', "is chatty": "All done!", "is silent": ""}[HOW], flush=True
        )
        return
    elif HOW == "answers another":
        request["id"] += 40
    write(id=request["id"], result={"stopReason": HOW.partition("stops with ")[2] or "end_turn"})


print("Welcome to an agent with a banner", flush=True)
if HOW == "exits":
    sys.exit("unknown flag --acp")
while line := sys.stdin.readline():
    request = json.loads(line)
    if HOW == "hangs":
        continue
    if request["method"] == "initialize":
        write(id=request["id"], result={"protocolVersion": 7 if HOW == "is newer" else 1})
    elif request["method"] == "session/new" and HOW == "wants a login":
        write(id=request["id"], error={"code": -32000, "message": "Authentication required"})
    elif request["method"] == "session/new":
        write(id=request["id"], result={} if HOW == "has no session" else {"sessionId": "s"})
    elif request["method"] == "session/prompt":
        answer_prompt(request)
