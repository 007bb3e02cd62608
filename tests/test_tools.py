"""Tool calls, reasoning and structured output, through the official client."""

import contextlib
import json
import os
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import openai
import pydantic
import pytest
from fixtures import checkpoint
from fixtures.tokenizer import END_TOKEN
from openai_client import chat_both_ways, connect
from serving import serving, wait_until

ASK = {"model": "", "messages": [{"role": "user", "content": "hello"}], "max_tokens": 400, "seed": 1}
UNIT = {"type": "object", "properties": {"unit": {"enum": ["°C", "°F"]}, "days": {"enum": [1, 2]}}}
UNIT |= {"required": ["unit", "days"], "additionalProperties": False}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": UNIT}},
    {"type": "function", "function": {"name": "clock"}},
]
CALL = '{"name": "weather", "arguments": {"days": 7}}'

# For each format: what tells it in a template, and a call in it.
FORMATS = {
    "hermes": ("<tool_call>", f"<tool_call>\n{CALL}\n</tool_call>"),
    "ernie": ("<tool_call><response>", f"<tool_call>\n{CALL}\n</tool_call>"),
    "glm": ("<tool_call><arg_key>", None),
    "mistral": ("[TOOL_CALLS]", f"[TOOL_CALLS] [{CALL}]"),
    "granite": ("<|tool_call|>", f"<|tool_call|>[{CALL}]"),
    "deepseek": (
        "<｜tool▁calls▁begin｜>```json",
        '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>weather\n```json\n{"days": 7}\n```'
        "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    ),
}
HISTORY = (
    "{{ tools | tojson if tools }}{% for m in messages %}[{{ m.role }}]"
    "{{ m.reasoning_content }}{{ m.content }}"
    "{% for call in m.tool_calls %}{{ call.function.arguments.days }}{% endfor %}{% endfor %}"
)


@contextlib.contextmanager
def served_with(template, folder, *flags):
    (folder / "template").write_text(template)
    with serving(checkpoint("qwen3_moe"), "--chat-template", folder / "template", *flags) as server:
        server.client = connect(server)
        yield server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    template = HISTORY + "{# <tool_call> #}<think></think>"
    with served_with(template, tmp_path_factory.mktemp("t"), "--data-parallel-size", 2) as running:
        yield running


def with_token(special, template, folder):
    """A model that has this as one special token."""
    model = shutil.copytree(checkpoint("qwen3_moe"), folder / "model")
    for file in model.glob("tokenizer*.json"):
        file.write_text(file.read_text().replace("<|endoftext|>", special))
    (model / "chat_template.jinja").write_text(template)
    return model


def prompt_of(server, **body):
    return server.call("/detokenize", {"tokens": server.call("/tokenize", body)["tokens"]})["prompt"]


@pytest.mark.parametrize("name", FORMATS)
def test_calls_in_the_templates_format(name, tmp_path):
    signature, written = FORMATS[name]
    with served_with(HISTORY + f"{{# {signature} #}}", tmp_path) as server:
        ask = ASK | {"tools": TOOLS}
        named = {"type": "function", "function": {"name": "weather"}}
        _, content, [(function, arguments)], reason = chat_both_ways(server.client, tool_choice=named, **ask)
        assert (content, function, reason) == ("", "weather", "tool_calls")
        assert list(json.loads(arguments)) == ["unit", "days"]

        required = ask | {
            "tool_choice": "required",
            "parallel_tool_calls": False,
            "logit_bias": {ord("c"): 100},
        }
        assert chat_both_ways(server.client, **required) == ("", "", [("clock", "{}")], "tool_calls")
        [call] = server.client.chat.completions.create(**required).choices[0].message.tool_calls
        assert re.fullmatch("[0-9a-zA-Z]{9}" if name == "mistral" else "call_[0-9a-zA-Z]{9}", call.id)

        if written:  # These weights are random, so the words are put into the model's mouth.
            scripted = ask | {
                "extra_body": {"guided_choice": ["Sure.\n" + written]},
                "logit_bias": {ord("S"): 100},
            }
            assert chat_both_ways(server.client, **scripted) == (
                "",
                "Sure.",
                [("weather", '{"days": 7}')],
                "tool_calls",
            )
            assert chat_both_ways(server.client, tool_choice="none", **scripted)[1] == "Sure.\n" + written


@pytest.mark.parametrize("guide", [{"guided_choice": ["yes"]}, {"stop": "zzz"}])
def test_reasoning_is_parted_from_the_answer_even_by_a_special_token(guide, tmp_path):
    with serving(with_token("</think>", "<think>", tmp_path)) as server:
        # Each of these is the likeliest token until it has been used.
        [close] = server.call("/tokenize", {"prompt": "</think>"})["tokens"]
        bias = {ord("x"): 100, close: 75, ord("y"): 50}
        ask = ASK | {"logit_bias": bias, "temperature": 0, "extra_body": guide | {"repetition_penalty": 100}}
        reasoning, content, _, _ = chat_both_ways(connect(server), **ask)
        usage = connect(server).chat.completions.create(**ask).usage
    assert (reasoning, usage.completion_tokens_details.reasoning_tokens) == ("x", 2)
    assert content == "yes" if "guided_choice" in guide else content.startswith("y")


def test_history_reaches_the_template_in_the_form_that_it_wants(server):
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"days": 7}'}}
    for key in ("reasoning", "reasoning_content"):
        messages = [
            {"role": "assistant", key: "hm", "tool_calls": [call]},
            {"role": "tool", "content": "sun"},
        ]
        assert prompt_of(server, messages=messages).startswith("[assistant]hm7[tool]sun")
    assert json.dumps(TOOLS, ensure_ascii=False) in prompt_of(server, messages=messages, tools=TOOLS)
    assert "clock" not in prompt_of(server, messages=messages, tools=TOOLS, tool_choice="none")


