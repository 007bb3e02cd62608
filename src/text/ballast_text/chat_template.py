"""Chat templates, in the dialect of Jinja that transformers gives them."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.meta
import jinja2.nodes
import jinja2.parser
import jinja2.sandbox

from .files import JsonFile, read_text


class GenerationTag(jinja2.ext.Extension):
    """{% generation %} marks the assistant's words for training. Its body is rendered as it is."""

    tags = {"generation"}

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, indent: int | None = None, **options: Any) -> str:
    """Jinja's own filter would sort keys and escape HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **options)


class ChatTemplate:
    def __init__(self, source: str, origin: Path) -> None:
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, jinja2.ext.loopcontrols]
        )
        environment.filters["tojson"] = _to_json
        environment.globals["raise_exception"] = _refuse
        environment.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
        self.source = source
        self._dropped: dict[str, bool] = {}
        try:
            self._template = environment.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise ValueError(f"the chat template in {origin}, line {error.lineno}: {error}") from error
        self.takes_tools = "tools" in jinja2.meta.find_undeclared_variables(environment.parse(source))

    def mentions(self, word: str) -> bool:
        return f"'{word}'" in self.source or f'"{word}"' in self.source

    def drops(self, role: str) -> bool:
        """Whether it shows what the user says and, without complaint, not what this role says."""
        if role not in self._dropped:
            user, probe = {"role": "user", "content": "<asked>"}, {"role": role, "content": "<probe>"}
            talk = [probe, user] if role in ("system", "developer") else [user, probe]
            if role not in ("system", "developer", "assistant"):
                talk.insert(1, {"role": "assistant", "content": "."})
            try:
                text = self.render({"messages": talk, "bos_token": "", "eos_token": ""})
            except ValueError:
                text = ""
            self._dropped[role] = role != "user" and "<asked>" in text and "<probe>" not in text
        return self._dropped[role]

    def render(self, variables: dict[str, Any]) -> str:
        try:
            return self._template.render(variables)
        except Exception as error:  # A template is a program, and odd messages can break it in any way.
            raise ValueError(f"the chat template refused the messages: {error}") from error


def _default_source(file: JsonFile) -> str | None:
    """The entry is one template, or several with names."""
    match file.get("chat_template", [], str):
        case str(source):
            return source
        case entries:
            for entry in entries:
                match entry:
                    case {"name": "default", "template": str(source)}:
                        return source
    return None


def find_chat_template(config: JsonFile, override: Path | None) -> ChatTemplate | None:
    path = override or config.path.with_name("chat_template.jinja")
    if override or path.exists():
        return ChatTemplate(read_text(path), path)
    for file in (config, JsonFile(config.path.with_name("chat_template.json"))):
        if source := _default_source(file):
            return ChatTemplate(source, file.path)
    return None
