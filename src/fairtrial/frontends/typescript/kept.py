"""A function, a schema or another object of a declaration. It stays in Node, and the engine knows its number."""

from typing import TYPE_CHECKING

from fairtrial.core.callers import Place
from fairtrial.core.trees import digest
from fairtrial.frontends.base import Foreign
from fairtrial.frontends.inputs import Reach
from fairtrial.frontends.typescript.values import Form

if TYPE_CHECKING:
    from fairtrial.frontends.typescript.front_end import TypeScript


class Kept(Foreign):
    front_end: "TypeScript"

    def __init__(self, front_end: "TypeScript", form: Form, place: Place, option: str, loaded_in: str) -> None:
        """`place` is that of the declaration, and `option` its key there, or empty for a positional argument."""
        self.front_end, self.form, self.place, self.option = front_end, form, place, option
        self.loaded_in = loaded_in
        self.id: int = form["id"]
        self.text: str = form.get("text", "")

    @property
    def is_a_regex(self) -> bool:
        return self.form["$"] == "object" and bool(self.text)

    def reach(self) -> Reach:
        return self.front_end.reach_of(self)

    def __repr__(self) -> str:
        if self.form["$"] == "function":
            return f"<function {self.form['name']} {digest(self.text)[:8]}>"
        return self.text or f"<{self.form.get('name') or self.form['$']}>"
