"""How a tool call ended, from the transcripts that Qwen Code keeps in the home."""

import re
from collections.abc import Sequence

from fairtrial.agents.clis.readers.base import Event, JsonLines
from fairtrial.agents.evidence.dialect import never_ran
from fairtrial.core.turns import ToolCall
from fairtrial.sandboxes.box import Box

_RESULTS = "grep -rahF -f - ~/.qwen/projects"
_HOOKS = "grep -ohE '(Pre|Post)ToolUse' ~/.qwen/settings.json .qwen/settings.json"
_DENIED = re.compile(
    r"was denied by permission rules|\APlan mode blocked|permission was declined|The tool call was denied"
)


class Transcripts:
    def __init__(self) -> None:
        self._results: dict[str, Event] = {}
        """By the call's id."""
        self._hooks: set[str] = set()
        """The kinds of tool hook that its settings have."""

    async def read(self, box: Box, call_ids: Sequence[str]) -> None:
        lines, wanted = JsonLines(self._read_line), "".join(f'"callId":"{each}"\n' for each in call_ids)
        await box.exec(_RESULTS, env=box.helper_env, stdin=wanted, on_stdout=lines.feed)
        self._hooks = set((await box.exec(_HOOKS, env=box.helper_env)).stdout.split())

    def _read_line(self, line: Event) -> None:
        result, [part, *_] = line["toolCallResult"], line["message"]["parts"]
        self._results[result["callId"]] = result | {"failed": "error" in part["functionResponse"]["response"]}

    def settle(self, call: ToolCall, has_failed: bool, has_result: bool) -> None:
        """For a call that was not reported as done. A hook's own words are all that the model is told of it."""
        result = self._results.get(str(call.id), {})
        if not has_failed and not result.get("failed"):
            if not result:
                call.doubt()
        elif execution := result.get("executionStatus"):
            is_denial = result.get("errorType") == "execution_denied" or _DENIED.search(call.output[:300]) is not None
            _end_by(call, execution, is_denial)
        else:
            self._end_sub_agents(call, has_result)

    def _end_sub_agents(self, call: ToolCall, has_result: bool) -> None:
        """Its transcript says only that it failed."""
        if _DENIED.search(call.output[:300]):
            call.end("denied")
        elif has_result or not self._hooks:
            call.end("failed")
        elif call.kind == "shell" and self._hooks == {"PreToolUse"} and "timed out" not in call.output:
            call.end("denied")
        else:
            call.doubt()


def _end_by(call: ToolCall, execution: str, is_denial: bool) -> None:
    if execution != "not_started":
        call.end("done" if execution == "success" else "failed")
    elif is_denial:
        call.end("denied")
    elif call.kind == "shell":
        never_ran(call)
    else:
        call.end("failed")
