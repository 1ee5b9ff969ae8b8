"""An agent's conversation while it is put together, before its steps are sorted and numbered."""

from collections import Counter
from dataclasses import dataclass, field

from fairtrial.core.events import ModelCall
from fairtrial.core.turns import ToolCall, Usage
from fairtrial.reporting.atif.readings import Reading, results_in, texts_in
from fairtrial.reporting.atif.shapes import Source
from fairtrial.route.wires.base import Part, Result

MAIN = "main"
# Times that sort before all that happens in a turn.
AT_THE_START, AT_THE_PROMPT = -2.0, -1.0


@dataclass(eq=False)
class Use:
    """One tool call, from both sides."""

    asked: ToolCall
    """As the model wrote it."""
    recorded: ToolCall | None = None
    """As its turn lists it, which tells how it ended."""
    told: str | None = None
    """What the model was told that it gave."""
    started: "Thread | None" = None


@dataclass(eq=False)
class Draft:
    source: Source
    turn: int
    at: float
    text: str = ""
    reasoning: str = ""
    uses: list[Use] = field(default_factory=list)
    call: ModelCall | None = None
    usage: Usage = field(default_factory=Usage)
    inner_calls: list[ToolCall] = field(default_factory=list)
    """Those that a script of the model's made."""
    outputs: list[str] = field(default_factory=list)
    """Results that name no call."""
    note: str = ""


@dataclass(eq=False)
class Thread:
    name: str
    drafts: list[Draft] = field(default_factory=list)
    children: "list[Thread]" = field(default_factory=list)
    first: Reading | None = None
    last: Reading | None = None
    last_uses: list[Use] = field(default_factory=list)
    _awaited: dict[str, Use] = field(default_factory=dict)
    _seen: Counter[Part] = field(default_factory=Counter)

    def add_call(self, reading: Reading, turn: int) -> None:
        call, answer = reading.call, reading.answer
        counts = Counter(reading.told)
        news = list((counts - self._seen).elements())
        self._seen |= counts
        for result in results_in(news):
            self._take_result(result)
        self._add_instructions(reading, turn)
        # The main agent's prompts are those of its turns.
        if self.name != MAIN and (texts := texts_in(news)):
            self.drafts.append(Draft("user", turn, call.at, text="\n\n".join(texts)))

        draft = Draft("agent", turn, call.at, call=call, usage=call.usage)
        if answer is None:
            draft.note = "The model's reply could not be read."
        else:
            draft.text = answer.text
            draft.reasoning = "\n\n".join(each.text for each in answer.messages if each.role == "reasoning")
            draft.uses = [Use(asked) for asked in answer.calls]
        self.drafts.append(draft)
        self._awaited |= {use.asked.id: use for use in draft.uses if use.asked.id}
        self.first, self.last, self.last_uses = self.first or reading, reading, draft.uses

    def _add_instructions(self, reading: Reading, turn: int) -> None:
        if not reading.instructions or (self.last and self.last.instructions == reading.instructions):
            return
        is_turns_first = not self.drafts or self.drafts[-1].turn != turn
        at = AT_THE_START if is_turns_first else reading.call.at
        self.drafts.append(Draft("system", turn, at, text="\n\n".join(reading.instructions)))

    def _take_result(self, result: Result) -> None:
        if use := self._awaited.pop(result.call_id or "", None):
            use.told = result.text
            return
        # Gemini's calls may have no id. Its results then come by name, in the order of the calls.
        for use in self.last_uses:
            if not use.asked.id and use.told is None and result.name == use.asked.name:
                use.told = result.text
                return

    def likeness(self, reading: Reading) -> int:
        """How surely this request continues the conversation. 0 when it does not."""
        if self.last is None:
            return 0
        before = self.last.told
        repeats = len(reading.told) > len(before) and reading.told[: len(before)] == before
        awaited = {use.asked.id for use in self.last_uses if use.asked.id and use.asked.unconfirmed}
        if not awaited:
            return 1 if repeats else 0
        if not any(result.call_id in awaited for result in results_in(reading.told)):
            return 0
        return 3 if repeats else 2

    def usages(self) -> list[Usage]:
        """With those of its sub-agents."""
        usages = [draft.usage for draft in self.drafts]
        for child in self.children:
            usages += child.usages()
        return usages