@pytest.mark.parametrize(
    ("loop", "shown"),
    [
        ("", "<|tool_call|>[" + CALL),
        ("{% for c in m.tool_calls %}{{ '=' + c.function.arguments }}{% endfor %}", '={"days": 7}'),
    ],
)
def test_a_template_without_tools_or_objects_still_shows_them(loop, shown, tmp_path):
    call = {"function": {"name": "weather", "arguments": '{"days": 7}'}}
    template = "{% for m in messages %}[{{ m.role }}]{{ m.content }}" + loop + "{% endfor %}"
    with served_with(template, tmp_path, "--tool-call-parser", "granite") as server:
        prompt = prompt_of(server, messages=[{"role": "assistant", "tool_calls": [call]}], tools=TOOLS)
    assert prompt.startswith("[system]") and '"name": "clock"' in prompt and shown in prompt


def test_tools_are_refused_where_they_would_be_ignored(tmp_path):
    with (
        served_with(HISTORY, tmp_path) as server,
        pytest.raises(openai.BadRequestError, match="--tool-call-parser"),
    ):
        server.client.chat.completions.create(tools=TOOLS, **ASK)


def test_a_schema_is_followed_by_every_choice(server):
    class Point(pydantic.BaseModel):
        visible: bool
        color: Literal["red", "緑"]

    reply = server.client.chat.completions.parse(response_format=Point, n=6, **ASK)
    assert len({choice.message.content for choice in reply.choices}) > 1
    assert all(
        choice.message.parsed and next(iter(json.loads(choice.message.content))) == "visible"
        for choice in reply.choices
    )
    closing = {ord("}"): 100}
    assert (
        chat_both_ways(server.client, response_format={"type": "json_object"}, logit_bias=closing, **ASK)[1]
        == "{}"
    )


