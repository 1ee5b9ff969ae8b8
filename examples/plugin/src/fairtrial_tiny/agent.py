"""`--agent tiny:MODEL`."""

from pathlib import Path

from fairtrial.agents import Agent, command


def tiny(model: str, *, steps: int = 30) -> Agent:
    """A model of OpenAI's API with one tool, a shell, for at most `steps` calls in a turn."""
    program = Path(__file__).with_name("loop.py").read_text()
    return command(["python3", "-c", program, model, str(steps)], provider="openai")
