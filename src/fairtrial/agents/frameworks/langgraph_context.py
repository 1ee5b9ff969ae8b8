"""Checks a context against its graph's schema. Left to the graph, a misfit would look like the agent's own crash."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from fairtrial.core.errors import InfraError
from fairtrial.core.tracebacks import summary_of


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
