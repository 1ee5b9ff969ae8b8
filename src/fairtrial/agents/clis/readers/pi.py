"""Reads the events of pi."""

from fairtrial.agents.clis.readers.base import Event, EventReader, text_of


class PiReader(EventReader):
    tools = (("shell", "bash"), ("edit", "write edit"), ("read", "read grep find ls"))
    mcp_name = "mcp__{server}__"
    _failure: str | None = None

    def read(self, event: Event) -> None:
        if event["type"] == "session":
            self.session = event["id"]
        elif event["type"] == "message_end" and event["message"]["role"] == "assistant":
            message = event["message"]
            # It exits 0 whatever happened, and may get past a failure by trying again.
            failed = message.get("stopReason") in ("error", "aborted")
            self._failure = message.get("errorMessage", "The model call failed.") if failed else None
            for block in message["content"]:
                self.say(block.get("thinking", ""), "reasoning")
                self.say(block.get("text", ""))
        elif event["type"] == "tool_execution_start":
            self.call(event["toolCallId"], event["toolName"], event.get("args"))
        elif event["type"] == "tool_execution_end":
            result = event["result"]
            code = (result.get("structuredContent") or {}).get("exit_code") if event["toolName"] == "bash" else None
            self.result(event["toolCallId"], text_of(result.get("content")), event["isError"], code)
        elif event["type"] == "agent_settled":
            self.finished = True
            self.error = self.error or self._failure
