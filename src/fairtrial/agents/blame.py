"""Whose failure the end of a turn is, in the light of its model calls. The agent is asked only after the provider."""

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.failures import as_failure, chain_of
from fairtrial.core.errors import AgentError, InfraError
from fairtrial.core.tracebacks import summary_of


def provider_error(conversation: Conversation) -> InfraError | None:
    """A failure that was handed to the agent, and that it has not got past. At a timeout this is all that counts."""
    for failure, _ in list(conversation.notes.own_failures.values()):
        return failure
    return conversation.evidence.provider_error() if conversation.resources.started_route else None


def behind_reply(answer: str, agent: Agent, conversation: Conversation) -> InfraError | None:
    """An answer given in place of one that the provider never sent is no answer to judge."""
    if error := provider_error(conversation):
        return error
    route = conversation.resources.started_route
    # A CLI that ends well has only left a side job behind.
    if route is None or agent.dialect:
        return None
    if conversation.evidence.traffic.turn.model_calls and route.went_on_without_newest(answer):
        return None
    return route.unanswered()


def behind_error(error: BaseException, agent: Agent, conversation: Conversation) -> AgentError | InfraError:
    if failure := provider_error(conversation):
        return failure
    route = conversation.resources.started_route
    # A function that crashes while another of its calls happens to be under way has not given up on that call.
    may_have_given_up = agent.needs_sandbox or any(isinstance(each, TimeoutError) for each in chain_of(error))
    if route and may_have_given_up and (failure := route.unanswered()):
        return failure
    blamed = _as_raised(error, agent)
    if route and route.refused and not agent.dialect and isinstance(blamed, AgentError):
        why = f"The model route forwards only model calls, and refused {route.refused}. The agent then failed: {blamed}"
        return InfraError(why, cause="connection")
    return blamed


def _as_raised(error: BaseException, agent: Agent) -> AgentError | InfraError:
    if isinstance(error, AgentError | InfraError):
        return error
    if agent.needs_sandbox:
        # None of the user's code ran in this process.
        return InfraError(f"fairtrial could not run {agent.id}: {summary_of(error)}", cause="agent")
    return as_failure(error)
