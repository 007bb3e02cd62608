"""From the fields of a chat request to the variables of a chat template."""

from typing import Any

from .chat_template import ChatTemplate

COMMON_ROLES = ("system", "user", "assistant", "tool")


def _role(role: Any, where: str, template: ChatTemplate) -> str:
    """Most templates would drop a message with a role that they do not know, and say nothing."""
    if isinstance(role, str) and (role in COMMON_ROLES or template.mentions(role)):
        return role
    if role == "developer":
        return "system"
    raise ValueError(f"'{where}.role' must be one of {', '.join(COMMON_ROLES)} or developer")


def _part_text(part: Any, where: str) -> str:
    match part:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)} | str(text):
            return text
        case {"type": str(kind)} if kind != "text":
            raise ValueError(f"'{where}' has a part of type '{kind:.40}', and only text is supported")
    raise ValueError(f'\'{where}\' has a part that is not like {{"type": "text", "text": "..."}}')


def _message(message: Any, where: str, template: ChatTemplate) -> dict[str, Any]:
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
    return given | {"role": role, "content": content}


def template_variables(request: dict[str, Any], template: ChatTemplate) -> dict[str, Any]:
    extra = request.get("chat_template_kwargs")
    if not isinstance(extra, dict | None) or "messages" in (extra or {}):
        raise ValueError("'chat_template_kwargs' must be an object, without 'messages'")
    opens_reply = request.get("add_generation_prompt")
    if not isinstance(opens_reply, bool | None):
        raise ValueError("'add_generation_prompt' must be true or false")
    messages = [_message(entry, f"messages[{at}]", template) for at, entry in enumerate(request["messages"])]
    standard = {"tools": None, "documents": None, "add_generation_prompt": opens_reply is not False}
    return standard | (extra or {}) | {"messages": messages}