@pytest.mark.parametrize(
    ("guide", "pattern"),
    [
        ({"guided_regex": r"\d{3}/[a-c]é\n"}, r"\d{3}/[a-c]é\n"),
        ({"guided_choice": ["a|b", 'c"']}, r'a\|b|c"'),
        ({"guided_choice": ["<|im_start|>"]}, r"<\|im_start\|>"),
        ({"guided_json": '{"type": "boolean"}'}, "true|false"),
        ({"structured_outputs": {"regex": "x+y{2}", "json": None}, "logit_bias": {"121": 50}}, "xyy"),
    ],
)
def test_guides_on_both_endpoints(server, guide, pattern):
    assert re.fullmatch(pattern, chat_both_ways(server.client, extra_body=guide, **ASK)[1])
    assert re.fullmatch(
        pattern, server.call("/v1/completions", {"prompt": "a", "seed": 1, **guide})["choices"][0]["text"]
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"guided_regex": "("},
        {"guided_json": {"type": "nonsense"}},
        {"guided_json": {"$ref": "file:///nowhere"}},
        {"guided_json": {"description": "x" * 600_000}},
        {"guided_choice": []},
        {"guided_regex": "a", "guided_json": {}},
        {"guided_regex": "a", "ignore_eos": True},
        {"response_format": {"type": "json_schema"}},
        {"structured_outputs": {"grammar": "root ::= a"}},
        {"tools": [{"type": "function", "function": {"name": "a b"}}]},
        {"tool_choice": {"type": "function", "function": {"name": "other"}}, "tools": TOOLS},
    ],
)
def test_a_bad_constraint_is_named(server, fields):
    status, body = server.status_and_body("/v1/chat/completions", ASK | fields)
    assert (status, body["error"]["param"]) == (400, next(iter(fields)))


def test_constraints_and_penalties_give_the_same_bits_in_a_batch_and_through_a_restart(server):
    requests = [
        {"prompt": [1, seed], "count": 300, "seed": seed, "temperature": 1} | fields
        for seed, fields in enumerate(
            [
                {"guided_regex": "[a-z ]{2000}", "ignore_eos": False},
                {"frequency_penalty": 1, "repetition_penalty": 1.5},
            ]
            * 2
        )
    ]
    alone = [server.generate(**request) for request in requests]
    assert server.generate_together(requests) == alone
    pids, made = server.rank_pids(), server.metric("ballast_generation_tokens_total")
    with ThreadPoolExecutor() as pool:
        together = pool.submit(server.generate_together, requests)
        wait_until(lambda: server.metric("ballast_generation_tokens_total") >= made + 20)
        os.kill(pids[0], signal.SIGKILL)
        assert together.result() == alone


def test_space_in_json_is_allowed_but_cannot_go_on_for_ever(server):
    ask = ASK | {"logit_bias": {ord("\n"): 100, ord("}"): 50}, "response_format": {"type": "json_object"}}
    assert chat_both_ways(server.client, **ask)[1] == "{" + "\n" * 64 + "}"


def test_a_strict_tool_is_held_to_its_schema_once_the_model_opens_a_call(tmp_path):
    strict = [{"type": "function", "function": TOOLS[0]["function"] | {"strict": True}}]
    with serving(with_token("<tool_call>", "{# <tool_call> #}.", tmp_path)) as server:
        [opener] = server.call("/tokenize", {"prompt": "<tool_call>"})["tokens"]
        ask = ASK | {"tools": strict, "parallel_tool_calls": False, "extra_body": {"repetition_penalty": 100}}
        bias = {ord("x"): 100, opener: 60}
        _, content, [(name, arguments)], _ = chat_both_ways(connect(server), logit_bias=bias, **ask)
        assert chat_both_ways(connect(server), logit_bias={END_TOKEN: 100}, **ask) == ("", "", [], "stop")
    assert (content, name, list(json.loads(arguments))) == ("x", "weather", ["unit", "days"])


def test_thousands_of_choices_and_unknown_formats(server):
    labels = [f"label {number}\x7f" for number in range(5000)]
    assert chat_both_ways(server.client, extra_body={"guided_choice": labels}, **ASK)[1] in labels
    schema = {"type": "string", "format": "path", "maxLength": 2}
    assert len(json.loads(chat_both_ways(server.client, extra_body={"guided_json": schema}, **ASK)[1])) <= 2


def test_a_role_that_the_template_would_drop_is_refused(tmp_path):
    with served_with(
        "{% for m in messages if m.role != 'tool' %}{{ m.content }}{% endfor %}", tmp_path
    ) as server:
        status, body = server.status_and_body("/tokenize", {"messages": [{"role": "tool", "content": "sun"}]})
    assert status == 400 and "leaves such messages out" in body["error"]["message"]


def test_a_reply_that_could_exhaust_the_memory_is_refused(server):
    body = {"prompt": [1] * 2000, "echo": True, "logprobs": 20, "n": 256, "max_tokens": 1}
    assert server.status_and_body("/v1/completions", body)[1]["error"]["param"] == "logprobs"
