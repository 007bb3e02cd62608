"""From the fields of a chat request to the variables of a chat template."""

import contextlib
import json
from typing import Any

from .call_syntax import CallSyntax
from .chat_template import ChatTemplate

COMMON_ROLES = ("system", "user", "assistant", "tool")
Message = dict[str, Any]


def _role(role: Any, where: str, template: ChatTemplate) -> str:
    """Most templates would drop a message with a role that they do not know, and say nothing."""
    if role == "developer" and not template.mentions(role):
        role = "system"
    if not isinstance(role, str) or not (role in COMMON_ROLES or template.mentions(role)):
        raise ValueError(f"'{where}.role' must be one of {', '.join(COMMON_ROLES)} or developer")
    if template.drops(role):
        raise ValueError(f"'{where}.role' is {role}, and this model's chat template leaves such messages out")
    return role


def _part_text(part: Any, where: str) -> str:
    match part:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)} | str(text):
            return text
        case {"type": str(kind)} if kind != "text":
            raise ValueError(f"'{where}' has a part of type '{kind:.40}', and only text is supported")
    raise ValueError(f'\'{where}\' has a part that is not like {{"type": "text", "text": "..."}}')


def _call(call: Any, where: str) -> dict[str, Any]:
    """With its arguments as text."""
    match call:
        case {"function": {"name": str()} as function}:
            given = function.get("arguments") or "{}"
            text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
            return {"type": "function", **call, "function": {"name": function["name"], "arguments": text}}
    raise ValueError(f"'{where}.tool_calls' must be a list of calls, each with a function's name")


def _message(message: Any, where: str, template: ChatTemplate, syntax: CallSyntax | None) -> Message:
    if not isinstance(message, dict):
        raise ValueError(f"'{where}' must be an object")
    role = _role(message.get("role"), where, template)
    match message.get("content"):
        case str(content):
            pass
        case list(parts):
            content = "\n".join(_part_text(part, f"{where}.content") for part in parts)
        case None if role == "assistant":
            content = ""
        case _:
            raise ValueError(f"'{where}.content' must be a string or a list of text parts")
    # Clients send replies back with nulls in them, which a template's `is defined` would take for values.
    given = {key: value for key, value in message.items() if value is not None}
    if reasoning := given.get("reasoning") or given.get("reasoning_content"):
        given |= {"reasoning": reasoning, "reasoning_content": reasoning}
    if listed := given.pop("tool_calls", None):
        calls = [_call(call, where) for call in (listed if isinstance(listed, list) else [None])]
        if "tool_calls" in template.source:
            given["tool_calls"] = calls
        elif syntax:
            content += syntax.write(
                [(call["function"]["name"], call["function"]["arguments"]) for call in calls]
            )
    return given | {"role": role, "content": content}


def _announce_tools(messages: list[Message], tools: Any, syntax: CallSyntax) -> list[Message]:
    """For a template that has no place for them."""
    listing = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
    example = syntax.write([("NAME", '{"PARAMETER": "VALUE"}')])
    text = f"You can call these functions:\n{listing}\n\nTo call one, write:\n{example}"
    if messages[0]["role"] != "system":
        return [{"role": "system", "content": text}, *messages]
    return [messages[0] | {"content": f"{messages[0]['content']}\n\n{text}"}, *messages[1:]]


def _parsed(call: dict[str, Any]) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        return call | {
            "function": call["function"] | {"arguments": json.loads(call["function"]["arguments"])}
        }
    return call


def with_parsed_arguments(messages: list[Message]) -> list[Message]:
    return [
        each | {"tool_calls": [*map(_parsed, each["tool_calls"])]} if "tool_calls" in each else each
        for each in messages
    ]


def template_variables(
    request: dict[str, Any], template: ChatTemplate, syntax: CallSyntax | None
) -> dict[str, Any]:
    extra = request.get("chat_template_kwargs")
    if not isinstance(extra, dict | None) or "messages" in (extra or {}):
        raise ValueError("'chat_template_kwargs' must be an object, without 'messages'")
    opens_reply = request.get("add_generation_prompt")
    if not isinstance(opens_reply, bool | None):
        raise ValueError("'add_generation_prompt' must be true or false")
    messages = [
        _message(entry, f"messages[{at}]", template, syntax) for at, entry in enumerate(request["messages"])
    ]
    tools = request.get("tools") if syntax and request.get("tool_choice") != "none" else None
    if tools and syntax and not template.takes_tools:
        messages = _announce_tools(messages, tools, syntax)
    standard = {"tools": tools or None, "documents": None, "add_generation_prompt": opens_reply is not False}
    return standard | (extra or {}) | {"messages": messages}
