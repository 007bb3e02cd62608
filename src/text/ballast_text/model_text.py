"""Everything about text that a model's folder holds. The C++ class of the same name wraps it."""

import json
from pathlib import Path

from .chat_template import find_chat_template
from .conversation import template_variables
from .generation_config import GenerationConfig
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
        self.generation = GenerationConfig(folder)
        self.tokenizer = _load_tokenizer(folder, self._config)

    def end_tokens(self) -> list[int]:
        own = self.tokenizer.token_to_id(self._config.named.get("eos_token", ""))
        return sorted({*self.generation.end_tokens, *([] if own is None else [own])})

    def render_chat(self, request: bytes) -> str:
        if self._template is None:
            raise ValueError(
                "this model has no chat template: use /v1/completions, or serve it with --chat-template FILE"
            )
        variables = template_variables(json.loads(request), self._template)
        return self._template.render(self._config.named | variables)
