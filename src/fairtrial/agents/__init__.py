"""The agents that an evaluation can be given to."""

from typing import TYPE_CHECKING

from fairtrial.core.exports import lazily

CLIS = ("claude_code", "codex", "opencode", "gemini_cli", "pi")
"""Each is a function of that name, in the module of that name under clis/."""

if TYPE_CHECKING:
    from fairtrial.agents._command import command
    from fairtrial.agents._function import function, noop, reference
    from fairtrial.agents._langgraph import langgraph
    from fairtrial.agents._pydantic_ai import pydantic_ai
    from fairtrial.agents.base import Agent
    from fairtrial.agents.clis.claude_code import claude_code
    from fairtrial.agents.clis.codex import codex
    from fairtrial.agents.clis.gemini_cli import gemini_cli
    from fairtrial.agents.clis.opencode import opencode
    from fairtrial.agents.clis.pi import pi
    from fairtrial.agents.context import AgentContext
    from fairtrial.agents.registry import named_agent
    from fairtrial.core.turns import Reply, ToolCall, Usage
else:
    __getattr__ = lazily(
        __name__,
        {
            "agents._command": "command",
            "agents._function": "function noop reference",
            "agents._langgraph": "langgraph",
            "agents._pydantic_ai": "pydantic_ai",
            "agents.base": "Agent",
            **{f"agents.clis.{name}": name for name in CLIS},
            "agents.context": "AgentContext",
            "agents.registry": "named_agent",
            "core.turns": "Reply ToolCall Usage",
        },
    )

__all__ = [
    "Agent",
    "AgentContext",
    "Reply",
    "ToolCall",
    "Usage",
    "claude_code",
    "codex",
    "command",
    "function",
    "gemini_cli",
    "langgraph",
    "named_agent",
    "noop",
    "opencode",
    "pi",
    "pydantic_ai",
    "reference",
]
