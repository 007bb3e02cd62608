"""Parameters that change the logits or score the prompt, through the official client."""

import math

import pytest
from fixtures import checkpoint
from fixtures.tokenizer import END_TOKEN
from openai_client import connect
from serving import serving

PROMPT = [token * 7 % 199 for token in range(300)]


@pytest.fixture(scope="module")
def server():
    with serving(checkpoint("qwen3_moe"), "--max-num-seqs", 4) as running:
        yield running


def complete(server, **fields):
    extra = {"return_tokens_as_token_ids": True} | fields.pop("extra_body", {})
    return connect(server).completions.create(model="", extra_body=extra, **{"temperature": 0} | fields)


@pytest.mark.parametrize(("presence", "frequency"), [(1.5, 0), (0, 0.7), (-1, 0.5)])
def test_penalties_follow_openais_formula(server, presence, frequency):
    steps = server.generate([5, 6], 80, presence_penalty=presence, frequency_penalty=frequency)
    made, changed = [], 0
    for token, top in steps:
        penalized = {
            each: value - frequency * made.count(each) - presence * (each in made)
            for each, value in top.items()
        }
        assert penalized[token] == pytest.approx(max(penalized.values()), abs=1e-5)
        changed += top[token] < max(top.values())
        made.append(token)
    assert changed > 0


def test_a_high_repetition_penalty_avoids_the_prompt_too(server):
    [(favourite, _)] = server.generate([5, 6], 1)
    tokens = [token for token, _ in server.generate([favourite, 5, 6], 30, repetition_penalty=100)]
    assert len({favourite, 5, 6, *tokens}) == 33


def test_bias_and_min_tokens(server):
    ending = {"prompt": [1], "logit_bias": {END_TOKEN: 100, 65: 60}, "max_tokens": 9, "logprobs": 0}
    assert complete(server, **ending).usage.completion_tokens == 1
    [choice] = complete(server, extra_body={"min_tokens": 5}, **ending).choices
    assert (choice.text, choice.finish_reason) == ("AAAAA", "stop")
    assert choice.logprobs.token_logprobs[0] < -0.01  # of the model's own distribution
    assert (
        complete(server, prompt=[1], logit_bias={65: 100}, stop="A", extra_body={"min_tokens": 2})
        .choices[0]
        .text
        == "AA"
    )


def test_prompt_logprobs_are_those_of_generating_it(server):
    made = complete(
        server,
        prompt=PROMPT,
        max_tokens=200,
        logprobs=2,
        temperature=1,
        seed=1,
        extra_body={"ignore_eos": True},
    )
    made = made.choices[0].logprobs
    tokens = PROMPT + [int(token.removeprefix("token_id:")) for token in made.tokens]
    reply = complete(server, prompt=[tokens, tokens[:1]], max_tokens=0, echo=True, logprobs=2, n=3)
    for choice in reply.choices[:3]:
        assert choice.logprobs.token_logprobs[300:] == made.token_logprobs
        assert choice.logprobs.top_logprobs[300:] == made.top_logprobs
        assert choice.logprobs.token_logprobs[0] is None and all(
            map(math.isfinite, choice.logprobs.token_logprobs[1:])
        )
    assert reply.choices[3].logprobs.token_logprobs == [None]
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (501, 0)


def test_an_echo_has_offsets_into_its_text_streamed_or_not(server):
    fields = {"prompt": "é the world", "max_tokens": 2, "echo": True, "logprobs": 0, "logit_bias": {65: 100}}
    [whole] = complete(server, **fields).choices
    assert (whole.text, whole.logprobs.text_offset) == ("é the worldAA", [0, 0, 1, 5, 11, 12])
    chunks = [chunk.choices[0] for chunk in complete(server, stream=True, **fields)]
    assert "".join(chunk.text for chunk in chunks) == whole.text
    assert [
        each for chunk in chunks for each in chunk.logprobs.token_logprobs
    ] == whole.logprobs.token_logprobs


def test_tokenize_detokenize_and_ping(server):
    reply = server.call("/tokenize", {"prompt": "a world<|im_end|>", "return_token_strs": True})
    assert (reply["count"], reply["token_strs"]) == (3, ["a", " world", "<|im_end|>"])
    assert server.call("/detokenize", {"tokens": reply["tokens"]}) == {"prompt": "a world<|im_end|>"}
    chat = {"messages": [{"role": "user", "content": "hello"}], "max_tokens": 1}
    assert (
        server.call("/tokenize", chat)["count"]
        == server.call("/v1/chat/completions", chat)["usage"]["prompt_tokens"]
    )
    assert server.status_and_body("/detokenize", {"tokens": [10**6]})[0] == 400
    assert server.call("/ping") == server.call("/ping", {}) == {"status": "ok"}
