"""Writing tool calls in a model's format, as text for its prompt and as a grammar for its reply."""

import json
from dataclasses import dataclass
from typing import Any


def literal(text: str) -> str:
    """In Lark."""
    return json.dumps(text, ensure_ascii=False) if text else ""


@dataclass(frozen=True)
class CallSyntax:
    """A format whose arguments are JSON. output_format.h says what the fields mean."""

    is_list: bool
    open: str
    name_end: str
    close: str
    first: str
    last: str

    def _around_arguments(self, name: str) -> tuple[str, str]:
        if self.name_end:
            return self.open + name + self.name_end, self.close
        before = f'{{"name": {literal(name)}, "arguments": '
        return (before, "}") if self.is_list else (self.open + before, "}" + self.close)

    def _around_calls(self) -> tuple[str, str, str]:
        """What comes before, between and after them."""
        if self.is_list:
            return self.open + "[", ", ", "]"
        return self.first, "\n" if self.close.startswith("\n") else "", self.last

    def write(self, calls: list[tuple[str, str]]) -> str:
        """Each call is a name and its arguments."""
        before, between, after = self._around_calls()
        return before + between.join(text.join(self._around_arguments(name)) for name, text in calls) + after

    def lark_rules(self, schemas: dict[str, Any], only_one: bool) -> list[str]:
        """They define `calls`."""
        before, between, after = map(literal, self._around_calls())
        rules = [f"calls: {before} call {'' if only_one else f'({between} call)*'} {after}"]
        options = []
        for number, (name, schema) in enumerate(schemas.items()):
            options.append(f" arguments_{number} ".join(map(literal, self._around_arguments(name))))
            rules.append(f"arguments_{number}: {lark_json({'type': 'object'} | schema)}")
        return [*rules, "call: " + " | ".join(options)]


def lark_json(schema: Any) -> str:
    """Space is fixed, because a model that may write any amount of it sometimes writes nothing else."""
    if not isinstance(schema, dict):
        raise ValueError("a JSON schema must be an object")
    spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    return "%json " + json.dumps(schema | {"x-guidance": spacing})
