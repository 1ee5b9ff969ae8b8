"""Where a model is served."""

from dataclasses import dataclass
from typing import Literal

Wire = Literal["anthropic", "openai", "gemini"]


@dataclass(frozen=True)
class Provider:
    wire: Wire
    base_url: str
    key_variable: str
    model: str
