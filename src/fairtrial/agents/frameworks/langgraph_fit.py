"""Checks an input and a context against their graph. Left to it, a misfit would look like the agent's own crash."""

import dataclasses
import re
import traceback
from collections.abc import Mapping
from typing import Any

from fairtrial.core.errors import InfraError
from fairtrial.core.tracebacks import summary_of


def check_input(given: Any, graph: Any) -> None:
    """LangGraph drops the keys that its state lacks."""
    if given is None:
        raise InfraError("The function for input= returned nothing.", cause="setup")
    builder = getattr(graph, "builder", None)
    keys = getattr(builder, "schemas", {}).get(getattr(builder, "input_schema", None), {})
    if isinstance(given, Mapping) and given and keys and "__root__" not in keys and keys.keys().isdisjoint(given):
        why = f"The graph takes {', '.join(keys)}, and its input has only {', '.join(map(str, given))}."
        raise InfraError(f"{why} Make its input with input=lambda prompt, ctx: {{...}}.", cause="setup")


def check_lack_of_context(error: Exception, graph: Any) -> None:
    """A graph may do without the context that it declares, so only its crash shows that it needs one."""
    if getattr(graph, "context_schema", None) and "'NoneType' object" in str(error):
        frame = traceback.extract_tb(error.__traceback__)[-1]
        if re.search(r"context|ctx", frame.line or ""):
            why = f"The graph has a context_schema, and was given no context=. It raised {summary_of(error)}"
            raise InfraError(why, cause="setup") from error


def check_context(context: Any, schema: Any) -> None:
    if context is None or schema is None:
        return
    if misfit := _misfit(context, schema):
        raise InfraError(f"context= does not fit the graph's context_schema: {misfit}", cause="setup")


def _misfit(context: Any, schema: Any) -> str:
    if dataclasses.is_dataclass(schema):
        fields = [field.name for field in dataclasses.fields(schema)]
    else:
        fields = list(getattr(schema, "model_fields", ()))
    if fields and isinstance(context, dict):
        # LangGraph does the same at the start of each run.
        try:
            schema(**context)
        except Exception as error:
            return summary_of(error)
        return ""
    if isinstance(context, Mapping):
        missing = sorted(name for name in getattr(schema, "__required_keys__", fields) if name not in context)
    else:
        missing = [name for name in fields if not hasattr(context, name)]
    return f"it has no {', '.join(missing)}" if missing else ""
