"""Refusals and output limits. Frameworks raise on them, but they are turns for the body to judge."""

from fairtrial.agents.failures import chain_of, provider_failure
from fairtrial.core.turns import Stop

_REASONS: dict[str, Stop] = {
    "length": "max_tokens",
    "max_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "model_context_window_exceeded": "max_tokens",
    "refusal": "refusal",
    "content_filter": "refusal",
    "content_filtered": "refusal",
    "guardrail_intervened": "refusal",
    "safety": "refusal",
    "recitation": "refusal",
    "blocklist": "refusal",
    "prohibited_content": "refusal",
    "spii": "refusal",
}
_RAISED_FOR: dict[str, Stop] = {
    "ContentFilterError": "refusal",
    "ContentFilterFinishReasonError": "refusal",
    "OutputTokenLimitExceeded": "max_tokens",
    "IncompleteToolCall": "max_tokens",
    "LengthFinishReasonError": "max_tokens",
}
_UNUSABLE_ANSWER = {
    "UnexpectedModelBehavior",
    "ModelBehaviorError",
    "OutputParserException",
    "StructuredOutputError",
    "ValidationError",
}
CUT_SHORT = ("refusal", "max_tokens")


def stop_for(reason: object, asks_for_tools: bool) -> Stop:
    return _REASONS.get(str(reason).lower()) or ("tool_use" if asks_for_tools else "end")


def stop_behind(error: BaseException, last: Stop | None) -> Stop | None:
    """The stop that an error comes of. `last` is that of the latest model call."""
    for each in chain_of(error):
        if provider_failure(each) == "refusal":
            return "refusal"
        for kind in type(each).__mro__:
            if kind.__name__ in _RAISED_FOR:
                return _RAISED_FOR[kind.__name__]
            if kind.__name__ in _UNUSABLE_ANSWER and last in CUT_SHORT:
                return last
    return None
