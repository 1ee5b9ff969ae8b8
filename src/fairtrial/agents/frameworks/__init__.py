"""Watches the model calls and tool calls of agent frameworks that run in this process."""
