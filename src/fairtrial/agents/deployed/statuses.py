"""Whose failure it is when a deployed agent answers with an error."""

import re

from fairtrial.agents.deployed.excerpts import quoted
from fairtrial.core.errors import AgentError, InfraError
from fairtrial.route.failures import kind_of

_OTHERS_TROUBLE = re.compile(
    r"rate.?limit|too many requests|overloaded|RESOURCE_EXHAUSTED|service.?unavailable|bad gateway|gateway time-?out"
    r"|API(Connection|Timeout)Error|\bConnect(ion)?(Refused|Reset)?Error|connection (error|refused|reset|timed out)"
    r"|ECONN(REFUSED|RESET)|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|fetch failed|no space left on device|request timed out"
    r"|all connection attempts failed|server disconnected|name or service not known|failure in name resolution"
    r"|nodename nor servname|socket hang up|(read|connect|operation) timed out|(\A|[\"'])timed out|ThrottlingException"
    r"|(error|status).?code\W{1,4}(401|429|5\d\d)\b|AuthenticationError|InfraError"
    # A bare 500 is how many servers tell of their own crash.
    r"""|["'](code|status|error)["']: ?["']?(40[128]|429|50[234]|52\d)\b"""
    r"|(upstream|provider|model|temporarily)( is)?.unavailable|(?-i:\bUNAVAILABLE\b)",
    re.IGNORECASE,
)
_OWN_CRASH = re.compile(r"""Either the server is overloaded or|(KeyError: |no attribute |name |\A|")'\w+'""")
"""Flask's page for any crash, and the name in a Python error, which may be any word."""
_CONTENT_FILTER = re.compile(r"content_(policy|filter)")
"""A firewall also says that it has blocked a request, and that is no refusal of the agent's."""


class Refused(Exception):
    """A content filter turned the prompt down. That is a turn for the body to judge."""


def reported_failure(server: str, how: str, said: str) -> Exception:
    """The agent's own, like the exception of an agent function, unless it tells of a provider or a connection."""
    message, said = f"{server} {how}: {quoted(said) or 'nothing more'}", _OWN_CRASH.sub("", said)
    kind = kind_of(400, said)
    if kind in ("account", "no such model", "outage") or (kind != "overflow" and _OTHERS_TROUBLE.search(said)):
        return InfraError(message, cause="provider")
    return AgentError(message)


def failure_for(server: str, status: int, said: str, has_ever_answered: bool) -> Exception:
    """Of a status that is no success. One that may be about this request alone does not stop the run."""
    what = f"{server} answered {status}"
    told = f"{what}: {quoted(said)}" if said.strip() else f"{what}."
    kind = kind_of(status, said)
    if status == 500:
        return reported_failure(server, "answered 500", said)
    if status < 400:
        why = f"{what}, a redirect. None is followed, since it would take the headers along. Use the final url."
        return InfraError(why, cause="connection", stops_run=not has_ever_answered)
    if status in (408, 429) or status > 500:
        why = f"{told}\nThe request was not sent again, since the agent may have acted on it."
        return InfraError(why, cause="connection")
    if status in (401, 402, 407):
        return InfraError(f"{told}\nCheck the agent's headers.", cause="connection", stops_run=True)
    if kind == "refusal" and _CONTENT_FILTER.search(said):
        return Refused()
    if kind == "overflow":
        return AgentError(told)
    if status in (403, 404, 405):
        why = f"{told}\nCheck the agent's url and headers."
        return InfraError(why, cause="connection", stops_run=not has_ever_answered)
    return InfraError(f"{told}\nIf it expects another body, make that with the option `request`.", cause="agent")
