"""The official client, and the joining of its streams."""

import openai
from openai.lib.streaming.chat import ChatCompletionStreamState


def connect(server, key="unused"):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0, http_client=direct)


def parts(choice):
    """Of a whole reply: its reasoning, content, calls and finish reason."""
    message = choice.message
    extra = message.model_extra or {}
    assert extra.get("reasoning") == extra.get("reasoning_content")
    calls = [(call.function.name, call.function.arguments) for call in message.tool_calls or []]
    return extra.get("reasoning") or "", message.content or "", calls, choice.finish_reason


def chat_both_ways(client, **fields):
    """The parts of a reply, which must be the same when it is streamed and joined by the client."""
    whole = parts(client.chat.completions.create(**fields).choices[0])
    state = ChatCompletionStreamState()
    for chunk in client.chat.completions.create(stream=True, **fields):
        state.handle_chunk(chunk)
    assert parts(state.current_completion_snapshot.choices[0]) == whole
    return whole
