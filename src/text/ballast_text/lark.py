"""Pieces of llguidance's grammar language."""

import json
from typing import Any

KNOWN_FORMATS = {"date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"}


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f") if text else ""


def _without_unknown_formats(schema: Any) -> Any:
    """A format is only a note to readers, but llguidance refuses those that it cannot enforce."""
    if isinstance(schema, list):
        return [*map(_without_unknown_formats, schema)]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value if key in ("const", "enum") else _without_unknown_formats(value)
        for key, value in schema.items()
        if not (key == "format" and isinstance(value, str) and value not in KNOWN_FORMATS)
    }


def lark_json(schema: Any) -> str:
    if not isinstance(schema, dict):
        raise ValueError("a JSON schema must be an object")
    return "%json " + json.dumps(_without_unknown_formats(schema) | {"x-guidance": {}})
