"""Everything about text that a model's folder holds. The C++ class of the same name wraps it."""

import contextlib
import json
from pathlib import Path
from typing import Any

from .call_syntax import CallSyntax
from .chat_template import find_chat_template
from .conversation import template_variables, with_parsed_arguments
from .generation_config import GenerationConfig
from .grammars import Grammars
from .json_tokenizer import JsonTokenizer
from .tokenizer import AnyTokenizer
from .tokenizer_config import TokenizerConfig


def _load_tokenizer(folder: Path, config: TokenizerConfig) -> AnyTokenizer:
    if (path := folder / "tokenizer.json").exists():
        return JsonTokenizer(path, config)
    if (path := folder / "tokenizer.model").exists():
        from .sentencepiece_tokenizer import SentencePieceTokenizer  # Its libraries are large.

        return SentencePieceTokenizer(path, config)
    raise ValueError(f"{folder} has neither tokenizer.json nor tokenizer.model")


class ModelText:
    def __init__(self, folder: Path, template_file: Path | None) -> None:
        self._config = TokenizerConfig(folder)
        self._template = find_chat_template(self._config, template_file)
        self.template_source = self._template.source if self._template else ""
        self.call_syntax: CallSyntax | None = None
        self.grammars: Grammars | None = None
        self.generation = GenerationConfig(folder)
        self.tokenizer = _load_tokenizer(folder, self._config)

    def end_tokens(self) -> list[int]:
        own = self.tokenizer.token_to_id(self._config.named.get("eos_token", ""))
        return sorted({*self.generation.end_tokens, *([] if own is None else [own])})

    def prepare_grammars(self, size: int, in_markers: list[int]) -> None:
        if ends := [id for id in self.end_tokens() if id < size]:
            special = [id for id in self.tokenizer.special_ids if id not in in_markers]
            self.grammars = Grammars(self.tokenizer, size, special, ends)

    def render_chat(self, request: bytes) -> str:
        if self._template is None:
            raise ValueError(
                "this model has no chat template: use /v1/completions, or serve it with --chat-template FILE"
            )
        variables: dict[str, Any] = self._config.named | template_variables(
            json.loads(request), self._template, self.call_syntax
        )
        # Most templates want a call's arguments as an object, and those that want text fail on one.
        if any("tool_calls" in message for message in variables["messages"]):
            with contextlib.suppress(ValueError):
                return self._template.render(
                    variables | {"messages": with_parsed_arguments(variables["messages"])}
                )
        return self._template.render(variables)
