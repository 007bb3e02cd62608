"""From a request's schema, pattern, choices or tools to an llguidance matcher."""

import functools
import json
import operator
from typing import Any

from llguidance import LLMatcher, LLParserLimits, LLTokenizer, TokenizerWrapper, regex_to_lark

from .call_syntax import CallSyntax, lark_json, literal
from .tokenizer import AnyTokenizer

THOUGHT = ["thought[lazy]: /(?s:.*)<\\/think>/", 'reasoning: thought "\\n"? "\\n"?']
OPENINGS = {"none": "", "begun": "reasoning", "possible": '("\\n"? "<think>" reasoning)?'}
NO_PARAMETERS = {"properties": {}, "additionalProperties": False}


class _TokenTable:
    """What TokenizerWrapper reads."""

    bos_token_id = None

    def __init__(self, tokenizer: AnyTokenizer, size: int, special: list[int], end: int) -> None:
        self._tokenizer = tokenizer
        self.tokens = (tokenizer.token_bytes() + [b""] * size)[:size]
        self.special_token_ids = [id for id in special if id < size]
        self.eos_token_id = end
        self._special = set(special)
        self._lead = len(tokenizer.encode("\x02", False))
        self._by_byte = {token[0]: id for id, token in enumerate(self.tokens) if len(token) == 1}

    def __call__(self, text: bytes) -> list[int]:
        """Tokens that spell exactly this, in the middle of a text: with no padding, normalizing or specials."""
        ids = self._tokenizer.encode("\x02" + text.decode(), False)[self._lead :]
        is_plain = all(id < len(self.tokens) and id not in self._special for id in ids)
        if is_plain and b"".join(self.tokens[id] for id in ids) == text:
            return ids
        return [self._by_byte[byte] for byte in text if byte in self._by_byte]


def _answer(kind: str, given: Any) -> str:
    if kind == "regex":
        return f"/{regex_to_lark(given, '')}/" if given else '""'
    if kind == "choice":
        return " | ".join(literal(choice) or '""' for choice in given)
    if kind == "any_object":
        return lark_json({"type": "object"})
    return lark_json(json.loads(given) if isinstance(given, str) else given)


class Grammars:
    def __init__(self, tokenizer: AnyTokenizer, size: int, special: list[int], ends: list[int]) -> None:
        """`special` leaves out the tokens of markers, so that grammars can spell those as text."""
        table = TokenizerWrapper(_TokenTable(tokenizer, size, sorted({*special, *ends}), ends[0]))
        self._tokenizer = LLTokenizer(table, n_vocab=size, eos_token=ends)

    def compile(
        self,
        body: bytes,
        kind: str,
        path: list[str],
        reasoning: str,
        calls: tuple[CallSyntax, str, bool] | None,
    ) -> LLMatcher:
        request = json.loads(body)
        rules, options = list(THOUGHT), []
        if kind != "calls":
            options.append("answer")
            rules.append("answer: " + _answer(kind, functools.reduce(operator.getitem, path, request)))
        if calls:
            syntax, only_tool, only_one = calls
            functions = [tool["function"] for tool in request["tools"]]
            chosen = [each for each in functions if only_tool in ("", each["name"])]
            options.append("calls")
            rules += syntax.lark_rules(
                {f["name"]: f.get("parameters") or NO_PARAMETERS for f in chosen}, only_one
            )
        lark = "\n".join([f"start: {OPENINGS[reasoning]} ({' | '.join(options)})", *rules])
        grammar = LLMatcher.grammar_from_lark(lark)
        return LLMatcher(self._tokenizer, grammar, log_level=0, limits=LLParserLimits(verbose_errors=False))


def next_mask(matcher: LLMatcher, last: int | None) -> bytes:
    if last is not None:
        matcher.consume_token(last)
    mask = matcher.compute_bitmask()
    if matcher.is_error():
        raise ValueError(matcher.get_error().partition("\n")[0][:300])
    return mask
