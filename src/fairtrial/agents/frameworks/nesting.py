"""A tool of one framework may call on LangChain."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from fairtrial.agents.frameworks.watch import SUB_AGENT, Watch


def watching_langchain(watch: Watch) -> Callable[[], AbstractContextManager[None]]:
    """What to enter for each turn. It imports nothing that the program has not."""
    if "langchain_core" not in sys.modules:
        return nullcontext
    from fairtrial.agents.frameworks.langchain_runs import ChainWatcher

    return ChainWatcher(watch, outermost=SUB_AGENT).turn
