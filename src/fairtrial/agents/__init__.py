"""The agents that an evaluation can be given to."""

from typing import TYPE_CHECKING

from fairtrial.core.exports import lazily

CLIS = ("claude_code", "codex", "opencode", "gemini_cli", "pi", "qwen_code", "copilot")
"""Each is a function of that name, in the module of that name under clis/."""

if TYPE_CHECKING:
    from fairtrial.agents._acp import acp
    from fairtrial.agents._command import command
    from fairtrial.agents._function import function, noop, reference
    from fairtrial.agents._http import http_agent
    from fairtrial.agents._langgraph import langgraph
    from fairtrial.agents._openai_agents import openai_agents
    from fairtrial.agents._pydantic_ai import pydantic_ai
    from fairtrial.agents.base import Agent
    from fairtrial.agents.clis.claude_code import claude_code
    from fairtrial.agents.clis.codex import codex
    from fairtrial.agents.clis.copilot import copilot
    from fairtrial.agents.clis.gemini_cli import gemini_cli
    from fairtrial.agents.clis.opencode import opencode
    from fairtrial.agents.clis.pi import pi
    from fairtrial.agents.clis.qwen_code import qwen_code
    from fairtrial.agents.context import AgentContext
    from fairtrial.agents.registry import named_agent
    from fairtrial.core.turns import Reply, ToolCall, Usage
else:
    __getattr__ = lazily(
        __name__,
        {
            "agents._acp": "acp",
            "agents._command": "command",
            "agents._function": "function noop reference",
            "agents._http": "http_agent",
            "agents._langgraph": "langgraph",
            "agents._openai_agents": "openai_agents",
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
    "acp",
    "claude_code",
    "codex",
    "command",
    "copilot",
    "function",
    "gemini_cli",
    "http_agent",
    "langgraph",
    "named_agent",
    "noop",
    "openai_agents",
    "opencode",
    "pi",
    "pydantic_ai",
    "qwen_code",
    "reference",
]
