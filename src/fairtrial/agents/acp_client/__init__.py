"""A client of the Agent Client Protocol, for agents that run inside the sandbox."""
