"""When an attempt checks that its environment reached the model, and what follows if it did not."""

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.core.errors import InfraError
from fairtrial.running.events import Delivered


def has_parts_to_deliver(agent: Agent, conversation: Conversation) -> bool:
    environment = conversation.ctx.environment
    has_parts = environment.rules or environment.skills or environment.mcp or agent.effort
    return bool(has_parts) and agent.is_live and not agent.trusted


def check_delivery(agent: Agent, conversation: Conversation, prompts: list[str], is_done: bool) -> InfraError | None:
    """`is_done` when the body has run to its end.

    A CLI tells its model of everything at the start. A program of the user's may do so in any turn.
    """
    evidence = conversation.evidence
    has_had_its_chance = is_done or agent.dialect is not None
    deliveries = evidence.deliveries(prompts, agent.effort, has_had_its_chance)
    states = {each.part: each.state for each in deliveries}
    conversation.emit(Delivered(states, dict(evidence.start_seconds), dict(evidence.listings)))
    if problems := [each.problem for each in deliveries if each.state == "missing"]:
        return InfraError("\n".join(problems), cause="environment")
    return None
