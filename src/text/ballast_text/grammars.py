"""From a request's schema, pattern, choices or tools to an llguidance matcher."""

import functools
import json
import operator
import re
from dataclasses import dataclass, replace
from typing import Any

from llguidance import LLMatcher, LLParserLimits, LLTokenizer, TokenizerWrapper, regex_to_lark

from .call_syntax import CallSyntax
from .lark import lark_json, literal
from .tokenizer import AnyTokenizer

THOUGHT = ["thought[lazy]: /(?s:.*)<\\/think>/", 'reasoning: thought "\\n"? "\\n"?']
OPENINGS = {"none": "", "begun": "reasoning", "possible": '("\\n"? "<think>" reasoning)?'}
LIMITS = LLParserLimits(max_items_in_row=20_000, verbose_errors=False)
MOST_SPACE = 64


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
        """Tokens that spell exactly this, in the middle of a text: no padding, normalizing or specials."""
        ids = self._tokenizer.encode("\x02" + text.decode(), False)[self._lead :]
        is_plain = all(id < len(self.tokens) and id not in self._special for id in ids)
        if is_plain and b"".join(self.tokens[id] for id in ids) == text:
            return ids
        return [self._by_byte[byte] for byte in text if byte in self._by_byte]


def _answer_rules(kind: str, given: Any) -> list[str]:
    if kind == "regex":
        return ["answer: " + (f"/{regex_to_lark(given, 'd')}/" if given else '""')]
    if kind == "choice":  # As one terminal, so that their number costs the parser nothing.
        return ["answer: CHOICE", "CHOICE: " + " | ".join(literal(choice) or '""' for choice in given)]
    schema = (
        {"type": "object"} if kind == "any_object" else json.loads(given) if isinstance(given, str) else given
    )
    return ["answer: " + lark_json(schema)]


@dataclass
class Guide:
    """One reply's way through its grammar.

    JSON may have any space, since a model that is denied its usual layout writes worse. But some then write
    nothing else, so a long run of it must end.
    """

    matcher: LLMatcher
    space_lengths: dict[int, int]  # of the tokens that are all space; empty to allow any amount
    space_bits: int
    space_run: int = 0

    def clone(self) -> "Guide":
        return replace(self, matcher=self.matcher.deep_copy())

    def next_mask(self, last: int | None) -> bytes:
        if last is not None:
            self.matcher.consume_token(last)
            self.space_run = self.space_run + self.space_lengths[last] if last in self.space_lengths else 0
        mask = self.matcher.compute_bitmask()
        if self.matcher.is_error():
            raise ValueError(
                re.sub(r"^at \d+\(\d+\): ", "", self.matcher.get_error().partition("\n")[0])[:300]
            )
        if self.space_run >= MOST_SPACE and (others := int.from_bytes(mask, "little") & ~self.space_bits):
            return others.to_bytes(len(mask), "little")
        return mask


class Grammars:
    def __init__(self, tokenizer: AnyTokenizer, size: int, special: list[int], ends: list[int]) -> None:
        """`special` leaves out the tokens of markers, so that grammars can spell those as text."""
        table = _TokenTable(tokenizer, size, sorted({*special, *ends}), ends[0])
        self._tokenizer = LLTokenizer(TokenizerWrapper(table), n_vocab=size, eos_token=ends)
        self._space_lengths = {id: len(token) for id, token in enumerate(table.tokens) if token.isspace()}
        self._space_bits = sum(1 << id for id in self._space_lengths)

    def compile(
        self,
        body: bytes,
        kind: str,
        path: list[str],
        reasoning: str,
        calls: tuple[CallSyntax, str, bool] | None,
    ) -> Guide:
        request = json.loads(body)
        rules, options = list(THOUGHT), []
        if kind not in ("calls", "text_then_calls"):
            options.append("answer")
            rules += _answer_rules(kind, functools.reduce(operator.getitem, path, request))
        if calls:
            syntax, only_tool, only_one = calls
            functions = [tool["function"] for tool in request["tools"]]
            chosen = [each for each in functions if only_tool in ("", each["name"])]
            options.append(kind if kind == "text_then_calls" else "calls")
            rules += syntax.lark_rules({each["name"]: each.get("parameters") for each in chosen}, only_one)
        lark = "\n".join([f"start: {OPENINGS[reasoning]} ({' | '.join(options)})", *rules])
        matcher = LLMatcher(self._tokenizer, LLMatcher.grammar_from_lark(lark), log_level=0, limits=LIMITS)
        return Guide(matcher, {} if kind in ("regex", "choice") else self._space_lengths, self._space_bits)
