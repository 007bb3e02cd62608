"""The official OpenAI client against the real server."""

import shutil
import socket

import openai
import pytest
from fixtures import checkpoint
from openai_client import connect
from serving import ballast, serving

MODEL = "qwen3_moe"
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hello 世界"}]
PROMPT = (
    "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nhello 世界<|im_end|>\n<|im_start|>assistant\n"
)
SETTINGS = {"model": "tiny", "max_tokens": 40, "temperature": 0, "extra_body": {"ignore_eos": True}}


@pytest.fixture(scope="module")
def client():
    with serving(checkpoint(MODEL), "--served-model-name", "tiny") as server:
        yield connect(server)


def chat(client, **fields):
    return client.chat.completions.create(**{"messages": MESSAGES} | SETTINGS | fields)


def complete(client, **fields):
    return client.completions.create(**{"prompt": PROMPT} | SETTINGS | fields)


def test_lists_the_model(client):
    assert [model.id for model in client.models.list()] == ["tiny"]


def test_chat_is_the_completion_of_its_template(client):
    reply, plain = chat(client), complete(client)
    assert reply.choices[0].message.content == plain.choices[0].text != ""
    assert reply.choices[0].finish_reason == "length"
    assert reply.usage.total_tokens == plain.usage.total_tokens
    assert reply.usage.completion_tokens == 40


def test_text_parts_equal_strings(client):
    parts = [message | {"content": [{"type": "text", "text": message["content"]}]} for message in MESSAGES]
    assert chat(client, messages=parts, logprobs=True).choices == chat(client, logprobs=True).choices


def test_a_chat_stream_joins_to_the_whole_reply(client):
    fields = {"logprobs": True, "top_logprobs": 3, "temperature": 1, "seed": 5}
    chat(client)  # so that both find the prompt cached
    whole = chat(client, **fields)
    *chunks, last = chat(client, stream=True, stream_options={"include_usage": True}, **fields)
    choices = [chunk.choices[0] for chunk in chunks]
    assert "".join(choice.delta.content for choice in choices) == whole.choices[0].message.content
    entries = [entry for choice in choices[1:] for entry in choice.logprobs.content]
    assert entries == whole.choices[0].logprobs.content
    assert (last.choices, last.usage) == ([], whole.usage)


def test_logprobs_spell_the_text(client):
    [choice] = chat(client, logprobs=True, top_logprobs=20, extra_body={"skip_special_tokens": False}).choices
    entries = choice.logprobs.content[: -1 if choice.finish_reason == "stop" else None]
    assert (
        b"".join(bytes(entry.bytes) for entry in entries).decode(errors="replace") == choice.message.content
    )
    for entry in entries:
        values = [top.logprob for top in entry.top_logprobs]
        assert len(values) == 20 and values == sorted(values, reverse=True) and values[0] == entry.logprob


def test_a_stop_string_cuts_the_text_streamed_or_not(client):
    sampled = {"temperature": 1, "seed": 1}
    text = complete(client, **sampled).choices[0].text
    stop = text[10:13]
    [choice] = complete(client, stop=[stop], **sampled).choices
    assert (choice.text, choice.finish_reason) == (text.partition(stop)[0], "stop")
    stream = complete(client, stop=[stop], stream=True, **sampled)
    assert "".join(chunk.choices[0].text for chunk in stream) == choice.text


def test_a_stop_token_ends_the_reply(client):
    [choice] = complete(client, logprobs=0, extra_body={"return_tokens_as_token_ids": True}).choices
    first = int(choice.logprobs.tokens[0].removeprefix("token_id:"))
    reply = complete(client, extra_body={"stop_token_ids": [first]})
    assert (reply.choices[0].text, reply.choices[0].finish_reason) == ("", "stop")
    assert reply.usage.completion_tokens == 1


def test_several_prompts_and_samples_equal_single_requests(client):
    prompts = ["hello", "what is it"]
    together = complete(client, prompt=prompts, n=2, temperature=2, seed=7)
    alone = [complete(client, prompt=p, temperature=2, seed=seed) for p in prompts for seed in (7, 8)]
    texts = [choice.text for choice in together.choices]
    assert texts == [reply.choices[0].text for reply in alone]
    assert len(set(texts)) == 4


def test_an_abandoned_stream_leaves_the_server_as_it_was(client):
    before = complete(client).choices
    with complete(client, stream=True, max_tokens=900, logprobs=0) as stream:
        next(stream)
    assert complete(client).choices == before


def test_errors_are_the_clients_own_exceptions(client):
    with pytest.raises(openai.NotFoundError):
        chat(client, model="other")
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(client, reasoning_effort="low")
    assert refusal.value.param == "reasoning_effort"
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(client, stream=True, max_tokens=10**6)
    assert refusal.value.code == "context_length_exceeded"


def test_the_key_the_template_and_the_models_defaults_reach_the_routes(tmp_path):
    folder = shutil.copytree(checkpoint(MODEL), tmp_path / "model")
    (folder / "generation_config.json").write_text('{"max_new_tokens": 3}')
    template = tmp_path / "template.jinja"
    template.write_bytes("\ufeff{{ word }}\r\n".encode())
    with serving(folder, "--chat-template", template, env={"BALLAST_API_KEY": "secret"}) as server:
        with pytest.raises(openai.AuthenticationError):
            connect(server, "wrong").models.list()
        extra = {"chat_template_kwargs": {"word": "xy"}, "ignore_eos": True}
        reply = chat(connect(server, "secret"), model="", max_tokens=None, extra_body=extra)
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (2, 3)


def test_a_busy_port_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = ballast("serve", "--model", checkpoint(MODEL), "--port", taken.getsockname()[1])
    assert result.returncode != 0 and "Address already in use" in result.stderr
