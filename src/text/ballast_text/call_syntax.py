"""Writing tool calls in a model's format, as text for its prompt and as a grammar for its reply."""

import json
from dataclasses import dataclass
from typing import Any

from .lark import lark_json, literal


@dataclass(frozen=True)
class CallSyntax:
    """A format whose arguments are JSON. output_format.h says what the fields mean."""

    is_list: bool
    open: str
    other_open: str
    name_end: str
    close: str
    first: str
    last: str

    def _around_arguments(self, name: str) -> tuple[str, str]:
        if self.name_end:
            return name + self.name_end, self.close
        return f'{{"name": {json.dumps(name, ensure_ascii=False)}, "arguments": ', "}" + self.close

    def _around_calls(self) -> tuple[str, str, str]:
        """What comes before, between and after them."""
        if self.is_list:
            return self.open + "[", ", ", "]"
        return self.first + self.open, ("\n" if self.close.startswith("\n") else "") + self.open, self.last

    def write(self, calls: list[tuple[str, str]]) -> str:
        """Each call is a name and its arguments."""
        before, between, after = self._around_calls()
        return before + between.join(text.join(self._around_arguments(name)) for name, text in calls) + after

    def lark_rules(self, schemas: dict[str, Any], only_one: bool) -> list[str]:
        """They define `calls`, and `text_then_calls`, in which text is free until a call opens."""
        before, between, after = self._around_calls()
        marker = (self.first or self.open).strip()
        markers = " | ".join(literal(each) for each in (marker, self.other_open) if each)
        rules = [
            f"calls: {literal(marker)} opened",
            "text_then_calls: TEXT | text_and_marker opened",
            "TEXT: /(?s:.*)/",
            f"text_and_marker[lazy]: TEXT ({markers})",
            f"opened: {literal(before.removeprefix(marker))} call "
            + ("" if only_one else f"({literal(between)} call)* ")
            + literal(after),
        ]
        options = []
        for number, (name, schema) in enumerate(schemas.items()):
            options.append(f" arguments_{number} ".join(map(literal, self._around_arguments(name))))
            rules.append(f"arguments_{number}: {_lark_arguments(schema or {})}")
        return [*rules, "call: " + " | ".join(options)]


def _lark_arguments(schema: dict[str, Any]) -> str:
    """A function that names no parameters means none, although its schema would allow any."""
    said = {key for key, value in schema.items() if value} - {"type", "title", "description"}
    return lark_json({"type": "object"} | schema) if said else literal("{}")
